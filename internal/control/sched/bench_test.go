package sched_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// crowd is a full cluster of 2,000 nodes, with waiting jobs of 50 shapes in 3 queues and 10 projects.
func crowd(b *testing.B, waiting int) *world {
	w := newWorld(b, queues(model.Queue{Name: "q0"}, model.Queue{Name: "q1", Weight: 2}, model.Queue{Name: "q2", Limits: limits{"cpus": 40_000}}))
	for i := range 2000 {
		w.join(node(fmt.Sprint("n", i), 32, npus(8*(i%2)), label("rack", fmt.Sprint(i/40))))
	}
	for range 2000 * 4 {
		w.submit(job("filler", 8, lasts(time.Hour+time.Duration(w.numbers)*time.Second)))
	}
	w.settle()
	addWaiting(w, waiting)
	w.settle()
	return w
}

func addWaiting(w *world, count int) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range count {
		shape := random.IntN(50)
		options := []option{memory(int64(1 + shape%5)), lasts(time.Hour), queue(fmt.Sprint("q", shape%3)), project(fmt.Sprint("p", random.IntN(10)))}
		switch shape / 10 {
		case 2:
			options = append(options, devices(int64(1+shape%8)))
		case 3:
			options = append(options, gang(2+shape%7))
		case 4:
			options = append(options, gang(2), devices(8), topology("rack"))
		}
		w.submit(job(fmt.Sprint("j", i), int64(1+shape%10), options...))
	}
}

// reportCPUTime measures the process's CPU time until stop is called. A loaded machine distorts that less than wall time.
func reportCPUTime(b *testing.B) (stop func()) {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	before := used()
	return func() { b.ReportMetric(float64(used()-before)/float64(time.Millisecond)/float64(b.N), "cpu-ms/op") }
}

func BenchmarkPassAfterATaskEnds(b *testing.B) {
	w := crowd(b, 100_000)
	defer reportCPUTime(b)()
	for i := 0; b.Loop(); i++ {
		ended := w.running[i]
		w.End(ended.Task, w.now)
		w.Update(ended.Job)
		if ended.Job.Pending == 0 && ended.Job.Demand.Gang == 0 {
			w.Remove(ended.Job)
		}
		w.apply(w.Decide(w.now))
	}
}

// BenchmarkPassWithDeepBackfill has jobs of all kinds wait, and each node has a little room left.
func BenchmarkPassWithDeepBackfill(b *testing.B) {
	for _, waiting := range []int{100, 100_000} {
		b.Run(fmt.Sprint(waiting), func(b *testing.B) {
			w := crowdWithGaps(b, waiting)
			stop := reportCPUTime(b)
			for b.Loop() {
				w.Decide(w.now)
			}
			stop()
			b.ReportMetric(float64(len(w.Promises(w.now))), "held-for-jobs")
		})
	}
}

func crowdWithGaps(b *testing.B, waiting int) *world {
	c := queues(model.Queue{Name: "q0"}, model.Queue{Name: "q1", Weight: 2}, model.Queue{Name: "q2", Limits: limits{"cpus": 40_000}})
	c.Reservations = []model.Reservation{maintenance("n[0-1999]", 48*time.Hour, 52*time.Hour), window("r", "n[0-199]", 3*time.Hour, 6*time.Hour)}
	w := newWorld(b, c)
	for i := range 2000 {
		w.join(node(fmt.Sprint("n", i), 32, npus(8*(i%2)), label("rack", fmt.Sprint(i/40)), label("kind", []string{"a", "b", "c"}[i%3])))
	}
	random := rand.New(rand.NewPCG(2, 2))
	for range 2000 * 4 {
		w.submit(job("filler", 7, lasts(time.Hour+time.Duration(random.IntN(7000))*time.Second)))
	}
	w.settle()
	kinds := [][]option{
		{wholeNodes}, {wholeNodes, gang(64)}, {exclusive, tasks(10)}, {gangs(10, 4)}, {gang(200), perNode(1)},
		{gang(8), constrained("[a|b]")}, {gang(4), constrained("[a*2&c*1]"), requires("n7")}, {orIn("q0", "q1")}, {lasts(72 * time.Hour)}, {devices(4)},
	}
	for i := range waiting {
		kind := random.IntN(50)
		options := []option{memory(int64(1 + kind/10)), lasts(time.Hour), queue(fmt.Sprint("q", kind%3)), project(fmt.Sprint("p", random.IntN(10)))}
		w.submit(job(fmt.Sprint("j", i), int64(8+kind%20), append(options, kinds[kind%10]...)...))
	}
	w.settle()
	// This job comes last and has room, so every pass must work out what is held before it lets the job in.
	w.submit(job("small", 4, lasts(24*time.Hour), nice(1)))
	return w
}

func BenchmarkWhy(b *testing.B) {
	w := crowd(b, 100_000)
	var slowest time.Duration
	for i := 0; b.Loop(); i++ {
		j, began := w.jobs[len(w.jobs)-1-i*997%90_000], time.Now()
		if len(w.Explain(j, w.now).Blockers) == 0 {
			b.Fatal(j.Name, "has no blocker")
		}
		slowest = max(slowest, time.Since(began))
	}
	b.ReportMetric(float64(slowest.Milliseconds()), "ms-slowest")
}

// A cluster that is just small enough for a replay is its worst case.
func BenchmarkWhyWithAReplay(b *testing.B) {
	for _, size := range []int{4, 100, 1000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			w := newWorld(b, config{})
			for i := range size {
				w.join(node(fmt.Sprint("n", i), 32))
			}
			for i := range 400 + size {
				w.submit(job(fmt.Sprint("j", i), int64(29+i%4), lasts(time.Hour+time.Duration(i)*time.Second)))
			}
			w.settle()
			for b.Loop() {
				w.Explain(w.jobs[len(w.jobs)-1], w.now)
			}
		})
	}
}

func BenchmarkWhyWithALongRemedy(b *testing.B) {
	w := newWorld(b, config{})
	for i := range 2000 {
		w.join(node(fmt.Sprint("n", i), 32, state([]model.NodeState{model.NodeReady, model.NodeDrained}[i%2])))
	}
	j := w.submit(job("j", 32, gang(1500)))
	for b.Loop() {
		w.Explain(j, w.now)
	}
}

func BenchmarkMemory(b *testing.B) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, waiting := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(waiting), func(b *testing.B) {
			for b.Loop() {
				before := heap()
				cluster := crowd(b, waiting).Cluster
				b.ReportMetric(float64(heap()-before)/(1<<20), "MiB")
				runtime.KeepAlive(cluster)
			}
		})
	}
}
