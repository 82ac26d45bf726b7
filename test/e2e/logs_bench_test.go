package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

var (
	logRounds  = flag.Int("rounds", 3, "how often BenchmarkLogs measures each program")
	sacctTasks = flag.Int("sacct-tasks", 100_000, "how many tasks BenchmarkLogs has sacct list; 0 leaves that row out")
)

// BenchmarkLogs measures what output costs. docs/performance.md describes the rows.
func BenchmarkLogs(b *testing.B) {
	text := rig.NewFolder(b).Write("text", ordinaryLog(logFileBytes))
	compareWithPeer(b, *logRounds, []string{"--max-log-mib", "100000"}, func(c *benchCluster, round int) {
		c.measureIntake(text)
		c.measureFlood(text)
		if round == 0 && *sacctTasks > 0 {
			c.measureSacct()
		}
	})
}

// logFileBytes is less than the default limit on an attempt's log.
const logFileBytes = 100_000_000

// ordinaryLog is like that of a pipeline's tool. Its lines have a few forms, with times, names and numbers that vary.
func ordinaryLog(size int) string {
	random := rand.New(rand.NewPCG(1, 1))
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	var text bytes.Buffer
	for step := 0; text.Len() < size; step++ {
		now = now.Add(time.Duration(random.IntN(50)) * time.Millisecond)
		text.WriteString(now.Format("2006-01-02 15:04:05.000 "))
		switch random.IntN(8) {
		case 0:
			fmt.Fprintf(&text, "WARN  [reader-%d] skipped a record of low quality in /data/run42/sample_%03d.fastq.gz\n", random.IntN(8), random.IntN(400))
		case 1, 2:
			fmt.Fprintf(&text, "DEBUG [cache] fetched shard %d of 4096 in %d ms\n", random.IntN(4096), random.IntN(300))
		case 3, 4:
			fmt.Fprintf(&text, "INFO  [aligner] processed %d reads, now at chr%d:%d\n", step*1000, 1+step/100_000, step*137)
		default:
			fmt.Fprintf(&text, "INFO  [trainer] epoch %d step %d loss=%.4f lr=0.0003 samples/s=%d\n", step/10_000, step, random.Float64(), 900+random.IntN(200))
		}
	}
	return text.String()
}

// cpuSeconds is the time that the server, Postgres, the agent and its supervisor have used. Tasks are left out.
func (c *benchCluster) cpuSeconds() (seconds float64) {
	var all []procfs.ProcStat
	for _, process := range rig.Must(procfs.AllProcs()) {
		if stat, err := process.Stat(); err == nil {
			all = append(all, stat)
		}
	}
	isOwn := map[string]bool{"postgres": true, "candor-super": true}
	children := map[int]bool{}
	for _, stat := range all {
		children[stat.PID] = stat.PPID == c.PID()
	}
	for _, stat := range all {
		if stat.PID == c.PID() || children[stat.PID] || children[stat.PPID] && isOwn[stat.Comm] {
			seconds += stat.CPUTime()
		}
	}
	return seconds
}

func (c *benchCluster) databaseBytes() (size float64) {
	ctx := c.T.Context()
	db := rig.Must(pgx.Connect(ctx, "postgres://candor@/candor?host="+c.Folder.Path("postgres")))
	defer func() { _ = db.Close(ctx) }()
	if err := db.QueryRow(ctx, `SELECT pg_database_size('candor')::float8`).Scan(&size); err != nil {
		c.T.Fatal(err)
	}
	return size
}

func (c *benchCluster) measureIntake(text string) {
	const tasks = 4
	megabytes := tasks * float64(rig.Must(os.Stat(text)).Size()) / 1e6
	cpu, size := c.cpuSeconds(), c.databaseBytes()
	seconds := c.run(rig.Job("cat "+text, fmt.Sprint("taskCount: ", tasks)))
	c.record("intake, MB/s", megabytes/seconds)
	c.record("its CPU time, ms/MB", 1000*(c.cpuSeconds()-cpu)/megabytes)
	c.record("stored share of the text", (c.databaseBytes()-size)/1e6/megabytes)
}

func (c *benchCluster) measureFlood(text string) {
	smallTask := func() float64 {
		var times []float64
		for range 21 {
			time.Sleep(20 * time.Millisecond) // This spreads the trials over the flood.
			times = append(times, 1000*c.run(rig.Job("echo hello")))
		}
		return medianOf(times)
	}
	idle := smallTask()
	c.Submit("flood", rig.Job("for i in $(seq 40); do cat "+text+"; done", "taskCount: 2"))
	c.Await("flood", model.JobRunning)
	flooded := smallTask()
	if c.Summary("flood").State != model.JobRunning {
		c.T.Fatal("the flood has ended before the last small task")
	}
	c.Do("cancel", "flood")
	c.Await("flood", model.JobCancelled)
	c.record("small task when idle, ms", idle)
	c.record("small task in a flood, ms", flooded)
	c.record("flood over idle", flooded/idle)
}

func (c *benchCluster) measureSacct() {
	c.run(rig.Job("true", fmt.Sprint("taskCount: ", *sacctTasks)))
	c.Stop() // A new process has no earlier peak.
	c.Restart()
	peakMiB := func() float64 {
		return float64(rig.Must(rig.Must(procfs.NewProc(c.PID())).NewStatus()).VmHWM) / (1 << 20)
	}
	before := peakMiB()
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			listing, err := c.CLI("sacct", "-a").Output()
			if rows := bytes.Count(listing, []byte("\n")); err != nil || rows < *sacctTasks {
				c.T.Errorf("sacct has listed %d rows: %v", rows, err)
			}
		})
	}
	callers.Wait()
	c.record("growth of peak memory under 16 sacct, MiB", peakMiB()-before)
}
