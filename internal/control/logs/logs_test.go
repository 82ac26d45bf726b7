package logs

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const node = "n1"

// fixture is a database in which node has tasks 0 to 7 of job 1 (project alpha), job 2 (alpha) and job 3 (beta).
type fixture struct {
	*testing.T
	store  *store.Store
	sql    *pgx.Conn
	config atomic.Pointer[model.ClusterConfig]
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	url := pgtest.URL(t)
	f := &fixture{T: t}
	f.config.Store(&model.ClusterConfig{})
	var err error
	f.store, err = store.Open(t.Context(), url)
	f.check(err)
	t.Cleanup(f.store.Close)
	f.sql, err = pgx.Connect(t.Context(), url)
	f.check(err)
	t.Cleanup(func() { _ = f.sql.Close(context.Background()) })
	f.exec(`
INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
SELECT project, 'local', id, id, 'ada', now(), 0, 'default', '{}', '{}', '' FROM (VALUES ('alpha', 'a'), ('alpha', 'b'), ('beta', 'c')) j (project, id);
INSERT INTO job_states (job, held, pending, update_time) SELECT number, false, 0, now() FROM jobs;
INSERT INTO attempts (job, task, number, retry, state, node, zone, node_index, barrier, stopping, assign_time)
SELECT number, task, 0, 0, 'RUNNING', 'n1', '', 0, -1, '', now() FROM jobs, generate_series(0, 7) task`)
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) exec(sql string) {
	f.Helper()
	_, err := f.sql.Exec(f.Context(), sql)
	f.check(err)
}

func (f *fixture) number(sql string) (n int64) {
	f.Helper()
	f.check(f.sql.QueryRow(f.Context(), sql).Scan(&n))
	return n
}

// start runs a service, as a server does that has just started or become the leader.
func (f *fixture) start() *Service {
	s := New(Options{Store: f.store, Config: f.config.Load, Notify: func(int64) {}, Logger: slog.New(slog.DiscardHandler)})
	var running sync.WaitGroup
	running.Go(func() { s.Run(f.Context()) })
	f.Cleanup(running.Wait)
	return s
}

func (f *fixture) take(s *Service, reports ...agentproto.Report) Receipt {
	f.Helper()
	receipt, err := s.Take(f.Context(), node, &agentproto.FromAgent{Reports: reports})
	f.check(err)
	return receipt
}

// follow reads a job's log from a cursor to its present end.
func (f *fixture) follow(job int64, cursor *int64) string {
	f.Helper()
	var text []byte
	for more := true; more; {
		var entries []model.LogEntry
		var err error
		entries, *cursor, more, err = f.store.Logs(f.Context(), store.LogQuery{Job: job, After: *cursor})
		f.check(err)
		for _, e := range entries {
			text = append(text, e.Data...)
		}
	}
	return string(text)
}

func (f *fixture) log(job int64) string { return f.follow(job, new(int64)) }

func (f *fixture) stored(project string) int64 {
	f.Helper()
	byProject, err := f.store.OutputBytes(f.Context())
	f.check(err)
	return byProject[project]
}

// finish repeats a step of the janitor's until nothing remains.
func (f *fixture) finish(step func(context.Context) (bool, error)) {
	f.Helper()
	for more := true; more; {
		var err error
		more, err = step(f.Context())
		f.check(err)
	}
}

func (f *fixture) delete(job int64) {
	f.exec(fmt.Sprintf(`UPDATE jobs SET deleted = true WHERE number = %d; INSERT INTO purges VALUES (%[1]d)`, job))
	f.finish(f.store.Purge)
}

func report(job int64, task, seq int) agentproto.Report {
	return agentproto.Report{Attempt: model.AttemptID{Job: job, Task: task}, Seq: seq}
}

func printed(job int64, task, seq int, text string) agentproto.Report {
	r := report(job, task, seq)
	r.Log = &model.LogChunk{Stream: model.Stdout, Time: time.Unix(int64(seq), 0), Data: []byte(text)}
	return r
}

func ended(job int64, task, seq int) agentproto.Report {
	r := report(job, task, seq)
	r.Ended = &model.Outcome{}
	return r
}

// allKinds is one report of each kind of output beside logs.
func allKinds(job int64, firstSeq int, text string, rows int) []agentproto.Report {
	event, step, samples := report(job, 0, firstSeq), report(job, 0, firstSeq+1), report(job, 0, firstSeq+2)
	event.Event = &model.Event{Type: model.EventCustom, Description: text}
	step.Step = &model.JobStep{ID: "0", Name: text}
	samples.Samples = &agentproto.Samples{Series: profile.GPU, Step: text, Data: slices.Repeat([]float64{1, 2, 3.5, 4}, rows)}
	return []agentproto.Report{event, step, samples}
}

