package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// shell runs command lines in a folder of its own.
type shell struct {
	t   testing.TB
	dir rig.Folder
	env []string
}

// slurmShell has Candor's links to Slurm's commands on its PATH.
func slurmShell(c rig.Client) shell {
	links := c.T.TempDir()
	c.Do("slurm-links", links)
	return shell{c.T, rig.NewFolder(c.T), append(c.CLI().Env, "PATH="+links+":"+os.Getenv("PATH"))}
}

func (sh shell) try(line string) rig.Result {
	cmd := rig.Command("sh", "-c", line)
	cmd.Dir = sh.dir.Path
	cmd.Env = append(cmd.Env, sh.env...)
	return rig.Run(sh.t, cmd)
}

func (sh shell) run(line string) string {
	sh.t.Helper()
	r := sh.try(line)
	if r.Code != 0 {
		sh.t.Fatalf("%s: exit code %d\n%s%s", line, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

func (sh shell) await(line string) {
	sh.t.Helper()
	rig.Eventually(sh.t, line+" holds in "+sh.dir.Path, func() bool { return sh.try(line).Code == 0 })
}

func TestAScriptRunsAsItWouldInSlurm(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.dir.Write("job.sh", "\ufeff#!/bin/sh\r\n#SBATCH --job-name=first --mail-type=END\r\n#SBATCH -e err-%x\r\necho \"$1|$2|$MINE|$PWD\"\r\n#SBATCH -n 9\r\n"+
		"echo oops >&2; squeue -h -o %j; echo $CANDOR_TOKEN > token; candor token create --user x --role admin\r\n")
	r := sh.try("MINE=yes COPY=$CANDOR_TOKEN sbatch -W -J second job.sh 'a b' -x")
	exits(t, r, 2, "Submitted batch job 1", "--mail-type has no effect", "line 5 is ignored")
	equal(t, "the output", sh.dir.Lines("slurm-1.out"), []string{"a b|-x|yes|" + sh.dir.Path, "second"})
	contains(t, sh.run("cat err-second"), "oops\n", "may not manage tokens")
	contains(t, s.Do("logs", "1"), "a b|-x", "oops")
	lacks(t, s.Do("describe", "1"), s.Token)
	exits(t, sh.try("CANDOR_TOKEN=$(cat token) squeue"), 1, "job 1, which has ended")

	exits(t, sh.try("sbatch --uid 1 --bb x --wrap true"), 255, "does not support the option --uid", "does not support the option --bb")
	exits(t, sh.try("printf '#!/bin/sh\\n\\n#SBATCH --nodes\\n' | sbatch"), 255, "line 3")
}

func TestAJobThatCannotUseItsFolderOrFilesFails(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	cases := []struct{ options, cause, says string }{
		{"-D /no/such/folder", "LAUNCH_FAILED", "cannot enter the folder /no/such/folder on node local (no such file or directory); create what is missing on that node, or choose another with --chdir"},
		{"-o missing/out", "LAUNCH_FAILED", "cannot write the file " + sh.dir.File("missing/out")},
		{"-e .", "LAUNCH_FAILED", "(is a directory); choose another with --error"},
		{"-i missing", "LAUNCH_FAILED", "cannot read the input file"},
		{"-o /dev/full", "OUTPUT_FAILED", "the job's output file is incomplete"},
	}
	for i, c := range cases {
		exits(t, sh.try(fmt.Sprintf("sbatch -W %s --wrap 'echo ran'", c.options)), 1)
		why := s.Do("why", "--all", fmt.Sprint(i+1))
		contains(t, strings.Join(strings.Fields(why), " "), c.cause, c.says)
		equal(t, c.options+" has run", strings.Contains(s.Do("logs", fmt.Sprint(i+1)), "ran\n"), c.cause == "OUTPUT_FAILED")
	}
	exits(t, sh.try("sbatch -W -o step --wrap 'mkdir gone; cd gone; srun --chdir /no/such/folder true'"), 2)
	contains(t, sh.run("cat step"), "cannot enter the folder /no/such/folder")
}

func TestAJobWaitsAMomentForTheFolderOfItsOutput(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.run("sbatch -o late/out --wrap 'echo ran'")
	sh.await("squeue -ht all -o %t | grep -qv PD")
	sh.run("mkdir late")
	s.Do("wait", "1")
	equal(t, "the output", sh.dir.Lines("late/out"), []string{"ran"})
}

func TestSrunSharesTheAllocationAcrossNodes(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	s.Agent("n2")
	sh := slurmShell(s.Client)
	sh.dir.Write("job.sh", `#!/bin/sh
echo once
srun sh -c 'echo $SLURM_PROCID $SLURMD_NODENAME' | sort
for i in 1 2 3 4; do srun -n1 sh -c ". ./wait.sh" & done
srun -n5 true
wait
srun -K sh -c '[ $SLURM_PROCID = 3 ] && exit 7; sleep 600'
`)
	sh.dir.Write("wait.sh", "echo x >> started; "+sh.dir.Gate("go"))
	sh.run("sbatch -n4 job.sh")
	sh.dir.AwaitLines("started", 4)
	sh.await(`[ "$(squeue -hs -o %N | sort | tr -d '\n')" = n1n1n1n2n2 ]`)
	equal(t, "the job", sh.run("squeue -h -o '%i %t %D %C %N'"), "1 R 2 4 n[1-2]\n")
	s.Kill() // Steps do not need the server.
	sh.dir.Open("go")
	sh.await("grep -q 'task 3: Exited with exit code 7' slurm-1.out")
	s.Restart()
	sh.await("sacct -nXP -o state | grep -q FAILED")
	contains(t, sh.run("cat slurm-1.out"), "once\n0 n1\n1 n1\n2 n2\n3 n2\n", "More processors requested than permitted")
	contains(t, sh.run("sacct -nP -o jobid,ntasks,state,nodelist"), "1.batch|1|FAILED|n1\n1.0|4|COMPLETED|n[1-2]\n", "1.5|4|FAILED|")
}

func TestElementsAreCancelledAndRequeuedOneByOne(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.run(`sbatch --array 10-15%2 --wrap 'echo $SLURM_ARRAY_TASK_ID >> ran; echo $SLURM_JOB_ID >> ids; ` + sh.dir.Gate("go") + `'; sbatch -d afterany:1 --wrap true`)
	sh.dir.AwaitLines("ids", 2)
	sh.run("scancel 1_12 1_14; scontrol requeue 1_11")
	ids := sh.dir.AwaitLines("ids", 3)
	sh.run("scancel " + slices.Min(ids))
	sh.dir.AwaitLines("ran", 4)
	s.Kill()
	s.Restart()
	sh.dir.Open("go")
	s.Do("wait", "2")
	equal(t, "what ran", slices.Sorted(slices.Values(sh.dir.Lines("ran"))), []string{"10", "11", "11", "13", "15"})
	equal(t, "the record", sh.run("sacct -nXP -j 1 -o jobid,state"), "1_10|CANCELLED\n1_11|COMPLETED\n1_13|COMPLETED\n1_15|COMPLETED\n1_[12,14%2]|CANCELLED\n")
	equal(t, "the tasks that never ran", strings.Count(s.Do("tasks", "1", "--state", "UNEXECUTED"), "UNEXECUTED"), 2)
	sh.run("scontrol requeue 2")
	sh.await("scontrol show job 2 | grep -q Restarts=1")
}

func TestGooglesJobsAndBadDevicesShowInSlurmsCommands(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--local-label", "rack=a7", "--device-probe",
		`echo '[{"id":"g0","resource":"nvidia-l4","healthy":true},{"id":"g1","resource":"nvidia-l4","healthy":false,"code":"48","message":"ECC"}]'`)
	sh := slurmShell(s.Client)
	s.Submit("sweep", rig.Job("sleep 600", "taskCount: 5", "parallelism: 1"))
	sh.run(`sbatch --gres gpu:2 -C a7 -J "$(printf 'a\033[2Jb')" --wrap true`)
	sh.await("squeue -h -j 1 -o %r | grep -q JobArrayTaskLimit")
	equal(t, "the array", sh.run("squeue -h -j 1 -o '%i %j %t'"), "1_[1-4%1] sweep PD\n1_0 sweep R\n")
	contains(t, sh.run("squeue --why -j 2"), "g1", "48", "candor device clear local g1")
	contains(t, sh.run("scontrol show node local"), "Gres=gpu:l4:2", "Reason=g1 is unhealthy: 48 ECC")
	sh.run(`scontrol update nodename=local state=drain reason="$(printf 'x\033[31m')"`)
	lacks(t, sh.run("squeue; squeue --json; squeue --yaml; sacct; scontrol show job; sinfo -R; scontrol show node"), "\x1b")
	exits(t, sh.try("sbatch --gres gpu:a100 --wrap true"), 1, "Invalid generic resource")
	exits(t, sh.try("CANDOR_TOKEN="+s.NewToken("eve", "viewer", "")+" scancel 1"), 210, "Access/permission denied")
	equal(t, "another project's view", sh.run("export CANDOR_TOKEN="+s.NewToken("eve", "admin", "other")+"; squeue -h; squeue -ht all; sacct -na"), "")
}

func peakOf(c rig.Client, job, item string) (peak float64) {
	var p model.Profile
	if err := json.Unmarshal([]byte(c.Do("profile", job, "--json")), &p); err != nil {
		c.T.Fatal(err)
	}
	for _, s := range p.Series {
		column := slices.Index(s.Items, item)
		if column < 0 {
			continue
		}
		for _, row := range s.Rows {
			peak = max(peak, row[column])
		}
	}
	return peak
}

func TestAProfileShowsWhatATaskHolds(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	// The work is done by a daemon, which is no child of the script.
	const work = "(setsid dd if=/dev/zero of=/dev/null bs=300M &); sleep 600"
	s.Submit("busy", rig.Job(work, "candor: {profile: all, profileInterval: 0.2s}", "computeResource: {cpuMilli: 1000, memoryMib: 4096}"))
	s.Submit("plain", rig.Job("sleep 600"))
	rig.Eventually(t, "the samples arrive", func() bool {
		return peakOf(s.Client, "busy", "RSS") >= 300<<10 && peakOf(s.Client, "busy", "CPUUtilization") > 5
	})
	s.Do("cancel", "busy")
	rss := peakOf(s.Client, "busy", "RSS")
	cpu := peakOf(s.Client, "busy", "CPUUtilization")
	if rss > 320<<10 || cpu > 130 {
		t.Errorf("one core and 300 MiB show as %v%% and %v KiB", cpu, rss)
	}
	contains(t, s.Do("profile", "busy"), "Memory: asked for 4GiB, peak 30", "GPU is unavailable: the task has no GPU")
	contains(t, sh.run("sacct -nP -j 1 -o jobid,maxrss --units M"), "1.0|3")
	contains(t, sh.run("sh5util -j 1 && sh5util -j 1 -I -s Tasks -d RSS && cat Tasks_RSS_1.csv"), "Maximum accumulated RSS", "MinNode", ",local,")
	exits(t, sh.try("sh5util -j 1 -E -s GPU"), 237, "unavailable on local: the task has no GPU")
	exits(t, sh.try("head -c 500 job_1.h5 > cut.h5; sh5util -L -i cut.h5"), 1, "cut.h5 cannot be read", "its end is missing")
	rig.Eventually(t, "a job without a profile has a coarse series", func() bool { return peakOf(s.Client, "plain", "RSS") > 0 })
}

func TestAJobTakesTheNodesThatItsGPUsNeed(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--local-cpus", "8")
	const probe = `echo '[{"id":"g0","resource":"nvidia-l4","healthy":true},{"id":"g1","resource":"nvidia-l4","healthy":true}]'`
	first := s.Agent("n1", "--device-probe", probe)
	s.Agent("n2", "--device-probe", probe)
	sh := slurmShell(s.Client)
	sh.dir.Write("login.sh", "#!/bin/bash -l\nsrun printenv CUDA_VISIBLE_DEVICES\n")
	contains(t, sh.run("sbatch -W --gpus=4 login.sh; cat slurm-1.out"), "0,1\n0,1\n")
	exits(t, sh.try("sbatch -n 010 --gres=gpu:0 --wrap true"), 1, "configuration is not available", "can hold equal shares")
	exits(t, sh.try("sbatch -N1 -n4 --gpus=4 --wrap true"), 1, "configuration is not available", "gpu:l4:4")

	sh.run("sbatch --no-requeue -x local,n2 --wrap 'srun sh -c \"echo x >> began; sleep 600\"'")
	sh.dir.AwaitLines("began", 1)
	first.Stop()
	exits(t, s.Try("", "wait", "2"), 1)
	lacks(t, sh.run("cat slurm-2.out"), "tls:")
}

func TestSbatchJobsOfAnEarlierReleaseRunAndShowAsBefore(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.run(`sbatch -W -J ended -o %x.out --open-mode append --wrap 'echo run ${SLURM_RESTART_COUNT:-0}'`)
	sh.run(`MINE=private sbatch -H -J held -o %x-%a.out --array 3,5 --wrap 'srun printenv SLURM_ARRAY_TASK_ID MINE; squeue -hj 2_$SLURM_ARRAY_TASK_ID -o %j'`)
	sh.run(`sbatch -H --no-requeue --wrap 'echo x > began; sleep 600'`)
	const listing = "squeue -t all -o '%i %j %T %o %Z %r'; sacct -P -o jobid,jobname,state,workdir"
	before := sh.run(listing)

	s.Stop()
	database := rig.Must(pgx.Connect(t.Context(), s.Database()))
	defer database.Close(t.Context())
	rig.Must(database.Exec(t.Context(), `UPDATE jobs SET demand = demand - 'jobToken' - 'noRequeue' - 'features'`))
	s.Restart()

	equal(t, "the listing", sh.run(listing), before)
	viewer := s.Client
	viewer.Token = s.NewToken("eve", "viewer", "")
	lacks(t, viewer.Do("describe", "2"), "private")
	sh.run("scontrol requeue 1; scontrol release 2; scontrol release 3")
	equal(t, "the requeued job's output", sh.dir.AwaitLines("ended.out", 2), []string{"run 0", "run 1"})
	s.Do("wait", "2")
	equal(t, "an element's output", sh.dir.Lines("held-5.out"), []string{"5", "private", "held"})
	sh.dir.AwaitLines("began", 1)
	sh.run("scontrol update nodename=local state=down reason=test")
	exits(t, s.Try("", "wait", "3"), 1)
}

func TestAnSbatchJobWaitsWhileItsNodesAgentIsTooOld(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	// A simulated agent offers no features, like one that cannot apply a launch.
	go rig.SimulateAgent(t.Context(), s.Direct, s.Token, "old", time.Minute, func() {})
	s.AwaitNode("old", model.NodeReady)
	sh := slurmShell(s.Client)
	sh.run("sbatch --wrap 'echo $SLURMD_NODENAME'")
	sh.await("squeue -h -o %r | grep -qv None")
	equal(t, "the state", sh.run("squeue -h -o %t"), "PD\n")
	s.Agent("new")
	s.Do("wait", "1")
	equal(t, "the output", sh.dir.Lines("slurm-1.out"), []string{"new"})
}
