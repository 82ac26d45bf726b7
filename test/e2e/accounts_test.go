package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// usageOf gives the rows of `candor usage` by their keys.
func usageOf(c rig.Client, flags ...string) map[string]model.UsageRow {
	c.T.Helper()
	var report model.UsageReport
	if err := json.Unmarshal([]byte(c.Do(append([]string{"usage", "--json"}, flags...)...)), &report); err != nil {
		c.T.Fatal(err)
	}
	rows := map[string]model.UsageRow{}
	for _, row := range report.Rows {
		rows[row.Key] = row
	}
	return rows
}

// isCharged checks a row against the attempts of jobs, which each hold some CPUs.
func isCharged(t *testing.T, row model.UsageRow, cpus float64, attempts []model.Attempt) {
	t.Helper()
	var count int64
	var seconds float64
	for _, a := range attempts {
		if !a.StartTime.IsZero() {
			count++
			seconds += a.EndTime.Sub(a.StartTime).Seconds()
		}
	}
	if row.Attempts != count || math.Abs(row.CPUSeconds-cpus*seconds) > 1e-3 {
		t.Errorf("got %+v, want %d attempts and %v CPU seconds", row, count, cpus*seconds)
	}
}

func TestARequeuedJobIsChargedForBothRunsAlsoAfterItsDeletion(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := s.Client
	ada.Token = s.NewToken("ada", "submitter", "default")
	s.Submit("other", rig.Job("true"))
	sh := slurmShell(s.Client)
	sh.run(`sbatch -W -J twice -c 2 --wrap '[ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 600; }; sshare -nP -U -o user; sreport -V'`)
	contains(t, sh.run("cat slurm-2.out"), "admin\nslurm ")
	attempts := s.Attempts(strings.Fields(strings.Split(s.Do("jobs"), "\n")[2])[1])
	s.Do("wait", "other")

	const runs = "2|twice|2|REQUEUED|0:0\n2|twice|2|COMPLETED|0:0\n"
	const sacct = "sacct -nPX -j 2 -o jobid,jobname,alloccpus,state,exitcode"
	equal(t, "the last run", sh.run(sacct), "2|twice|2|COMPLETED|0:0\n")
	equal(t, "both runs", sh.run(sacct+" -D"), runs)
	contains(t, sh.run("sacct -DnP -o jobid,state,exitcode"), "2.batch|CANCELLED|0:15\n")
	s.Do("delete", "2")
	equal(t, "both runs of the deleted job", sh.run(sacct+" -D"), runs)

	since := attempts[0].StartTime.Format(time.RFC3339Nano)
	all := usageOf(ada)["admin"]
	equal(t, "all attempts", all.Attempts, 3)
	other := s.Attempts("other")[0]
	all.Attempts--
	all.CPUSeconds -= other.EndTime.Sub(other.StartTime).Seconds()
	isCharged(t, all, 2, attempts)
	equal(t, "the users before it", len(usageOf(ada, "--until", "2001-01")), 0)
	exits(t, ada.Try("", "usage", "--since", since, "--until", since), 2, "later than --since")
}

func TestEachWayOfEndingIsChargedOnce(t *testing.T) {
	t.Parallel()
	leader, other, both := pair(t)
	f := rig.NewFolder(t)
	for _, way := range []string{"cancelled", "deleted", "outlasting"} {
		leader.Submit(way, rig.Job(f.Gate("end"), "labels: {way: "+way+"}"))
		leader.Await(way, model.JobRunning)
	}
	rig.Eventually(t, "running tasks count so far", func() bool { return usageOf(both, "--by", "label:way")["outlasting"].CPUSeconds > 0 })
	both.Do("cancel", "cancelled")
	both.Do("delete", "deleted")
	leader.Submit("short", rig.Job("echo ran >> "+f.File("short"), "taskCount: 300", "labels: {way: short}"))
	f.AwaitLines("short", 50)
	leader.Signal(syscall.SIGKILL)
	f.Open("end")
	other.Await("short", model.JobSucceeded)
	other.Await("outlasting", model.JobSucceeded)
	other.Await("cancelled", model.JobCancelled)
	rig.Eventually(t, "the job is deleted", answers(other.Client, other.JobPath("deleted"), http.StatusNotFound))

	rows := usageOf(other.Client, "--by", "label:way")
	for _, way := range []string{"cancelled", "outlasting", "short"} {
		isCharged(t, rows[way], 1, other.Attempts(way))
	}
	equal(t, "the deleted job's attempts", rows["deleted"].Attempts, 1)
	equal(t, "a later report", usageOf(other.Client, "--by", "label:way"), rows)
}