func lines(first, last int) string {
	var text strings.Builder
	for i := first; i <= last; i++ {
		fmt.Fprintf(&text, "step %d of the run is done\n", i)
	}
	return text.String()
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestReadersGetWhatWasPrintedHoweverItWasStored(t *testing.T) {
	f := newFixture(t)
	s := f.start()
	text := lines(1, 100_000)
	seq := 0
	for piece := range slices.Chunk([]byte(text), 20_000) {
		seq++
		r := printed(1, 0, seq, string(piece))
		if seq%2 == 0 {
			r.Pack() // The others come as from an older agent.
		}
		f.take(s, r, r)
	}
	if f.log(1) != text {
		t.Error("the log differs from what was printed")
	}
	if stored := f.stored("alpha"); stored > int64(len(text))/4 {
		t.Errorf("%d bytes take %d", len(text), stored)
	}

	const pageBytes, chunkBytes = 1 << 20, 20_000
	page, _, more, err := f.store.Logs(t.Context(), store.LogQuery{Job: 1})
	if err != nil || !more || len(page) != pageBytes/chunkBytes+1 {
		t.Errorf("a page has %d chunks; more: %v, error: %v", len(page), more, err)
	}
	cursor, err := f.store.LogTail(t.Context(), 1, store.LogFilter{Task: new(0)})
	f.check(err)
	if tail := f.follow(1, &cursor); len(tail) < pageBytes || len(tail) > pageBytes+chunkBytes {
		t.Errorf("the tail has %d bytes", len(tail))
	}

	// Every chunk but the first begins within a line, and the pages end within lines too.
	var searched []byte
	search := store.LogSearch{Projects: []string{"alpha"}, Limit: 7}
	for {
		found, err := f.store.SearchLogs(t.Context(), search)
		f.check(err)
		if len(found) == 0 {
			break
		}
		for _, chunk := range found {
			if !bytes.HasPrefix(chunk.Data, []byte("step ")) {
				t.Fatalf("a found chunk begins with %.20q", chunk.Data)
			}
			searched = append(searched, chunk.Data...)
			search.From = store.LogPlace{Time: chunk.Time, Position: chunk.Position + 1}
		}
	}
	if string(searched) != text {
		t.Error("the search differs from what was printed")
	}

	f.exec(`UPDATE attempts SET state = 'FAILED', outcome = '{"cause": "EXIT_CODE"}' WHERE job = 1 AND task = 0`)
	job, err := f.store.JobByNumber(t.Context(), 1, store.WithDemand)
	f.check(err)
	failures, err := f.store.Failures(t.Context(), job, 0, 0, 1)
	f.check(err)
	if end := failures[0].EndOfLog; string(end) != text[len(text)-16<<10:] || !failures[0].LogIsPartial {
		t.Errorf("the failure's log has %d bytes", len(end))
	}
}

func TestANodeCannotDamageMoreThanItsOwnChunk(t *testing.T) {
	f := newFixture(t)
	s := f.start()
	noHeader := printed(1, 0, 1, "not compressed")
	noHeader.Packed = true
	cutShort := printed(2, 0, 1, lines(1, 100))
	cutShort.Pack()
	cutShort.Log.Data = cutShort.Log.Data[:20]
	f.take(s, noHeader, cutShort, printed(1, 1, 1, "fine\n"), printed(2, 1, 1, "fine\n"))
	for job := range int64(2) {
		if log := f.log(job + 1); !strings.Contains(log, "damaged") || !strings.Contains(log, "fine\n") {
			t.Errorf("the log of job %d is %q", job+1, log)
		}
	}
	_, err := s.Take(t.Context(), "another", &agentproto.FromAgent{Reports: append(allKinds(3, 2, "", 1), printed(3, 0, 1, "forged"))})
	if err != nil || f.stored("beta") != 0 {
		t.Errorf("another node has stored %d bytes; error: %v", f.stored("beta"), err)
	}
}

func TestAFollowerMissesNothingAmongSeveralWriters(t *testing.T) {
	const chunksEach = 60
	f := newFixture(t)
	leader, err := f.store.Lead(t.Context())
	f.check(err)
	defer leader.Resign()
	var writers sync.WaitGroup
	for task := range 3 { // Each service stands for a server that believes itself the leader.
		s := f.start()
		writers.Go(func() {
			for seq := range chunksEach {
				frame := &agentproto.FromAgent{Reports: []agentproto.Report{printed(1, task, seq, "x"), printed(2, task, seq, noise(50_000))}}
				if _, err := s.Take(t.Context(), node, frame); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Go(func() {
		for seq := range chunksEach {
			var changes store.Changes
			changes.AddLog(node, model.AttemptID{Job: 1, Task: 7}, seq, printed(1, 7, seq, "x").Log)
			changes.SaveSetting("padding", make([]int, 20_000)) // This keeps the transaction open for a while.
			if err := leader.Commit(t.Context(), &changes); err != nil {
				t.Error(err)
			}
		}
	})
	var finished atomic.Bool
	go func() {
		writers.Wait()
		finished.Store(true)
	}()
	var cursor int64
	seen := 0
	for last := false; !last; {
		last = finished.Load()
		seen += len(f.follow(1, &cursor))
	}
	if seen != 4*chunksEach {
		t.Errorf("the follower has seen %d chunks of %d", seen, 4*chunksEach)
	}
}

func TestOutputSharesTheEnginesFlush(t *testing.T) {
	f := newFixture(t)
	s := f.start()
	const flushes = `SELECT flushes FROM output_state`
	if receipt := f.take(s, printed(1, 0, 1, "alone\n")); !s.TryConfirm(receipt) {
		t.Error("output that no commit will follow is not durable")
	}

	before := f.number(flushes)
	receipt := f.take(s, printed(1, 0, 2, "last\n"), ended(1, 0, 3))
	f.exec(`UPDATE attempts SET end_time = now() WHERE job = 1 AND task = 0`) // The engine commits.
	f.check(s.Flush(t.Context(), receipt))
	if !s.TryConfirm(receipt) || f.number(flushes) != before {
		t.Error("a frame with a task's end had a flush of its own")
	}

	receipt = f.take(s, printed(1, 1, 1, "last\n"), ended(1, 1, 2)) // This time the engine commits nothing.
	f.check(s.Flush(t.Context(), receipt))
	if flushed := f.number(`SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint`); store.LSN(flushed) < receipt.end || !s.TryConfirm(receipt) {
		t.Errorf("output up to %d is confirmed, but Postgres has flushed up to %d", receipt.end, flushed)
	}
}

func TestOutputIsNotConfirmedAfterItsConnectionBroke(t *testing.T) {
	f := newFixture(t)
	s := f.start()
	var receipt Receipt
	for seq := 1; receipt.isDurable(); seq++ { // Another test's commit may flush this one at once.
		receipt = f.take(s, printed(1, 0, seq, "last\n"), ended(1, 0, seq+1))
	}
	f.exec(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'candor'`)
	f.take(s, printed(1, 1, 1, "on a new connection\n"))
	if s.Flush(t.Context(), receipt) == nil || s.TryConfirm(receipt) {
		t.Error("output is confirmed that a crash may have lost")
	}
}

func TestAProjectPastItsBudgetIsCutUntilItDeletesAJob(t *testing.T) {
	f := newFixture(t)
	f.config.Store(&model.ClusterConfig{Projects: []model.Project{{Name: "alpha", MaxLogGiB: 100_000.0 / gib}}})
	s := f.start()
	f.take(s, printed(1, 0, 1, noise(100_000)), printed(2, 0, 1, "lost\n"), printed(3, 0, 1, "another project\n"))
	notice := f.log(2)
	if !strings.HasPrefix(notice, "candor: output is cut here: the logs of project alpha") || f.log(3) != "another project\n" {
		t.Fatalf("the logs are %q and %q", notice, f.log(3))
	}

	// A new leader knows the budget, and adds no second notice for what is missing.
	s = f.start()
	full := f.stored("alpha")
	f.take(s, append(allKinds(2, 2, "lost", 100), printed(2, 0, 5, "lost\n"))...)
	hello := &agentproto.Hello{Logged: []agentproto.LogMark{{Attempt: model.AttemptID{Job: 2}, Seq: 5}}}
	_, err := s.Take(t.Context(), node, &agentproto.FromAgent{Hello: hello})
	f.check(err)
	if f.log(2) != notice || f.stored("alpha") != full {
		t.Errorf("%d bytes were added, and the log is %q", f.stored("alpha")-full, f.log(2))
	}

	f.delete(1)
	for seq := 6; f.log(2) == notice; seq++ { // The running service finds the room.
		f.take(s, printed(2, 0, seq, "again\n"))
	}
	if f.log(2) != notice+"again\n" {
		t.Errorf("the log is %q", f.log(2))
	}
}

func TestCountsFollowWhatIsStored(t *testing.T) {
	f := newFixture(t)
	s := f.start()
	for job := int64(1); job <= 3; job++ {
		for _, rows := range []int{100, 1, 50} { // Steps and samples are replaced.
			f.take(s, allKinds(job, 10*(200-rows), "name", rows)...)
			f.take(s, allKinds(job, 10*rows, "name", rows)...)
		}
		f.take(s, printed(job, 0, 1, noise(10_000)), printed(job, 0, 1, noise(10_000)))
	}
	oneJob := f.stored("beta")
	if f.stored("alpha") != 2*oneJob || oneJob < 10_000 {
		t.Fatalf("two jobs count for %d bytes, and one for %d", f.stored("alpha"), oneJob)
	}

	f.exec(`DELETE FROM job_output; DELETE FROM project_output; UPDATE output_state SET uncounted = 3`)
	f.finish(f.store.CountOldOutput)
	if f.stored("alpha") != 2*oneJob {
		t.Errorf("counted afresh, %d bytes are %d", 2*oneJob, f.stored("alpha"))
	}

	f.exec(`UPDATE job_states SET end_time = '2020-01-01' WHERE job = 3`)
	f.finish(func(ctx context.Context) (bool, error) { return f.store.ExpireRows(ctx, store.Logs, time.Now()) })
	if freed := oneJob - f.stored("beta"); freed < 9_500 || freed > 10_000 {
		t.Errorf("the expiry of 10,000 bytes has freed %d", freed)
	}
	f.finish(func(ctx context.Context) (bool, error) { return f.store.ExpireJobs(ctx, time.Now()) })
	f.delete(1)
	if f.stored("alpha") != oneJob || f.stored("beta") != 0 || f.number(`SELECT count(*) FROM job_output`) != 1 {
		t.Errorf("with one job of %d bytes left, the projects have %d and %d", oneJob, f.stored("alpha"), f.stored("beta"))
	}
}

func TestSamplesStepsAndEventsMayHoldAnyText(t *testing.T) {
	f := newFixture(t)
	f.take(f.start(), allKinds(1, 1, "a\x00b\xff", 500)...)
	const repaired = "a\uFFFDb\uFFFD"
	steps, err := f.store.Steps(t.Context(), 1, 0)
	f.check(err)
	series, _, err := f.store.Series(t.Context(), 1, 0, 0)
	f.check(err)
	if steps[0].Name != repaired || series[0].Step != repaired || f.number(`SELECT count(*) FROM task_events WHERE description = '`+repaired+`'`) != 1 {
		t.Errorf("the step is %q and the series %q", steps[0].Name, series[0].Step)
	}
	if rows := series[0].Rows; len(rows) != 500 || !slices.Equal(rows[499], []float64{1, 2, 3.5, 4}) || f.stored("alpha") > 500*4*8/4 {
		t.Errorf("%d rows take %d bytes", len(rows), f.stored("alpha"))
	}
}

func TestADeletedJobLeavesTheBudgetBeforeItIsPurged(t *testing.T) {
	f := newFixture(t)
	f.config.Store(&model.ClusterConfig{Projects: []model.Project{{Name: "alpha", MaxLogGiB: 100_000.0 / gib}}})
	f.take(f.start(), printed(1, 0, 1, noise(100_000)))
	f.exec(`INSERT INTO purges VALUES (1)`)
	f.take(f.start(), printed(2, 0, 1, "kept\n"))
	if f.log(2) != "kept\n" {
		t.Errorf("the log is %q", f.log(2))
	}
}

// An agent sends its reports again if their acknowledgement is lost, and there may be room for them by then.
func TestOutputThatWasCutIsNotStoredOutOfOrder(t *testing.T) {
	f := newFixture(t)
	withBudget := func(bytes float64) *Service {
		f.config.Store(&model.ClusterConfig{Projects: []model.Project{{Name: "alpha", MaxLogGiB: bytes / gib}}})
		return f.start()
	}
	var lines []agentproto.Report
	for seq := 1; seq <= 7; seq++ {
		lines = append(lines, printed(1, 0, seq, fmt.Sprintln(seq)))
	}
	f.take(withBudget(gib), lines[0])
	f.take(withBudget(1), lines[1:3]...)
	f.take(withBudget(1), lines[3])
	beforeRoom := f.log(1)
	f.take(withBudget(gib), lines[4])
	f.take(withBudget(gib), lines...)
	if got, want := f.log(1), beforeRoom+"5\n6\n7\n"; got != want || !strings.HasPrefix(got, "1\ncandor: output is cut here") {
		t.Errorf("got the log %q, want %q", got, want)
	}
}
