package agent

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestTheLayersOfTheEnvironment(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	s.assign(`
environments: {A: old, B: old, C: old, D: old}
environment: {variables: {B: spec, C: spec, D: spec}}
runnables:
  - {script: {text: echo $A $B $C $D}, environment: {variables: {D: runnable}}}
  - script: {text: echo $D}`, func(task *assignment) {
		task.Environment = encode(t, "variables: {C: task, D: task}", new(batchpb.Environment))
	}).prints("old spec task runnable\ntask\n")
}

func TestATaskLearnsWhoAndWhereItIs(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(script(`env | grep -e ^BATCH_ -e _DEVICES= | grep -v HOSTS_FILE | sort; cat "$BATCH_HOSTS_FILE"`), func(task *assignment) {
		task.Attempt.Task, task.TaskCount, task.Retry, task.NodeIndex, task.NodeCount = 4, 5, 2, 1, 2
		task.HostsFile, task.Hosts = true, []agentproto.Host{{Name: "a", Address: "192.0.2.1"}, {Name: "b"}}
		task.Devices = []agentproto.Device{{ID: "gpu-3", Resource: "nvidia-l4"}}
	})
	a.prints(`BATCH_JOB_ID=job
BATCH_JOB_UID=job-uid
BATCH_MAIN_NODE_HOSTNAME=192.0.2.1
BATCH_NODE_COUNT=2
BATCH_NODE_INDEX=1
BATCH_TASK_COUNT=5
BATCH_TASK_INDEX=4
BATCH_TASK_RETRY_ATTEMPT=2
CANDOR_DEVICES=gpu-3
CUDA_VISIBLE_DEVICES=3
192.0.2.1
b
`)
}

func TestATaskInheritsNothingPrivateFromTheAgent(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, func(_ *server, n *node) {
		n.env = append(n.env, "CANDOR_ADMIN_TOKEN=private", "CANDOR_DATABASE_URL=private", "PGPASSWORD=private", "TZ=Asia/Tokyo")
	})
	a := s.assign(script("env"))
	a.ends("", 0)
	contains(t, a.log(model.Stdout), "TZ=Asia/Tokyo", "HOME=/", "PATH=")
	lacks(t, a.log(model.Stdout), "=private", joinToken, "credential-")
	s.assign(script("exec ls /proc/self/fd")).prints("0\n1\n2\n3\n") // the last is that of ls
}

func TestSecretsBecomeVariablesAndNothingElse(t *testing.T) {
	t.Parallel()
	const name, value = "projects/p/secrets/s/versions/1", "open sesame"
	s, n := connect(t)
	spec := "environment: {secretVariables: {WORD: " + name + "}}\n"

	a := s.assign(script("echo ran") + spec)
	equal(t, a.ends("LAUNCH_FAILED", model.ExitOther).Detail, "secret "+name+" does not exist")
	equal(t, a.log(model.Stdout), "")

	a = s.assign(script(`echo ${#WORD}; grep -rlF "$WORD" `+n.config.DataDir+"; true")+spec, func(task *assignment) {
		task.Secrets = map[string][]byte{name: []byte(value)}
	})
	a.prints("11\n")
	lacks(t, n.said()+a.log(model.AgentLog)+a.log(model.Notice), value)
}

// A shell starts a program in the background with SIGINT and SIGQUIT ignored, and
// nohup adds SIGHUP.
func TestATaskDoesNotInheritIgnoredSignals(t *testing.T) {
	t.Parallel()
	s, n := connect(t, func(_ *server, n *node) { n.wrapper = `trap "" HUP INT QUIT; exec "$@"` })
	for name, number := range map[string]syscall.Signal{"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "PIPE": syscall.SIGPIPE} {
		s.assign(script("kill -"+name+" $$")).ends("SIGNAL", 128+int(number))
	}
	n.signal(syscall.SIGHUP)
	s.assign(script("echo the agent still ignores it")).prints("the agent still ignores it\n")
}

func TestALaunchShapesTheFirstScript(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/in", []byte("input\n"), 0o644))
	check(t, os.WriteFile(dir+"/out", []byte("kept\n"), 0o644))
	a := s.assign(`
environment: {variables: {WORD: own}}
runnables:
  - script: {text: 'cat; echo "$1|$WORD|$WHO|$PWD"; basename "$(command -v helper)"; echo oops >&2'}
  - script: {text: 'cat; echo "$#|$WORD"; ls'}`, func(task *assignment) {
		task.Launch = model.Launch{
			Args:          []string{"a b"},
			Dir:           &model.Path{Name: dir},
			Input:         &model.Path{Name: "in"},
			Output:        &model.Path{Name: "out"},
			Errors:        &model.Path{Name: dir + "/err"},
			Append:        true,
			Variables:     map[string]string{"WORD": "{uid}"},
			UserVariables: map[string]model.Template{"WHO": "{uid}:{gid}"},
			Commands:      []string{"helper"},
		}
	})
	first := fmt.Sprintf("input\na b|{uid}|%d:%d|%s\nhelper\n", os.Geteuid(), os.Getegid(), dir)
	a.prints(first + "0|{uid}\n")
	equal(t, textOf(t, dir+"/out"), "kept\n"+first)
	equal(t, textOf(t, dir+"/err"), "oops\n")
}

func TestALaunchSaysInTheOutputWhyItsScriptWasEnded(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	out := t.TempDir() + "/out"
	launch := func(task *assignment) {
		task.Launch = model.Launch{Output: &model.Path{Name: out}, StopNotice: "stopped at {time}", TimeoutNotice: "timed out"}
	}
	a := s.assign(script("echo began; sleep 600"), launch)
	a.awaitOutput("began")
	a.stop(model.StopCancelled)
	a.ends("CANCELLED", 0)
	contains(t, textOf(t, out), "began\n", "stopped at 2")

	s.assign(script("sleep 600")+"maxRunDuration: 1s", launch).ends("TASK_TIMEOUT", model.ExitTimeout)
	contains(t, textOf(t, out), "timed out\n")
	lacks(t, textOf(t, out), "began")
}

func TestAScriptGetsItsJobsTokenButTheLogDoesNot(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	token := "job-" + strings.Repeat("t", 40)
	a := s.assign(script(`echo ${#CANDOR_TOKEN} $CANDOR_PROJECT $CANDOR_LOCATION $(cat $CANDOR_CA_FILE) $CANDOR_URL $CANDOR_TOKEN`), func(task *assignment) {
		task.API = &agentproto.APIAccess{URL: "https://server", Authority: []byte("PEM"), Token: token, Project: "lab", Location: "local"}
	})
	a.ends("", 0)
	contains(t, a.log(model.Stdout), "44 lab local PEM ", "https://server job-t", "****")
	lacks(t, a.log(model.Stdout), token)
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}
