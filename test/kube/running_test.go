//go:build real

package kube

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestShortTasksShareAPod(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	p.Submit("many", rig.Job(`test ! -e /var/run/secrets && ! env | grep CANDOR_TOKEN && echo "task $BATCH_TASK_INDEX"`, small, "taskCount: 30", "parallelism: 2"))
	p.Await("many", model.JobSucceeded)
	contains(t, p.Logs("many"), "task 0\n", "task 29\n")
	pods := map[string]bool{}
	for _, a := range p.Attempts("many") {
		pods[a.Node] = true
	}
	if len(pods) > 2 {
		t.Errorf("the tasks ran in %v, want two pods at most", pods)
	}
	p.awaitNoPods()
}

func TestContainersRunInTheirOwnImage(t *testing.T) {
	t.Parallel()
	// Nothing listens at this image's registry.
	image := hostIP + ":1/marked:1"
	makeImage(t, image, "echo marked >etc/mark")
	p := startPool(t)
	if r := p.Try("hunter2", "secret", "set", "password"); r.Code != 0 {
		t.Fatal(r.Stderr)
	}
	p.Submit("mixed", rig.Job("", small, "environment: {secretVariables: {PASSWORD: projects/default/secrets/password/versions/latest}}",
		"candor: {profile: task, profileInterval: 1s}", runnables(
			container("echo served >/tmp/x/page; exec httpd -f -p 8000 -h /tmp/x", "-v /tmp/x:/tmp/x", "background: true"),
			rig.Script(`until wget -qO- http://127.0.0.1:8000/page; do sleep 0.1; done 2>/dev/null; test ! -e /etc/mark && cat /tmp/x/page >&2`),
			fmt.Sprintf("{container: {imageUri: %q, commands: [cat, /etc/mark]}}", image),
			container(`echo "$(id -u) knows $PASSWORD" >/dev/stderr`, "--user 1234 --privileged"),
			container("trap 'echo asked to end; exit' TERM; while :; do :; done", "", "timeout: 2s"),
			container("echo skipped", ""),
			container("echo cleaned up", "", "alwaysRun: true"))))
	p.failure("mixed", model.CauseRunnableTimeout, model.ExitTimeout, "runnable 4")
	logs := p.Logs("mixed")
	contains(t, logs, "served\n", "marked\n", "so its commands run without one", "1234 knows hunter2", "asked to end", "cleaned up")
	equal(t, "what follows the failure has run", strings.Contains(logs, "skipped"), false)
	contains(t, p.Events("mixed"), "not applied on pool k8s: taskGroups[0].taskSpec.runnables[3].container.options --privileged")
	if used := p.Attempts("mixed")[0].Outcome.Usage; used.CPUTime == 0 {
		t.Errorf("the containers' use was not counted: %+v", used)
	}
	contains(t, p.Do("profile", "mixed"), "task 0, step 4 on mixed-")
	p.awaitNoPods()
}

func TestPodsMeetTheRestrictedStandard(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	p.kubectl("label", "namespace", p.namespace, "--overwrite", "pod-security.kubernetes.io/enforce=restricted")
	p.Submit("meek", rig.Job("", small, "requireHostsFile: true", runnables(rig.Script("echo script $(id -u)"), container("echo container $(id -u) $(wc -l <$BATCH_HOSTS_FILE)", ""))))
	contains(t, p.AwaitBlockers("meek", model.NotPermitted).Summary, "violates PodSecurity")
	p.configure("runAsUser: 1000")
	p.Await("meek", model.JobSucceeded)
	contains(t, p.Logs("meek"), "script 1000\n", "container 1000 1\n")
}

func TestNonAdminsGetOnlyTheirVolumes(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	user := p.Client
	user.Token = p.NewToken("ann", "submitter", "default")
	job := rig.Job("cat /in/note && ! touch /in/new", small, "volumes: [{nfs: {server: filer, remotePath: /export}, mountPath: /in, mountOptions: [ro]}]")
	status, _ := user.Call(http.MethodPost, user.Parent()+"/jobs?jobId=reader", job)
	equal(t, "the status without permission", status, http.StatusForbidden)

	p.Apply(`projects: [{name: default, allow: {nfs: ["filer:/export"]}}]`)
	user.Submit("reader", job)
	contains(t, p.AwaitBlockers("reader", model.NeverFits).Summary, "no volume for filer:/export")
	p.claim("files").Write("note", "from the claim")
	p.configure(`nfs: {"filer:/export": files}`)
	p.Await("reader", model.JobSucceeded)
	contains(t, p.Logs("reader"), "from the claim", "Read-only")
}

