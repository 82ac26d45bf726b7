package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestPlainCommandsEditTheClusterFile(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Apply("queues: [{name: gpu, state: down, weight: 3, limits: {cpus: 0}}]")
	s.Submit("train", rig.Job("true", "candor: {queue: gpu}"))
	member := s.Client
	member.Token = s.NewToken("ada", "submitter", "default")
	exits(t, member.Try("", "queue", "open", "gpu"), 2, "takes the role admin")
	exits(t, s.Try("", "queue", "close", "gp"), 2, "which has default and gpu")

	equal(t, "the answer", s.Do("queue", "open", "gpu"), "queue gpu is open\n")
	s.Do("queue", "set", "gpu", "--limit", "cpus=2", "--max-run-duration", "2d")
	s.Await("train", model.JobSucceeded)
	contains(t, s.Do("audit"), "editCluster", "updated queue gpu: candor queue open gpu")
	contains(t, s.Do("__complete", "queue", "set", "gpu", "--no-limit", ""), "cpus\n")

	// Edits of one entry that are made at the same time must all take effect.
	var edits []*rig.Process
	for i := range 4 {
		edits = append(edits, rig.Launch(t, s.CLI("project", "allow", "lab", "buckets", fmt.Sprint("b", i))))
	}
	for _, edit := range edits {
		exits(t, edit.Wait(), 0)
	}
	s.Kill()
	s.Restart()
	config := rig.Get[model.ClusterConfig](s.Client, "/candor/v1/cluster")
	equal(t, "the buckets", len(config.Project("lab").Allow.Buckets), len(edits))
	equal(t, "the weight", config.Queues[1].Weight, 3)
}

func TestCommandsTakeOneElementOfAnArray(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	sh := slurmShell(s.Client)
	sh.dir.Write("job.sh", "#!/bin/sh\necho element $SLURM_ARRAY_TASK_ID\n[ $SLURM_ARRAY_TASK_ID = 2 ] && exit\n"+f.Gate("go")+"\n")
	sh.run("sbatch --array 2,30,40%1 job.sh")
	exits(t, s.Try("", "wait", "1_2"), 0, "1_2: SUCCEEDED")
	for _, element := range []string{"1_2", "1000000100000"} {
		equal(t, "the log of "+element, s.Do("logs", element), "element 2\n")
	}
	contains(t, s.Do("describe", "1_2"), "/tasks/0\n", "candor logs 1_2 --attempt 0")
	exits(t, s.Try("", "logs", "1_0"), 2, "its elements are 2,30,40")
	for _, command := range []string{"delete", "hold", "retry"} {
		exits(t, s.Try("", command, "1_30"), 2, "only on a whole job")
	}

	sh.await("squeue -h -t running -j 1_30 | grep -q 1_30")
	exits(t, s.Try("", "cancel", "1_30"), 0, "1_30: CANCELLED")
	exits(t, s.Try("", "wait", "1_30"), 1, "1_30: CANCELLED")
	listed := s.Do("tasks", "1_30")
	contains(t, listed, "CANCELLED")
	equal(t, "the lines of the table", strings.Count(listed, "\n"), 2)
	f.Open("go")
	exits(t, s.Try("", "wait", "1_40"), 0, "1_40: SUCCEEDED")
}

func TestAJobIsFoundByItsUIDUnlessThatIsAnID(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	elsewhere := s.Client
	elsewhere.Project = "lab"
	elsewhere.Submit("first", rig.Job("echo first"))
	uid := elsewhere.Await("first", model.JobSucceeded).UID
	equal(t, "the log by uid", s.Do("logs", uid), "first\n")
	contains(t, s.Do("describe", uid), "candor logs projects/lab/locations/local/jobs/first --task 0 --attempt 0")

	stranger := s.Client
	stranger.Token = s.NewToken("ada", "submitter", "default")
	exits(t, stranger.Try("", "logs", uid), 2, "not found")

	s.Submit(uid, rig.Job("echo second"))
	equal(t, "the log by id", s.Do("logs", "-f", uid), "second\n")
}

