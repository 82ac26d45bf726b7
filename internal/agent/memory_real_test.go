//go:build real

package agent

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func fills(mib int) string { return fmt.Sprintf("dd if=/dev/zero of=/dev/null bs=%dM count=1", mib) }

func scriptRunnable(text string) string { return "script: {text: " + strconv.Quote(text) + "}" }

func wantPeak(t *testing.T, what string, used model.Usage, leastMiB, mostMiB int64) {
	t.Helper()
	if peak := used.PeakMemoryBytes >> 20; peak < leastMiB || peak > mostMiB {
		t.Errorf("%s: the peak is %d MiB, want %d to %d", what, peak, leastMiB, mostMiB)
	}
}

// awaitPeak waits until the use so far has reached an amount.
func (a *attempt) awaitPeak(mib int64) {
	a.server.tb.Helper()
	a.server.await(fmt.Sprint("a peak of ", mib, " MiB"), func() bool { return a.usage.PeakMemoryBytes>>20 >= mib })
}

func TestThePeakHasSpikesButNoCache(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	// The pauses keep the spike and the file apart, which a busy node's readings could otherwise not do.
	const writes = "head -c 150000000 /dev/zero >/var/tmp/candor-test-$$; sleep 1; "
	const removes = "rm /var/tmp/candor-test-$$; sleep 1; "
	cases := []struct {
		what, text  string
		least, most int64
	}{
		{"a file", writes + removes, 0, 10},
		{"a spike", fills(60), 55, 70},
		{"a spike before a file", fills(60) + "; sleep 1; " + writes + removes, 55, 70},
		{"a spike beside a file", writes + fills(60) + "; sleep 1; " + removes, 55, 70},
		{"a spike after a file", writes + removes + fills(60), 55, 70},
	}
	for _, c := range cases {
		inScript := s.assign(script(c.text))
		inContainer := s.assign(runnables(shell("mkdir -p /var/tmp; " + c.text)))
		wantPeak(t, c.what+" in a script", inScript.ends("", 0).Usage, c.least, c.most)
		wantPeak(t, c.what+" in a container", inContainer.ends("", 0).Usage, c.least, c.most)
	}
}

func TestAReusedCgroupHasNoPeakOfAnEarlierTask(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	s.assign(script(fills(2))).ends("", 0)
	wantPeak(t, "the next task", s.assign(script("true")).ends("", 0).Usage, 0, 0)
}

func TestAScriptAndAContainerAddUpOnlyWhileTheyOverlap(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	wantPeak(t, "in turn", s.assign(runnables(scriptRunnable(fills(40)), shell(fills(60)))).ends("", 0).Usage, 55, 70)

	wait, open := gate(t)
	a := s.assign(runnables("background: true, "+scriptRunnable(holds(40, "sleep 600")), scriptRunnable(wait), shell(fills(60))))
	a.awaitPeak(40)
	open()
	wantPeak(t, "together", a.ends("", 0).Usage, 95, 115)
}

func TestRunnablesThatOverlapAddUpWhileTheyRun(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, s *server, _ *node) {
		done := filepath.Join(openDir(t), "done")
		// The subshells share the pages of the variable with their parent.
		const forks = `v=$(head -c 20000000 /dev/zero | tr '\0' x); for i in 1 2 3 4 5 6; do (sleep 600; true) & done; `
		a := s.assign(runnables(
			"background: true, "+scriptRunnable(holds(60, "sleep 600")),
			scriptRunnable(forks+holds(50, "until [ -e "+done+" ]; do sleep 0.1; done")),
		))
		a.awaitPeak(128)
		s.await("some CPU time", func() bool { return a.usage.CPUTime > 0 && a.usage.Elapsed > 0 })
		s.assign(script("touch "+done)).ends("", 0)
		wantPeak(t, "in all", a.ends("", 0).Usage, 128, 200)
	})
}
