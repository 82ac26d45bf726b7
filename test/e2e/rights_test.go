package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// startShared starts a server whose one node takes every project's jobs as the test's own user.
func startShared(t *testing.T) *rig.Server {
	s := rig.Start(t, "--no-local-node")
	s.Agent("worker", "--task-user", fmt.Sprint(os.Getuid()))
	return s
}

// controlPath is the route of one of Candor's own verbs for a job.
func controlPath(c rig.Client, number int, verb string) string {
	return "/candor/v1/" + rig.Get[model.JobSummary](c, fmt.Sprint("/candor/v1/jobs/", number)).Name + ":" + verb
}

func TestASubmitterMayStopAnAdminsJobButNotRunIt(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := member(s.Client, "ada", "default")
	s.Submit("root", rig.Job("sleep 600", "taskCount: 2", "parallelism: 1"))
	s.Await("root", model.JobRunning)
	ada.Do("hold", "root")
	refused(t, ada, http.MethodPost, controlPath(ada, 1, "release"), "{}", http.StatusForbidden, "only such an admin")
	ada.Post(controlPath(ada, 1, "cancelTasks"), `{"tasks": "1"}`)
	ada.Do("cancel", "root")
	s.Await("root", model.JobCancelled)
	s.Do("retry", "root")
	contains(t, s.Events("root"), "Job is held by ada.", "Task 1 is cancelled by ada.", "Job is cancelled by ada.", "Job is run again by admin.")
}

func TestATasksTokenEndsWithItsAttemptAndWithItsOwnersToken(t *testing.T) {
	t.Parallel()
	s := startShared(t)
	ada := member(s.Client, "ada", "default")
	sh := slurmShell(ada)
	sh.run(`sbatch -o /dev/null --wrap 'echo $CANDOR_TOKEN >> tokens; env; sleep 600'`)
	ofAttempt := func(number int) rig.Client {
		c := ada
		c.Token = sh.dir.AwaitLines("tokens", number+1)[number]
		return c
	}
	const whoAmI = "/candor/v1/caller"
	first := ofAttempt(0)
	equal(t, "whom the token stands for", rig.Get[map[string]string](first, whoAmI)["user"], "ada")

	ada.Post(controlPath(ada, 1, "requeue"), "{}")
	second := ofAttempt(1)
	refused(t, first, http.MethodGet, whoAmI, "", http.StatusUnauthorized, "has ended")
	slurmShell(second).run(`sbatch -D ` + sh.dir.Path + ` --wrap 'echo $CANDOR_TOKEN >> tokens; sleep 600'`)
	ofChild := ofAttempt(2)
	rig.Get[any](ofChild, whoAmI)

	replaced := member(s.Client, "ada", "default")
	s.Do("token", "revoke", fmt.Sprint(firstTokenOf(s.Client, "ada")))
	for _, c := range []rig.Client{second, ofChild} {
		refused(t, c, http.MethodGet, whoAmI, "", http.StatusUnauthorized, "has been revoked")
	}

	// Her own retry ties the job to her new token, and revives no earlier attempt's.
	replaced.Do("cancel", "1")
	rig.Eventually(t, "the retry is taken", func() bool { return replaced.Try("", "retry", "1").Code == 0 })
	rig.Get[any](ofAttempt(3), whoAmI)
	refused(t, second, http.MethodGet, whoAmI, "", http.StatusUnauthorized, "has ended")
	lacks(t, s.Do("logs", "1"), first.Token, second.Token)
}

func firstTokenOf(admin rig.Client, user string) int64 {
	tokens := rig.Get[struct{ Tokens []model.Token }](admin, "/candor/v1/tokens").Tokens
	return tokens[slices.IndexFunc(tokens, func(t model.Token) bool { return t.User == user })].ID
}

func TestOnlyItsOwnerAndAdminsReadWhatSbatchCaptured(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	ada := member(s.Client, "ada", "default")
	bob := member(s.Client, "bob", "default")
	slurmShell(ada).run("API_KEY=hunter2 sbatch --hold --wrap true")
	everything := func(c rig.Client) string {
		_, listed := c.Call(http.MethodGet, c.Parent()+"/jobs", "")
		return listed + c.Do("describe", "1", "--json") + slurmShell(c).run("scontrol show job 1; squeue; sacct")
	}
	lacks(t, everything(bob), "hunter2", "API_KEY")
	contains(t, everything(bob), "environment is not shown")
	contains(t, everything(ada), "hunter2")
}