func TestLogsKeepToAnAttemptOrARunnable(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	steps := runnables(rig.Script("printf a$BATCH_TASK_RETRY_ATTEMPT"), rig.Script(f.Gate("go")+"; printf b; exit 1"))
	s.Submit("twice", rig.Job("", steps, "maxRetryCount: 1"))
	rig.Eventually(t, "the first runnable has printed", func() bool { return s.Logs("twice") == "a0" })
	exits(t, s.Try("", "logs", "twice", "--attempt", "1"), 2, "its only attempt is 0")
	exits(t, s.Try("", "logs", "-f", "twice", "--runnable", "2"), 2, "its runnables are 0 to 1")
	second := rig.Launch(t, s.CLI("logs", "-f", "twice", "--attempt", "1"))
	never := rig.Launch(t, s.CLI("logs", "-f", "twice", "--attempt", "2"))
	f.Open("go")
	equal(t, "the followed attempt", second.Wait().Stdout, "a1b")
	exits(t, never.Wait(), 2, "its attempts are 0 to 1")

	download := "/candor" + s.JobPath("twice") + "/tasks/0/log"
	for query, want := range map[string]string{"": "a0b\na1b", "attempt=0": "a0b", "runnable=1": "b\nb", "attempt=1&runnable=0": "a1"} {
		args := []string{"logs", "twice", "--task", "0"}
		for flag := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
			args = append(args, "--"+flag)
		}
		equal(t, strings.Join(args, " "), s.Do(args...), want)
		_, body := s.Call(http.MethodGet, download+"?"+query, "")
		equal(t, "the download with "+query, body, want)
	}
	refused(t, s.Client, http.MethodGet, download+":tail?attempt=2", "", http.StatusNotFound, "task 0 of job twice has no attempt 2")
	contains(t, s.Do("describe", "twice"), "candor logs twice --task 0 --attempt 0\n", "candor logs twice --task 0 --attempt 1\n")
}

func TestANodeSaysWhichJobItIsHeldFor(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	for _, name := range []string{"n1", "n2"} {
		s.Agent(name, "--cpus", "4")
		s.AwaitNode(name, model.NodeReady)
	}
	s.Submit("first", rig.Job("sleep 600", cpus(4), "maxRunDuration: 600s", "candor: {excludeNodes: n2}"))
	s.Await("first", model.JobRunning)
	s.Submit("pair", rig.Job("true", cpus(4), "taskCount: 2", "candor: {minAvailable: 2}"))
	sh := slurmShell(s.Client)
	sh.await("sinfo -h -t planned -o '%N %t' | grep -qx 'n2 plnd'")
	contains(t, s.Do("nodes"), "held for the waiting job pair (2), planned to start by")
	contains(t, sh.run("scontrol show node n2"), "State=IDLE+PLANNED", "Comment=held for the waiting job 2")

	stranger := s.Client
	stranger.Token = s.NewToken("ada", "submitter", "lab")
	planned := rig.Get[model.Node](stranger, "/candor/v1/nodes/n2").PlannedFor
	if planned == nil || planned.Job != "" || planned.Number != 0 || planned.StartTime.IsZero() {
		t.Errorf("another project sees %+v, and should see only the start", planned)
	}
	lacks(t, stranger.Do("nodes"), "pair")

	s.Do("cancel", "pair")
	lacks(t, s.Do("nodes"), "held")
}

func TestSlurmsCommandsCallNoDefaultMemoryRequested(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	s.Submit("plain", "candor: {hold: true}\ntaskGroups: [{taskSpec: {runnables: [{script: {text: 'true'}}]}}]")
	sh.run("sbatch --hold --wrap true")
	s.Submit("sized", rig.Job("true", cpus(1), "candor: {hold: true}"))
	equal(t, "squeue", sh.run("squeue -h -S i -o %m"), "0\n0\n16M\n")
	equal(t, "sacct", sh.run("sacct -nP -o ReqMem"), "0\n0\n16M\n")
	lacks(t, sh.run("sacct -nP -j 1,2 -o ReqTRES"), "mem=")
	contains(t, sh.run("scontrol show job 1"), "MinMemoryNode=0 ", "mem=2000M")
	contains(t, s.Do("describe", "plain"), "# cpuMilli and memoryMib are defaults")
	lacks(t, s.Do("describe", "sized"), "a default", "are defaults")
}
