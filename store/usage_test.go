package store

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

var (
	usageEpoch = time.Date(2026, time.November, 1, 0, 0, 0, 0, time.UTC)
	allTime    = []time.Time{{}, usageEpoch.AddDate(100, 0, 0)}
)

func second(n int) time.Time { return usageEpoch.Add(time.Duration(n) * time.Second) }

// ledger is a store whose leader writes attempts as the engine does.
type ledger struct {
	testing.TB
	store  *Store
	leader *Leader
	jobs   int
}

func newLedger(t *testing.T) *ledger {
	s, leader := lead(t)
	return &ledger{TB: t, store: s, leader: leader}
}

func (l *ledger) submit(project, owner, team string, demand model.Demand) int64 {
	l.Helper()
	l.jobs++
	job := &Submission{Name: model.JobName{Project: project, Location: "local", ID: fmt.Sprint("j", l.jobs)}, Owner: owner, Demand: demand, Spec: []byte{}}
	job.Labels = []Label{{Scope: RunnableLabel, Key: "team", Value: "of-a-runnable"}}
	if team != "" {
		job.Labels = append(job.Labels, Label{Scope: JobLabel, Key: "team", Value: team})
	}
	if err := l.store.Submit(l.Context(), []*Submission{job}); err != nil {
		l.Fatal(err)
	}
	return job.Number
}

func (l *ledger) commit(add func(*Changes)) {
	l.Helper()
	var c Changes
	add(&c)
	if err := l.leader.Commit(l.Context(), &c); err != nil {
		l.Fatal(err)
	}
}

func (l *ledger) save(attempts ...Attempt) {
	l.Helper()
	l.commit(func(c *Changes) {
		for i := range attempts {
			c.SaveAttempt(&attempts[i])
		}
		c.RecordUsage(attempts)
	})
}

func (l *ledger) exec(sql string, args ...any) {
	l.Helper()
	if _, err := l.store.pool.Exec(l.Context(), sql, args...); err != nil {
		l.Fatal(err)
	}
}

// sums gives the rows of a report by "period/key".
func (l *ledger) sums(q UsageQuery) map[string]*model.UsageRow {
	l.Helper()
	parts, err := l.store.Usage(l.Context(), q)
	if err != nil {
		l.Fatal(err)
	}
	rows := map[string]*model.UsageRow{}
	for i := range parts {
		addTo(rows, parts[i].Period, parts[i].Key, &parts[i])
	}
	return rows
}

func addTo(rows map[string]*model.UsageRow, period int, key string, part *model.UsageRow) {
	id := fmt.Sprint(period, "/", key)
	if rows[id] == nil {
		rows[id] = &model.UsageRow{}
	}
	rows[id].Add(part)
}

