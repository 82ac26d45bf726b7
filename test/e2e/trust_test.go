package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// member is a submitter of one project.
func member(admin rig.Client, user, project string) rig.Client {
	c := admin
	c.Token = admin.NewToken(user, "submitter", project)
	c.Project = project
	return c
}

// Package trust has the table of every permission. This test shows that the cluster file reaches it.
func TestAJobNamesOnlyWhatItsProjectIsAllowed(t *testing.T) {
	t.Parallel()
	p := startPool(t, "{}", false)
	p.Apply("projects: [{name: lab, allow: {buckets: [reads/open]}}]")
	ada := member(p.Client, "ada", "lab")
	reading := func(path string) string {
		return rig.Job("true", "volumes: [{gcs: {remotePath: "+path+"}, mountPath: /mnt/in}]", "candor: {hold: true}")
	}
	jobs := ada.Parent() + "/jobs"
	ada.Post(jobs, reading("reads/open/2027"))
	refused(t, ada, http.MethodPost, jobs, reading("reads/closed"), http.StatusForbidden, "NOT_PERMITTED", "volumes[0].gcs.remotePath", "allow.buckets")
	p.Post(jobs, reading("reads/closed")) // an admin may

	ada.Location = region
	ada.Submit("plain", rig.Job("true"))
	equal(t, "service accounts of a VM that names none", len(p.awaitVMs(1)[0].Resource.GetServiceAccounts()), 0)
}

func TestNothingOfAnotherProjectShows(t *testing.T) {
	t.Parallel()
	p := startPool(t, "quotas: [{region: us-central1, metric: CPUS, limit: 2}]", false)
	p.Agent("worker", "--task-user", fmt.Sprint(os.Getuid()))
	p.Apply("quotas: [{project: rival, metric: CPUS, limit: 99}]")
	ada := member(p.Client, "ada", "lab")
	rival := p.Client
	rival.Project = "rival"
	for _, location := range []string{region, "local"} {
		rival.Location = location
		ada.Location = location
		rival.Submit("hush-hush", rig.Job("echo hush-hush; sleep 600", cpus(2), "priority: 9", "taskCount: 2"))
		p.awaitVMs(1)
		ada.Submit("mine", rig.Job("true", cpus(2)))
	}
	rig.Eventually(t, "the rival's log arrives", func() bool { return rival.Logs("hush-hush") != "" })
	rival.Submit("hush-gone", held)
	rig.Ask[any](rival, http.MethodDelete, rival.JobPath("hush-gone"), "")
	ada.Location = region
	contains(t, ada.AwaitBlockers("mine", model.QuotaExceeded).Summary, "job of another project (2)")

	var seen strings.Builder
	for _, path := range []string{
		"/v1/projects/-/locations/-/jobs", "/candor/v1/projects/-/locations/-/jobs", "/v1/projects/-/locations/-/operations", "/candor/v1/jobs/1", "/candor/v1/jobs/3",
		"/candor/v1/nodes", "/candor/v1/queues", "/candor/v1/quotas", "/candor/v1/reservations", "/candor/v1/audit", "/candor/v1/cluster", "/metrics",
		"/candor/v1/projects/lab/locations/local/jobs/mine:explain", "/candor/v1/projects/lab/locations/us-central1/jobs/mine:explain", "/candor/v1/projects/-/secrets",
	} {
		_, body := ada.Call(http.MethodGet, path, "")
		seen.WriteString(body)
	}
	for _, project := range []string{"-", "lab"} {
		_, body := ada.Call(http.MethodPost, "/v2/entries:list", `{"resourceNames": ["projects/`+project+`"]}`)
		seen.WriteString(body)
	}
	lacks(t, seen.String()+ada.Try(rig.Job("true", cpus(2)), "check", "-").Stdout, "hush", "rival")
	for _, id := range []string{"hush-hush", "absent"} {
		refused(t, ada, http.MethodGet, rival.JobPath(id), "", http.StatusForbidden, "this token is for the project lab")
	}
	refused(t, ada, http.MethodPost, "/v2/entries:list", `{"resourceNames": ["projects/rival"]}`, http.StatusForbidden)
}

func TestTokensExpireAreRevokedAndAudited(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	brief, lead, ada := s.Client, s.Client, s.Client
	brief.Token = strings.TrimSpace(s.Do("token", "create", "--user", "brief", "--role", "viewer", "--expires", "1s"))
	lead.Token = s.NewToken("lead", "admin", "lab")
	ada.Token = lead.NewToken("ada", "submitter", "")
	ada.Project = "lab"
	ada.Submit("hers", held)
	equal(t, "the owner", ada.Summary("hers").Owner, "ada")
	refused(t, ada, http.MethodPost, s.Parent()+"/jobs", held, http.StatusForbidden)
	refused(t, lead, http.MethodDelete, "/candor/v1/tokens/1", "", http.StatusNotFound)
	listed := lead.Do("token", "list")
	contains(t, listed, "ada", "submitter")
	lacks(t, listed, "brief", ada.Token)

	lead.Do("token", "revoke", "3")
	exits(t, ada.Try("", "jobs"), 2, "revoked")
	rig.Eventually(t, "the brief token has expired", func() bool { return brief.Try("", "jobs").Code == 2 })
	s.Apply("queues: [{name: night}]")
	exits(t, s.Try("hunter2", "secret", "set", "key"), 0)
	audit := strings.Join(strings.Fields(s.Do("audit")), " ")
	contains(t, audit, "lead createToken tokens token 3 for ada, as submitter of lab", "lead revokeToken tokens/3 token 3 for ada", "admin applyCluster cluster:apply created queue night", "setSecret")
	lacks(t, audit, "hunter2", "cdr_")
}

func TestEachTokenHasARateLimit(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node", "--rate-limit", "2")
	eager := &http.Client{Transport: bearer(s.NewToken("eager", "viewer", "")), Timeout: time.Minute}
	rig.Eventually(t, "a request is turned away", func() bool {
		response := rig.Must(eager.Get(s.URL + "/candor/v1/version")) //nolint:bodyclose // it loses track in Must
		defer response.Body.Close()
		return response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "1"
	})
	rig.Get[any](s.Client, "/candor/v1/version")
}
