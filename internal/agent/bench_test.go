package agent

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// BenchmarkTrivialTasks runs an array through a node. It reports the CPU time of the agent
// and its supervisor, without that of the tasks.
func BenchmarkTrivialTasks(b *testing.B) {
	for _, slots := range []int{2, 16} {
		b.Run(fmt.Sprint("slots=", slots), func(b *testing.B) {
			s, n := connect(b, func(s *server, _ *node) { s.update(func() { s.ended = make(chan model.Outcome, slots) }) })
			pids := []int{n.cmd.Process.Pid, n.supervisor()}
			task := newAssignment(b, script("true"))
			b.ResetTimer()
			before := cpuTime(b, pids)
			for i := range b.N + slots {
				if i >= slots {
					if outcome := <-s.ended; !outcome.Succeeded() {
						b.Fatalf("%+v", outcome)
					}
				}
				if i < b.N {
					task.Attempt.Task = i
					s.send(agentproto.FromServer{Assign: []assignment{task}})
				}
			}
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
			b.ReportMetric(float64((cpuTime(b, pids)-before).Microseconds())/float64(b.N), "agent-µs/task")
		})
	}
}

// BenchmarkXargs measures what the same shells cost without an agent.
func BenchmarkXargs(b *testing.B) {
	xargs := exec.Command("xargs", "-P2", "-n1", "/bin/sh", "-c")
	xargs.Stdin = strings.NewReader(strings.Repeat("true\n", b.N))
	check(b, xargs.Run())
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
}

// BenchmarkFlood has a task print 1 GB. It reports the anonymous memory of the agent and its
// supervisor, both when idle and at its peak.
func BenchmarkFlood(b *testing.B) {
	s, n := connect(b, func(s *server, _ *node) { s.update(func() { s.ended = make(chan model.Outcome, 1) }) })
	pids := []int{n.cmd.Process.Pid, n.supervisor()}
	idle := anonymousMiB(b, pids)
	peak := 0.0
	b.SetBytes(1e9)
	for b.Loop() {
		s.assign(script("yes a line of some forty bytes, as logs have | head -c 1000000000"))
		for running := true; running; {
			select {
			case outcome := <-s.ended:
				equal(b, outcome.Succeeded(), true)
				running = false
			case <-time.After(20 * time.Millisecond):
			}
			peak = max(peak, anonymousMiB(b, pids))
		}
	}
	b.ReportMetric(idle, "idle-MiB")
	b.ReportMetric(peak, "peak-MiB")
}

func anonymousMiB(b *testing.B, pids []int) (total float64) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		check(b, err)
		status, err := process.NewStatus()
		check(b, err)
		total += float64(status.RssAnon) / (1 << 20)
	}
	return total
}

func cpuTime(b *testing.B, pids []int) (total time.Duration) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		check(b, err)
		stat, err := process.Stat()
		check(b, err)
		total += time.Duration(stat.CPUTime() * float64(time.Second))
	}
	return total
}