func TestTakingAPermissionAwayHolds(t *testing.T) {
	t.Parallel()
	const allowed = "projects: [{name: lab, allow: {secrets: [key]}}]"
	const takenAway = "projects: [{name: lab}]"
	const secret = "environment: {secretVariables: {KEY: projects/lab/secrets/key/versions/latest}}"
	s := startShared(t)
	f := rig.NewFolder(t)
	ada := member(s.Client, "ada", "lab")
	s.Apply(allowed)
	exits(t, s.Try("old", "secret", "set", "key", "--project", "lab"), 0)
	ada.Submit("failed", rig.Job("echo $KEY; exit 1", secret))
	ada.Await("failed", model.JobFailed)
	ada.Submit("array", rig.Job("echo $KEY >> "+f.File("seen")+"; "+f.Gate("go"), secret, "taskCount: 2", "parallelism: 1"))
	f.AwaitLines("seen", 1)

	s.Apply(takenAway)
	exits(t, s.Try("rotated", "secret", "set", "key", "--project", "lab"), 0)
	for number, verb := range map[int]string{1: "retry", 2: "requeue"} {
		refused(t, ada, http.MethodPost, controlPath(ada, number, verb), "{}", http.StatusForbidden, "NOT_PERMITTED", `no longer has "key" in allow.secrets`)
	}
	f.Open("go")
	blocker := ada.AwaitBlockers("array", model.NotPermitted).Blockers[0]
	equal(t, "who can help", []any{blocker.ClearedBy, blocker.WaitingHelps}, []any{model.ByAdmin, false})

	// Jobs of format 1 were stored without their needs.
	s.Kill()
	database := rig.Must(pgx.Connect(t.Context(), s.Database()))
	rig.Must(database.Exec(t.Context(), `UPDATE jobs SET demand = demand - 'needs'`))
	equal(t, "closing", database.Close(t.Context()), nil)
	s.Restart()
	s.AwaitNode("worker", model.NodeReady)
	ada.AwaitBlockers("array", model.NotPermitted)
	exits(t, ada.Try("", "retry", "failed"), 2, "NOT_PERMITTED")
	equal(t, "what tasks have seen", f.Lines("seen"), []string{"old"})

	s.Apply(allowed)
	ada.Await("array", model.JobSucceeded)
}

func TestARevokedAdminsJobStartsNothing(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	boss := s.Client
	boss.Token = s.NewToken("boss", "admin", "")
	boss.Submit("root", held)
	s.Do("token", "revoke", fmt.Sprint(firstTokenOf(s.Client, "boss")))
	s.AwaitBlockers("root", model.NotPermitted, model.Held)
	s.Do("release", "root")
	contains(t, s.AwaitBlockers("root", model.NotPermitted).Summary, "has been revoked")
	s.NewToken("boss", "admin", "")
	s.Await("root", model.JobSucceeded)
}

func TestAJobAcceptedForPodsGetsNoVM(t *testing.T) {
	t.Parallel()
	p := startPool(t, "{}", false)
	ofVMs := rig.Get[model.ClusterConfig](p.Client, "/candor/v1/cluster").Pools
	p.Apply("pools: [{name: cloud, locations: [" + region + "], kubernetes: {kubeconfig: /no/such/file, namespace: batch, image: debian}}]")
	ada := member(p.Client, "ada", "lab")
	ada.Submit("unchecked", rig.Job("true", "allocationPolicy: {serviceAccount: {email: owner@x.y}}"))
	ada.AwaitBlockers("unchecked", model.NodeUnavailable)

	p.Apply(string(rig.Must(json.Marshal(model.ClusterConfig{Pools: ofVMs}))))
	contains(t, ada.AwaitBlockers("unchecked", model.NotPermitted).Summary, "accepted for Kubernetes", "now makes VMs")
	ada.Submit("checked", rig.Job("true"))
	vm := p.awaitVMs(1)[0]
	equal(t, "the only VM", []any{vm.Labels["batch-job-id"], len(vm.Resource.GetServiceAccounts())}, []any{"checked", 0})
}
