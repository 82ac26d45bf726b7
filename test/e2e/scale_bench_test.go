package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/test/rig"
)

var (
	scaleNodes = flag.Int("nodes", 200, "how many nodes BenchmarkScale simulates, with 50 waiting jobs of 10 tasks for each")
	scaleDone  = flag.Int("finished", 0, "how many finished jobs it adds")
	scaleSoak  = flag.Duration("soak", 30*time.Second, "how long it measures")
)

// BenchmarkScale runs the real server and its Postgres, with fsync on, beside simulated agents.
func BenchmarkScale(b *testing.B) {
	s := rig.StartEmbedded(b, "--no-local-node", "--retention", "2m")
	s.URL = s.Direct
	db := rig.Must(pgx.Connect(b.Context(), "postgres://candor@/candor?host="+s.Folder.Path("postgres")))
	file := rig.Job("true", "taskCount: 10")
	jobs := *scaleNodes * 50
	s.Submit("job0", file)
	addFinished(b, db, *scaleDone)
	var submitters sync.WaitGroup
	for first := range 8 {
		submitters.Go(func() {
			for i := first + 1; i < jobs; i += 8 {
				s.Submit(fmt.Sprint("job", i), file)
			}
		})
	}
	submitters.Wait()

	// Each node ends a task every 20 seconds, and jobs arrive as fast as they leave.
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var assigned atomic.Int64
	for i := range *scaleNodes {
		go rig.SimulateAgent(ctx, s.Direct, s.Token, fmt.Sprint("n", i), 20*time.Second, func() { assigned.Add(1) })
	}
	rig.Eventually(b, "all nodes work", func() bool { return assigned.Load() >= int64(*scaleNodes) })
	waiting := func() string { return fmt.Sprint("job", jobs/2+rand.N(jobs/2)) }
	probes := map[string]func(int){
		"get":    func(int) { rig.Get[json.RawMessage](s.Client, s.JobPath(waiting())) },
		"list":   func(int) { rig.Get[json.RawMessage](s.Client, s.Parent()+"/jobs") },
		"filter": func(int) { rig.Get[json.RawMessage](s.Client, s.Parent()+"/jobs?filter=status.state%3DRUNNING") },
		"why":    func(int) { s.Why(waiting()) },
		"submit": func(i int) { s.Submit(fmt.Sprint("new", i), file) },
	}
	var probing sync.WaitGroup
	var results sync.Map
	began := time.Now()
	before := assigned.Load()
	for name, probe := range probes {
		probing.Go(func() {
			var took []time.Duration
			pace := time.NewTicker(200 * time.Second / time.Duration(max(*scaleNodes, 1000)))
			defer pace.Stop()
			for time.Since(began) < *scaleSoak {
				asked := time.Now()
				probe(len(took))
				took = append(took, time.Since(asked))
				<-pace.C
			}
			slices.Sort(took)
			results.Store(name, took[len(took)*99/100])
		})
	}
	next := time.NewTicker(*scaleSoak / 5)
	defer next.Stop()
	for time.Since(began) < *scaleSoak-time.Second {
		<-next.C
		fmt.Printf("after %v: %s\n", time.Since(began).Round(time.Second), vitals(s, db))
	}
	probing.Wait()
	for name := range probes {
		took, _ := results.Load(name)
		b.ReportMetric(float64(took.(time.Duration).Microseconds())/1000, name+"-p99-ms")
	}
	b.ReportMetric(float64(assigned.Load()-before)/time.Since(began).Seconds(), "tasks/s")
	b.ReportMetric(statusMiB(s.PID(), "VmHWM"), "peak-MiB")

	s.Kill()
	began = time.Now()
	before = assigned.Load()
	s.Restart()
	rig.Eventually(b, "it schedules again", func() bool { return assigned.Load() > before })
	b.ReportMetric(time.Since(began).Seconds(), "restart-s")
}

// addFinished copies the first job, as one that has succeeded and is not about to expire.
func addFinished(b *testing.B, db *pgx.Conn, count int) {
	rig.Must(db.Exec(b.Context(), `WITH old AS (
	INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
	SELECT project, location, 'old' || n, 'old' || n, owner, create_time, priority, queue, labels, demand, spec FROM jobs, generate_series(1, $1) n RETURNING number
) INSERT INTO job_states (job, state, held, next_task, pending, succeeded, update_time, end_time)
SELECT number, 'SUCCEEDED', false, 10, 0, 10, now(), now() + '1 day' FROM old`, count))
}

func statusMiB(pid int, key string) float64 {
	text := regexp.MustCompile(key + `:\s+(\d+)`).FindSubmatch(rig.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))))[1]
	return float64(rig.Must(strconv.Atoi(string(text)))) / 1024
}

func vitals(s *rig.Server, db *pgx.Conn) string {
	_, metrics := s.Call(http.MethodGet, "/metrics", "")
	var tables string
	_ = db.QueryRow(context.Background(), `SELECT string_agg(relname || ' ' || pg_total_relation_size(relid) / 1048576 || ' MiB, ' || n_dead_tup || ' dead rows', '; ' ORDER BY relname)
FROM pg_stat_user_tables WHERE relname IN ('attempts', 'job_states')`).Scan(&tables)
	counts := regexp.MustCompile(`(?m)^(go_goroutines|process_open_fds|process_cpu_seconds_total|candor_jobs) \S+`).FindAllString(metrics, -1)
	return fmt.Sprintf("%.0f MiB anonymous; %s; %s", statusMiB(s.PID(), "RssAnon"), strings.Join(counts, "; "), tables)
}