func TestAPreemptedRunAndALostOneAreCharged(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	f := rig.NewFolder(t)
	node := s.Agent("n1", "--cpus", "1")
	s.Apply("queues: [{name: default, preemption: true}]")
	s.Submit("low", rig.Job("echo began >> "+f.File("runs")+"; "+f.Gate("end"), "labels: {rank: low}"))
	s.Await("low", model.JobRunning)
	f.AwaitLines("runs", 1)
	s.Submit("high", rig.Job("true", "priority: 9"))
	s.Await("high", model.JobSucceeded)
	rig.Eventually(t, "it runs again", func() bool { return s.Summary("low").Tasks.Running == 1 })
	node.Kill()
	s.Stop()
	s.Restart("--node-lease", "4s") // So short a lease would not do while the node has to stay.
	s.Await("low", model.JobFailed)
	f.Open("end")

	isCharged(t, usageOf(s.Client, "--by", "label:rank")["low"], 1, s.Attempts("low"))
	equal(t, "the runs", slurmShell(s.Client).run("sacct -DXnP -j 1 -o state"), "PREEMPTED\nNODE_FAIL\n")
}

func TestAnExclusiveArrayOnSeveralNodesIsChargedForThemAll(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	for _, name := range []string{"n1", "n2"} {
		s.Agent(name, "--cpus", "3")
		s.AwaitNode(name, model.NodeReady)
	}
	sh := slurmShell(s.Client)
	sh.run("sbatch -W --exclusive -N 2 -a 4,7 -A Grant_A --wrap true")
	id := strings.Fields(strings.Split(s.Do("jobs"), "\n")[1])[1]
	isCharged(t, usageOf(s.Client, "--by", "label:account")["Grant_A"], 3, s.Attempts(id))

	const sacct = "sacct -DXnP -j 1 -A grant_a -o jobid,account,nodelist,alloccpus,state"
	const elements = "1_4|Grant_A|n[1-2]|6|COMPLETED\n1_7|Grant_A|n[1-2]|6|COMPLETED\n"
	equal(t, "the elements", sh.run(sacct), elements)
	s.Do("delete", id)
	equal(t, "the elements of the deleted job", sh.run(sacct), elements)
}

func TestATokenForOneProjectSeesOnlyItsUse(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	for _, project := range []string{"lab", "rival"} {
		c := s.Client
		c.Project = project
		c.Submit("in-"+project, rig.Job("true", "labels: {account: of-"+project+"}"))
		c.Await("in-"+project, model.JobSucceeded)
	}
	contains(t, s.Do("usage", "--by", "project"), "lab ", "rival ", "(total)")
	lacks(t, s.Do("usage", "--by", "project", "--project", "lab"), "rival")

	ada := s.Client
	ada.Project = "lab"
	ada.Token = s.NewToken("ada", "viewer", "lab")
	sh := slurmShell(ada)
	for _, line := range []string{
		"candor usage --by label:account", "candor usage --by project --csv", "sacct -Da -S 2001-01-01", "sshare -a",
		"sreport cluster AccountUtilizationByUser end=now", "sreport user top end=now",
	} {
		text := sh.run(strings.Replace(line, "candor", rig.Program, 1))
		contains(t, text, "lab")
		lacks(t, text, "rival")
	}
	refused(t, ada, http.MethodGet, "/candor/v1/usage?project=rival", "", http.StatusForbidden)
	refused(t, ada, http.MethodGet, "/candor/v1/usage?by=owner", "", http.StatusBadRequest, "label:KEY")
}

func TestAVMIsChargedToItsJobOnce(t *testing.T) {
	t.Parallel()
	p := startPool(t, "{}", false)
	p.Submit("cloudy", rig.Job("true", machine("machineType: e2-standard-2"), "labels: {team: ml}"))
	seconds := func() float64 { return usageOf(p.Client, "--by", "label:team")["ml"].VMSeconds["e2-standard-2"] }
	rig.Eventually(t, "the VM counts so far", func() bool { return seconds() > 0 })
	soFar := seconds()
	p.Do("delete", "cloudy")
	rig.Eventually(t, "the VM is gone", func() bool {
		return len(rig.Get[struct{ Machines []any }](p.Client, "/candor/v1/machines").Machines) == 0
	})
	if final, later := seconds(), seconds(); final < soFar || later != final {
		t.Errorf("the VM had %v seconds while it ran, and then %v and %v", soFar, final, later)
	}
}

