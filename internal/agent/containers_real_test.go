//go:build real

package agent

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/test/rig"
)

func TestAContainerReportsAsAScriptDoes(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withDocker)
	a := s.assign("environment: {variables: {A: task}}\n" + runnables(
		shell(`echo $A $BATCH_JOB_ID $DOCKER_HOST; seq 1 300000; printf 'a\0b\n' >&2; echo '{"batch/custom/event": "hello"}' >&2`),
		"displayName: box, "+shell("exit 42"),
		shell("echo skipped")))
	outcome := a.ends("EXIT_CODE", 42)
	equal(t, a.log(model.Stdout), "task job\n"+numbers(300_000))
	contains(t, a.log(model.Stderr), "a\x00b")
	equal(t, a.events, []string{
		"RUNNABLE_CUSTOM_EVENT hello",
		"RUNNABLE_EVENT container at index #1 with display name [box] started.",
		"RUNNABLE_EVENT container at index #1 with display name [box] finished with exit code 42.",
	})
	equal(t, outcome.Usage.CPUTime > 0 && outcome.Usage.PeakMemoryBytes > 0, true)
	equal(t, n.containers(), "")
}

func TestOnlyATaskThatSucceedsEndsBeforeItsContainerIsRemoved(t *testing.T) {
	t.Parallel()
	var isHeld atomic.Bool
	proceed := make(chan struct{})
	release := sync.OnceFunc(func() { close(proceed) })
	defer release()
	holdRemovals := func(_ *server, n *node) {
		proxyEngine(n, func(r *http.Request) {
			if r.Method == http.MethodDelete && isHeld.Load() {
				<-proceed
			}
		})
	}
	s, n := connect(t, withDocker, holdRemovals)
	s.assign(runnables(shell("true", "options: --name same"), shell("exit 3", "options: --name same"))).ends("EXIT_CODE", 3)
	equal(t, n.containers(), "")

	isHeld.Store(true)
	s.assign(runnables(shell("echo done"))).prints("done\n")
	equal(t, n.containers(), "exited")
	release()
	n.awaitContainers("")
}

func TestAContainersOptionsAndUser(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	s.assign(runnables(shell(
		`echo $(id -u) $(hostname) $PWD $MODE $(ulimit -n) $(df -m /dev/shm | awk 'END {print $2}'); touch /x || touch /scratch/x; grep peer /etc/hosts`,
		`options: '--rm -u 7 -h box -w /etc -e "MODE=dry $BATCH_JOB_ID" --ulimit nofile=99 --shm-size=3m --read-only --tmpfs /scratch:mode=777 --add-host peer:192.0.2.9'`,
	))).prints("7 box /etc dry job 99 3\n192.0.2.9\tpeer\n")

	s.assign(runnables(shell("id -u; echo $CANDOR_DEVICES; cat $BATCH_HOSTS_FILE")), func(task *assignment) {
		task.RunAsNonRoot = true
		task.HostsFile = true
		task.Hosts = []agentproto.Host{{Name: "a"}}
		task.Devices = []agentproto.Device{{ID: "d1", Resource: "example.com/fpga"}}
	}).prints("65534\nd1\na\n")
}

func TestAContainerThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withDocker)
	for runnable, says := range map[string]string{
		shell("true", "options: --detach"):                           "--detach",
		shell("true", "options: --gpus 2"):                           "the task has 0",
		shell("true", "options: --network absent"):                   "absent",
		"container: {imageUri: " + busybox + ", entrypoint: absent}": `"absent": executable file not found`,
	} {
		contains(t, s.assign(runnables(runnable)).ends("LAUNCH_FAILED", model.ExitOther).Detail, says)
		equal(t, n.containers(), "")
	}
	equal(t, s.info().Fault, "")
}

func TestPullingFromARegistry(t *testing.T) {
	t.Parallel()
	const secret, password = "projects/p/secrets/registry/versions/latest", "open-sesame"
	registry := rig.StartRegistry(t, password)
	registry.Push("1")
	image := registry.Image()
	s, n := connect(t, withDocker)
	run := func(image, value string) *attempt {
		return s.assign(runnables(fmt.Sprintf("container: {imageUri: %q, commands: [echo, pulled], username: reader, password: %s}", image, secret)),
			func(task *assignment) { task.Secrets = map[string][]byte{secret: []byte(value)} })
	}
	contains(t, run(image, "wrong").ends("IMAGE_PULL_FAILED", model.ExitOther).Detail, image, "unauthorized")
	contains(t, run(image+"0", password).ends("IMAGE_PULL_FAILED", model.ExitOther).Detail, image+"0", "manifest unknown")
	contains(t, run("Not An Image", password).ends("IMAGE_PULL_FAILED", model.ExitOther).Detail, "invalid reference format")

	for _, a := range []*attempt{run(image, password+"\n"), run(image, password+"\n")} {
		a.prints("pulled\n")
		lacks(t, n.said()+a.log(model.Notice), password)
	}
}