func TestNoPodOutlivesItsJobAfterACrash(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	p.Submit("kept", rig.Job("echo begun; until [ -e /tmp/go ]; do sleep 0.1; done", small))
	p.Submit("bereft", rig.Job("echo begun; sleep 600", small))
	p.awaitLog("kept", "begun")
	p.awaitLog("bereft", "begun")
	installation := p.pods()[0].Labels["candor-installation"]
	kept, bereft := p.Attempts("kept")[0].Node, p.Attempts("bereft")[0].Node

	p.Kill()
	p.kubectl("delete", "pod", bereft)
	for name, owner := range map[string]string{"orphan": installation, "stranger": "another"} {
		p.kubectl("run", name, "--image", busybox, "--labels", "candor-installation="+owner, "--overrides", `{"spec": {"nodeSelector": {"no": "node"}}}`)
	}
	p.Restart()
	p.failure("bereft", model.CauseNodeLost, model.ExitNodeLost, "was deleted")
	p.kubectl("exec", kept, "-c", "agent", "--", "sh", "-c", "(sleep 0.5; touch /tmp/go) >/dev/null 2>&1 &")
	p.Await("kept", model.JobSucceeded)
	equal(t, "attempts of the task that ran through the crash", len(p.Attempts("kept")), 1)
	rig.Eventually(t, "only the other installation's pod is left", func() bool { return p.kubectl("get", "pods", "-o", "name") == "pod/stranger\n" })
}

func TestNoPodOutlivesItsKubeconfig(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	p.Submit("runs", rig.Job("sleep 600", small))
	p.Await("runs", model.JobRunning)
	equal(t, "the move", os.Rename(p.kubeconfig, p.kubeconfig+".new"), nil)
	p.kubeconfig += ".new"
	p.configure()
	p.Stop()
	p.Restart()
	p.Do("cancel", "runs")
	p.awaitNoPods()
	p.Await("runs", model.JobCancelled)
}

func TestAGangThatDoesNotFitGivesItsPodsBack(t *testing.T) {
	t.Parallel()
	p := startPool(t, "gangTimeout: 2s")
	offer(t, "example.com/rope", 2)
	rope := "devices: {example.com/rope: 1}"
	p.Submit("gang", rig.Job("echo $CANDOR_DEVICES", small, "taskCount: 3", "candor: {minAvailable: 3, "+rope+"}"))
	b := p.AwaitBlockers("gang", model.GangUnschedulable).Blockers[0]
	equal(t, "the gang's numbers", numbers(b), "tasks needs 3 has 2")
	equal(t, "its cause", numbers(b.Causes[0]), "example.com/rope needs 1")

	p.Submit("single", rig.Job("true", small, "candor: {"+rope+"}"))
	p.Await("single", model.JobSucceeded)
	equal(t, "the gang's attempts", len(p.Attempts("gang")), 0)
	offer(t, "example.com/rope", 3)
	p.Await("gang", model.JobSucceeded)
	equal(t, "its log", p.Logs("gang"), strings.Repeat("rope-0\n", 3))
}

func TestTheMoreUrgentJobGetsTheNextRoom(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	seat := "candor: {devices: {example.com/seat: 1}}"
	offer(t, "example.com/seat", 1)
	p.Submit("endless", rig.Job("sleep 1", small, seat, "taskCount: 10000", "parallelism: 2"))
	p.Await("endless", model.JobRunning)
	p.Submit("urgent", rig.Job("true", small, seat, "priority: 50"))
	p.Await("urgent", model.JobSucceeded)
	contains(t, p.Events("endless"), "job urgent, with the higher priority 50")
	done := p.Summary("endless").Tasks.Succeeded
	rig.Eventually(t, "the other job goes on", func() bool { return p.Summary("endless").Tasks.Succeeded > done })
	equal(t, "its failures", len(p.Why("endless").Failures), 0)
	p.Do("cancel", "endless")
	p.awaitNoPods()
}

func TestAContainerIsPausedWhileTheLeaseIsOver(t *testing.T) {
	t.Parallel()
	p := startPoolWith(t, "--node-lease", "10s")
	p.configure()
	p.Submit("retriable", rig.Job("", small, "maxRetryCount: 1", runnables(container("echo begun; exec sleep 600", ""))))
	p.awaitLog("retriable", "begun")
	pod := p.Attempts("retriable")[0].Node
	isStopped := func() bool {
		return strings.Contains(p.kubectl("exec", pod, "-c", "agent", "--", "sh", "-c", "cat /proc/[0-9]*/stat; true"), "(sleep) T ")
	}
	p.Kill()
	rig.Eventually(t, "the command is stopped", isStopped)
	p.Restart()
	p.awaitLog("retriable", "resumed")
	rig.Eventually(t, "nothing is stopped", func() bool { return !isStopped() })
	p.Do("cancel", "retriable")
	p.Await("retriable", model.JobCancelled)
	equal(t, "its attempts", len(p.Attempts("retriable")), 1)
	p.awaitNoPods()
}
