package sampler

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
)

// The files stand in for RAPL, which few virtual machines have.
func TestPowerIsEnergyOverTime(t *testing.T) {
	n := &node{root: t.TempDir()}
	now := time.Now()
	if _, err := n.watts(now); err == nil {
		t.Error("a node without RAPL tells its power")
	}
	zone := filepath.Join(n.root, "sys/class/powercap/intel-rapl:0")
	set := func(name string, joules int) {
		if err := os.MkdirAll(zone, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(zone, name), []byte(strconv.Itoa(joules*1e6)+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	set("max_energy_range_uj", 1000)
	set("energy_uj", 950)
	_, _ = n.watts(now.Add(time.Second))
	set("energy_uj", 150)
	if watts, err := n.watts(now.Add(3 * time.Second)); watts != 100 {
		t.Errorf("200 J in 2 s, past the counter's end, are %v W (%v)", watts, err)
	}
}

func TestACoarseSeriesStaysSmall(t *testing.T) {
	var last agentproto.Samples
	s := &series{name: profile.Tasks, samplesPerRow: 1, target: &Target{Report: func(p *agentproto.Samples) { last = *p }}}
	now := time.Now()
	const seconds, width = 100_000, 10
	for i := range seconds {
		s.add(now.Add(time.Duration(i)*time.Second), []float64{float64(i), 0, 0, 1, 100, 0, 0, 0, 0, 0})
	}
	s.flush(now)
	cpu := 0.0
	for at := profile.CPUTime; at < len(last.Data); at += width {
		cpu += last.Data[at]
	}
	if last.Part != 0 || len(last.Data) > maxCoarseRows*width || cpu != seconds {
		t.Errorf("part %d has %d values, with %v CPU seconds", last.Part, len(last.Data), cpu)
	}
}

// BenchmarkAHundredTasks reports the share of a core that sampling them every second takes.
func BenchmarkAHundredTasks(b *testing.B) {
	for _, kind := range []string{"", "task", "all"} {
		b.Run("profile="+kind, func(b *testing.B) {
			s := New("/")
			for range 100 {
				cmd := exec.Command("sh", "-c", "sleep 600; true")
				cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				if err := cmd.Start(); err != nil {
					b.Fatal(err)
				}
				b.Cleanup(func() {
					_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
					_ = cmd.Wait()
				})
				s.Meter(func(model.Usage) {}).Watch(Target{PID: cmd.Process.Pid, Profile: kind, WithNode: true, Report: func(*agentproto.Samples) {}})
			}
			now := time.Now()
			before := cpuTime()
			for b.Loop() {
				now = now.Add(2 * time.Second)
				s.sampleDue(b.Context(), now)
			}
			b.ReportMetric(100*(cpuTime()-before).Seconds()/float64(b.N), "%core")
		})
	}
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