func describeRows(rows map[string]*model.UsageRow) string {
	var lines []string
	for id, r := range rows {
		lines = append(lines, fmt.Sprintf("%s: %d attempts, cpu %.3f, used %.3f, memory %.3f, gpu %.3f, vms %d",
			id, r.Attempts, r.CPUSeconds, r.CPUUsedSeconds, r.MemoryMiBSeconds, r.DeviceSeconds["gpu"], len(r.VMSeconds)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func ranFor(job int64, task, from, to int, outcome model.Outcome) Attempt {
	return Attempt{Job: job, Attempt: model.Attempt{
		Task: task, Node: "n1", State: model.TaskSucceeded, AssignTime: second(from), StartTime: second(from), EndTime: second(to), Outcome: &outcome,
	}}
}

func usedFor(seconds int) model.Usage {
	return model.Usage{CPUTime: model.Duration(time.Duration(seconds) * time.Second)}
}

func oneCPU(tasks int) model.Demand {
	return model.Demand{PerTask: model.Resources{CPUMilli: 1000, MemoryMiB: 10}, TaskCount: tasks, Queue: "default"}
}

func TestUsageAgreesWithCountingEachSecond(t *testing.T) {
	const now = 100
	type run struct {
		keys     map[model.Grouping]string
		holds    model.Resources
		from, to int
		busy     int // the CPUs that it really used
	}
	l := newLedger(t)
	random := rand.New(rand.NewPCG(17, 1))
	pick := func(names ...string) string { return names[random.IntN(len(names))] }
	byTeam := model.ByLabel("team")
	var runs []run
	for range 40 {
		keys := map[model.Grouping]string{
			model.ByUser: pick("ada", "bob"), model.ByProject: pick("lab", "rival"), model.ByQueue: pick("short", "long"), model.ByPool: pick("", "cloud"), byTeam: pick("", "ml", "a=b"),
		}
		demand := model.Demand{Queue: keys[model.ByQueue], Pool: keys[model.ByPool], TaskCount: []int{4, 100_000}[random.IntN(2)]}
		demand.PerTask = model.Resources{CPUMilli: 500 * random.Int64N(5), MemoryMiB: random.Int64N(99)}
		demand.PerTask.Set("gpu", random.Int64N(3))
		job := l.submit(keys[model.ByProject], keys[model.ByUser], keys[byTeam], demand)
		for task := range 4 {
			r := run{keys: keys, holds: demand.PerTask, from: random.IntN(now - 20), busy: random.IntN(3)}
			r.to = r.from + random.IntN(20)
			a := ranFor(job, task, r.from, r.to, model.Outcome{Usage: usedFor(r.busy * (r.to - r.from))})
			if random.IntN(4) == 0 {
				r.holds = model.Resources{CPUMilli: 64_000, MemoryMiB: 7, Devices: map[string]int64{"gpu": 8}}
				a.Reserved = &r.holds
			}
			if isRunning := random.IntN(3) == 0; isRunning {
				r.to = now
				a.State, a.Outcome, a.EndTime = model.TaskRunning, nil, time.Time{}
				l.exec(`INSERT INTO attempt_usage VALUES ($1, $2, 0, 1, $3)`, job, task, usedFor(r.busy*(now-r.from)))
				l.exec(`UPDATE job_states SET running = running + 1 WHERE job = $1`, job)
			}
			l.save(a)
			runs = append(runs, r)
		}
	}
	for range 150 {
		edges := random.Perm(now + 10)[:2+random.IntN(3)]
		slices.Sort(edges)
		by := model.Grouping(pick("user", "project", "queue", "pool", string(byTeam)))
		q := UsageQuery{Project: pick(AnyScope, "lab"), By: []model.Grouping{by}, Now: second(now)}
		want := map[string]*model.UsageRow{}
		for period, from := range edges {
			q.Edges = append(q.Edges, second(from))
			for _, r := range runs {
				if period == len(edges)-1 || q.Project != AnyScope && q.Project != r.keys[model.ByProject] {
					continue
				}
				seconds := max(0, min(r.to, edges[period+1])-max(r.from, from))
				if seconds > 0 || r.from >= from && r.from < edges[period+1] {
					addTo(want, period, r.keys[by], &model.UsageRow{Attempts: 1, ResourceTime: r.holds.Over(float64(seconds)), CPUUsedSeconds: float64(r.busy * seconds)})
				}
			}
		}
		if got, want := describeRows(l.sums(q)), describeRows(want); got != want {
			t.Fatalf("by %s in %s between %v:\n%s\nwant:\n%s", by, q.Project, edges, got, want)
		}
	}
}

func TestWhichAttemptsAreRecorded(t *testing.T) {
	l := newLedger(t)
	unstarted := func(job int64, outcome model.Outcome) Attempt {
		a := ranFor(job, 0, 0, 10, outcome)
		a.StartTime = time.Time{}
		return a
	}
	l.save(unstarted(l.submit("lab", "taken-back", "", oneCPU(1)), model.Outcome{Stopped: model.StopUnused}))
	l.save(unstarted(l.submit("lab", "not-launched", "", oneCPU(1)), model.Outcome{Cause: model.CauseLaunchFailed}))
	twice := ranFor(l.submit("lab", "saved-twice", "", oneCPU(1)), 0, 0, 10, model.Outcome{Usage: usedFor(4)})
	l.save(twice)
	l.save(twice)
	lost := l.submit("lab", "lost", "", oneCPU(1))
	l.exec(`INSERT INTO attempt_usage VALUES ($1, 0, 0, 1, $2)`, lost, usedFor(3))
	l.save(ranFor(lost, 0, 0, 10, model.Outcome{Cause: model.CauseNodeLost}))

	const want = `0/lost: 1 attempts, cpu 10.000, used 3.000, memory 100.000, gpu 0.000, vms 0
0/not-launched: 1 attempts, cpu 0.000, used 0.000, memory 0.000, gpu 0.000, vms 0
0/saved-twice: 1 attempts, cpu 10.000, used 4.000, memory 100.000, gpu 0.000, vms 0`
	if got := describeRows(l.sums(UsageQuery{Project: AnyScope, By: []model.Grouping{model.ByUser}, Edges: allTime})); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// removeJob deletes a job, and then has retention remove every trace of it.
func (l *ledger) removeJob(job int64) {
	l.Helper()
	l.commit(func(c *Changes) {
		c.SaveJob(&Progress{Number: job, State: model.JobSucceeded, EndTime: second(0)})
		c.DeleteJob(job)
	})
	if _, err := l.store.ExpireJobs(l.Context(), second(1)); err != nil {
		l.Fatal(err)
	}
	for more := true; more; {
		var err error
		if more, err = l.store.Purge(l.Context()); err != nil {
			l.Fatal(err)
		}
	}
}

func TestRecordsOutliveTheirJob(t *testing.T) {
	l := newLedger(t)
	demand := oneCPU(100_000)
	demand.Slurm = `{"name": "train", "command": "train.sh --password x"}`
	job := l.submit("lab", "ada", "ml", demand)
	l.save(ranFor(job, 7, 0, 10, model.Outcome{ExitCode: 3, Cause: model.CauseExitCode, Usage: usedFor(2)}), ranFor(job, 8, 0, 20, model.Outcome{}))
	l.removeJob(job)

	if got := l.sums(UsageQuery{Project: "lab", By: []model.Grouping{model.ByLabel("team")}, Edges: allTime})["0/ml"]; got == nil || got.CPUSeconds != 30 {
		t.Errorf("the team's row is %+v", got)
	}
	records, err := l.store.UsageRecords(t.Context(), UsageRecordQuery{Project: "lab", EndedSince: second(5), Limit: 1})
	if err != nil || len(records) != 1 {
		t.Fatalf("got %v, %v", records, err)
	}
	want := ranFor(job, 7, 0, 10, model.Outcome{ExitCode: 3, Cause: model.CauseExitCode})
	want.Usage = usedFor(2)
	want.Reserved = &demand.PerTask
	got := records[0]
	got.AssignTime, got.StartTime, got.EndTime = got.AssignTime.UTC(), got.StartTime.UTC(), got.EndTime.UTC()
	if !reflect.DeepEqual(got.Attempt, want) || got.Of.Owner != "ada" || got.Of.Demand.Slurm != `{"name": "train"}` {
		t.Errorf("got %+v of %+v", got.Attempt, got.Of)
	}
	for _, q := range []UsageRecordQuery{{Project: "rival"}, {Project: AnyScope, Jobs: []int64{job + 1}}, {Project: AnyScope, EndedSince: second(21)}} {
		q.Limit = 9
		if records, err := l.store.UsageRecords(t.Context(), q); err != nil || len(records) > 0 {
			t.Errorf("%+v finds %v, %v", q, records, err)
		}
	}
}

func TestAVMIsChargedFromItsCreationUntilItIsGone(t *testing.T) {
	l := newLedger(t)
	job := l.submit("lab", "ada", "ml", oneCPU(1))
	vm := Machine{Name: "vm", Job: job, Shape: model.VMShape{Type: "e2-small"}, Pool: model.Pool{Name: "cloud"}}
	refused := Machine{Name: "refused", Job: job, Shape: model.VMShape{Type: "e2-medium"}}
	pod := Machine{Name: "pod", Job: job, InstanceID: "uid"}
	l.commit(func(c *Changes) {
		c.SaveMachine(&vm)
		c.SaveMachine(&refused)
		c.SaveMachine(&pod)
	})
	l.removeJob(job)
	vm.InstanceID = "1"
	l.commit(func(c *Changes) { c.SaveMachine(&vm) })
	l.exec(`UPDATE machines SET create_time = create_time - interval '1 hour'`)
	l.commit(func(c *Changes) { c.SaveMachine(&vm) })

	check := func(now time.Time) {
		t.Helper()
		got := l.sums(UsageQuery{Project: "lab", By: []model.Grouping{model.ByLabel("team")}, Edges: allTime, Now: now})["0/ml"]
		if got == nil || got.Attempts != 0 || len(got.VMSeconds) != 1 || int(got.VMSeconds["e2-small"]/3600) != 1 {
			t.Errorf("got %+v, want about an hour of e2-small", got)
		}
	}
	check(time.Now())
	l.commit(func(c *Changes) {
		for _, name := range []string{"vm", "vm", "refused", "pod"} {
			c.RemoveMachine(name)
		}
	})
	check(time.Now().AddDate(0, 0, 1))
}

func TestUseCountsHalfAfterAHalfLife(t *testing.T) {
	l := newLedger(t)
	l.save(ranFor(l.submit("lab", "ada", "", oneCPU(1)), 0, 0, 100, model.Outcome{}), ranFor(l.submit("lab", "ada", "", oneCPU(1)), 0, 5, 5, model.Outcome{}))
	q := UsageQuery{Project: AnyScope, By: []model.Grouping{model.ByUser}, Edges: allTime, Now: second(200), HalfLife: 100 * time.Second}
	if got, want := l.sums(q)["0/ada"].CPUSeconds, (0.5-0.25)*100/math.Ln2; math.Abs(got-want) > 1e-6 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCapacityCountsOwnNodesSinceTheyJoined(t *testing.T) {
	l := newLedger(t)
	gpu := model.Device{DeviceReport: model.DeviceReport{Resource: "gpu"}}
	l.commit(func(c *Changes) {
		c.SaveNode(&Node{Name: "own", CredentialHash: []byte{1}, Info: model.NodeInfo{CPUMilli: 2000}, Devices: []model.Device{gpu}, State: model.NodeLost, Since: second(90)})
		c.SaveNode(&Node{Name: "vm", CredentialHash: []byte{2}, Info: model.NodeInfo{CPUMilli: 8000}, Job: 1})
		c.AddNodeChange("own", model.NodeChange{Time: second(20), State: model.NodeDrained})
		c.AddNodeChange("own", model.NodeChange{Time: second(25), State: model.NodeReady})
	})
	l.exec(`UPDATE nodes SET join_time = $1`, second(10))
	got, err := l.store.Capacity(t.Context(), second(0), second(100))
	node := model.Resources{CPUMilli: 2000, Devices: map[string]int64{"gpu": 1}}
	if want := (model.Capacity{Total: node.Over(90), Down: node.Over(15)}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestOlderAttemptsAndVMsAreRecorded(t *testing.T) {
	conn := upgraded(t, `
INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec) VALUES
	('lab', 'local', 'a', 'a', 'ada', now(), 0, 'gpu', '{job:team=ml}', '{"taskCount": 3, "perTask": {"cpuMilli": 2000, "memoryMib": 1, "devices": {"gpu": 2}}}', '');
INSERT INTO attempts (job, task, number, retry, state, node, zone, node_index, barrier, stopping, assign_time, start_time, end_time, outcome)
SELECT 1, task, number, 0, state, 'n1', '', 0, -1, '', now(), started, ended, outcome::jsonb FROM (VALUES
	(0, 0, 'PENDING', now() - interval '8s', now(), '{"exitCode": 0, "stopped": "REQUEUED", "usage": {"cpuTime": "1.5s"}}'),
	(0, 1, 'SUCCEEDED', now() - interval '1s', now(), '{"exitCode": 0}'),
	(1, 0, 'PENDING', NULL, now(), '{"exitCode": 0, "stopped": "UNUSED"}'),
	(2, 0, 'RUNNING', now(), NULL, NULL)) AS old(task, number, state, started, ended, outcome);
INSERT INTO machines (name, request, job, zone, deleting, record) VALUES
	('vm', '', 1, 'z', false, '{"instanceId": "1", "shape": {"type": "e2-small"}, "pool": {"name": "cloud"}}'), ('pod', '', 1, '', false, '{"instanceId": "2"}');
INSERT INTO node_changes (node, time, state, reason) VALUES ('vm', now() - interval '1 day', 'READY', '')`)
	s, err := Open(t.Context(), conn.Config().ConnString())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	l := ledger{TB: t, store: s}
	rows := l.sums(UsageQuery{Project: "lab", By: []model.Grouping{model.ByLabel("team")}, Edges: allTime, Now: time.Now()})
	const want = "0/ml: 2 attempts, cpu 18.000, used 1.500, memory 9.000, gpu 18.000, vms 1"
	if got := describeRows(rows); got != want || rows["0/ml"].VMSeconds["e2-small"] < 86400 {
		t.Errorf("got %s with %v, want %s", got, rows["0/ml"], want)
	}
}