func TestATaskRunsTheDigestThatItsJobSettlesOn(t *testing.T) {
	t.Parallel()
	registry := rig.StartRegistry(t, "")
	older := registry.Push("older")
	newer := registry.Push("newer")
	s, _ := connect(t, withDocker)
	spec := runnables(fmt.Sprintf("container: {imageUri: %q, commands: [sh, -c, echo $VERSION]}", registry.Image()))
	a := s.assign(spec, func(task *assignment) { task.TaskCount = 2 })
	s.await("a proposal", func() bool { return len(a.images) > 0 })
	equal(t, a.images[0], model.ResolvedImage{Name: registry.Image(), Digest: newer})
	s.send(agentproto.FromServer{Pin: []agentproto.Pin{{Attempt: a.id, Images: model.Images{registry.Image(): older}}}})
	a.prints("older\n")
}

func TestATimeoutOrACancelEndsAContainer(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withDocker)
	polite := s.assign(runnables(shell("trap 'echo saving; exit' TERM; echo up; sleep 600 & wait")))
	deaf := s.assign(runnables("timeout: 1s, " + shell("exec sleep 600")))
	whole := s.assign("maxRunDuration: 1s\n" + runnables("background: true, "+shell("exec sleep 600"), shell("exec sleep 600")))
	polite.awaitOutput("up")
	polite.stop(model.StopCancelled)
	polite.ends("CANCELLED", 0)
	equal(t, polite.log(model.Stdout), "up\nsaving\n")
	deaf.ends("RUNNABLE_TIMEOUT", model.ExitTimeout)
	whole.ends("TASK_TIMEOUT", model.ExitTimeout)
	equal(t, n.containers(), "")
}

func TestBlockExternalNetworkLeavesOnlyTheTasksOwnContainers(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	const blocked = "blockExternalNetwork: true"
	serve := "background: true, " + shell("echo served >/tmp/page; exec httpd -f -h /tmp", "options: --init --name web", blocked)
	s.assign(runnables(serve, shell("until wget -qO- http://web/page; do sleep 0.1; done", blocked))).prints("served\n")

	outside := s.assign(runnables(shell("hostname -i; exec httpd -f -h /etc", "options: --init")))
	outside.awaitOutput("\n")
	fetch := "timeout 2 wget -qO/dev/null http://$(echo '" + outside.log(model.Stdout) + "')/passwd && echo reached || echo blocked"
	s.assign(runnables(shell(fetch), shell(fetch, blocked))).prints("reached\nblocked\n")
}

func TestContainersShareTheirTasksVolumes(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	s, _ := connect(t, withDocker, func(_ *server, n *node) { n.config.Buckets = map[string]string{"b": bucket} })
	s.assign(`volumes: [{gcs: {remotePath: b/out}, mountPath: /mnt/disks/out}, {deviceName: d, mountPath: /mnt/disks/d}]
` + runnables(
		"script: {text: echo script >/mnt/disks/d/f}",
		shell("echo box >>/mnt/disks/d/f"),
		shell("cp /in/f /all/out/f; touch /in/g || echo read-only", "volumes: ['/mnt/disks/d:/in:ro', '/mnt/disks:/all']"),
	)).prints("read-only\n")
	kept, err := os.ReadFile(filepath.Join(bucket, "out/f"))
	check(t, err)
	equal(t, string(kept), "script\nbox\n")
}

func TestAContainerMayNameGooglesHostsFileAsASource(t *testing.T) {
	t.Parallel()
	const path = "/etc/cloudbatch-taskgroup-hosts"
	hosts := func(task *assignment) {
		task.HostsFile = true
		task.Hosts = []agentproto.Host{{Name: "a"}}
	}
	etc := t.TempDir()
	s, _ := connect(t, withDocker)
	spec := runnables(
		shell("cat "+path, "volumes: ['"+path+":"+path+"']"),
		shell("cat /hosts", "options: '--mount type=bind,src="+path+",dst=/hosts'"),
		shell("cat $BATCH_HOSTS_FILE", "volumes: ['"+etc+":/etc']"),
	)
	s.assign(spec, hosts).prints("a\na\na\n")
	s.assign(spec, hosts, inSandbox(70001, etc)).prints("a\na\na\n")
	contains(t, s.assign(spec).ends("LAUNCH_FAILED", model.ExitOther).Detail, "requireHostsFile")
	for _, file := range []string{path, filepath.Join(etc, filepath.Base(path))} {
		_, err := os.Lstat(file)
		equal(t, os.IsNotExist(err), true)
	}
}

func TestABackgroundContainerMayAskToBeDetached(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	wait, open := gate(t)
	a := s.assign(runnables("background: true, "+shell("echo up; sleep 600", "options: -td --init"), "script: {text: '"+wait+"'}"))
	a.awaitOutput("up")
	open()
	a.ends("", 0)
}