// The layouts are those of Slurm 22.05 with slurmdbd.
func TestSlurmsReportsHaveItsLayouts(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1", "--cpus", "4")
	s.AwaitNode("n1", model.NodeReady)
	conn := rig.Must(pgx.Connect(t.Context(), s.Database()))
	defer conn.Close(t.Context())
	noon := time.Now().UTC().AddDate(0, 0, -2).Truncate(24 * time.Hour).Add(12 * time.Hour)
	rig.Must(conn.Exec(t.Context(), `WITH joined AS (UPDATE nodes SET join_time = '2001-01-01')
INSERT INTO usage_attempts SELECT $1::timestamptz, $1::timestamptz + '10min', 600, cpus, 100, 0, cpus, 0, 0, 0, devices, owner, 'lab', 'default', '', labels::jsonb, 'n1', 'SUCCEEDED'
FROM (VALUES (8, '{"nvidia-l4": 1}', 'ada-l', '{}'), (3, '', 'bob-m', '{}'), (5, '', 'ada-l', '{"account": "A_very_long_account"}')) runs (cpus, devices, owner, labels)`, noon))
	sh := slurmShell(s.Client)
	sh.env = append(sh.env, "TZ=UTC")
	day := noon.Format(time.DateOnly)
	period := fmt.Sprintf(" start=%s end=%s", day, noon.AddDate(0, 0, 1).Format(time.DateOnly))
	title := func(name, length, unit string) string {
		return fmt.Sprintf("%s\n%s %sT00:00:00 - %[3]sT23:59:59%s\nUsage reported in %s\n%[1]s\n", strings.Repeat("-", 80), name, day, length, unit)
	}
	for line, want := range map[string]string{
		"sreport cluster utilization" + period: title("Cluster Utilization", "", "CPU Minutes") +
			"  Cluster Allocate     Down PLND Dow     Idle  Planned Reported \n" +
			"--------- -------- -------- -------- -------- -------- -------- \n" +
			"   candor      160        0        0     5600        0     5760 \n",
		"sreport cluster AccountUtilizationByUser" + period: title("Cluster/Account/User Utilization", " (86400 secs)", "CPU Minutes") +
			"  Cluster         Account     Login     Proper Name     Used   Energy \n" +
			"--------- --------------- --------- --------------- -------- -------- \n" +
			"   candor            root                                160        0 \n" +
			"   candor             lab                                160        0 \n" +
			"   candor             lab     ada-l                       80        0 \n" +
			"   candor             lab     bob-m                       30        0 \n" +
			"   candor A_very_long_ac+                                 50        0 \n" +
			"   candor A_very_long_ac+     ada-l                       50        0 \n",
		"sreport -P -T gres/gpu,mem -t sec user top topcount=1" + period: title("Top 1 Users", " (86400 secs)", "TRES Seconds") +
			"Cluster|Login|Proper Name|Account|TRES Name|Used\ncandor|ada-l||lab|gres/gpu|600\ncandor|ada-l||lab|mem|60000\n",
		"sreport -np -t hourper cluster util format=alloc,idle,trescount" + period:               "3(2.78%)|93(97.22%)|4|\n",
		"sreport -nP -t percent user top group format=login,account,used" + period:               "ada-l|lab, A_very_long_account|2.26%\nbob-m|lab|0.52%\n",
		"sreport -nP cluster UserUtilizationByAccount users=ada-l format=account,used" + period:  "lab|80\nA_very_long_account|50\n",
		"sreport -n cluster account tree accounts=a_very_long_account format=a%-22,l%5" + period: "A_very_long_account          \n A_very_long_account   ada-l \n",
		"sreport -n user top": "",
		"sshare -aP -A lab -o account,user,normshares,effectvusage,levelfs": "Account|User|NormShares|EffectvUsage|LevelFS\nlab||0.500000|1.000000|0.500000\n" +
			" lab|ada-l|0.333333|0.500000|0.666667\n lab|bob-m|0.333333|0.187500|1.777778\n" +
			" A_very_long_account||0.333333|0.312500|1.066667\n  A_very_long_account|ada-l|1.000000|1.000000|1.000000\n",
		"sshare -aUnP -o user,fairshare": "admin|1.000000\nada-l|0.250000\nbob-m|0.750000\nada-l|0.500000\n",
		"sshare -U": "Account                    User  RawShares  NormShares    RawUsage  EffectvUsage  FairShare \n" +
			"-------------------- ---------- ---------- ----------- ----------- ------------- ---------- \n" +
			"default                   admin          1    1.000000           0      0.000000   1.000000 \n",
	} {
		equal(t, line, sh.run(line), want)
	}
	exits(t, sh.try("sreport job sizesbyaccount"), 1, "Not valid report", "TopUsage")
	exits(t, sh.try("sreport user top format=zz"), 1, "Invalid field")
	exits(t, sh.try("sreport user top start=zz"), 1, "Invalid time")
	exits(t, sh.try("sreport -T zz user top"), 1, "No valid TRES")
}
