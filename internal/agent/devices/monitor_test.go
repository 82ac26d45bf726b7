package devices

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const oneFPGA = `echo '[{"id": "f0", "resource": "fpga"}]'`

// newMonitor returns a monitor with the vendors' programs that are in dir, and a probe that runs a script.
func newMonitor(t *testing.T, dir string) (m *Monitor, setScript func(string)) {
	t.Setenv("PATH", dir)
	script := filepath.Join(t.TempDir(), "probe")
	setScript = func(text string) { write(t, script, "PATH=/usr/bin:/bin\n"+text) }
	m, err := NewMonitor(Config{Probe: ". " + script, Interval: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	return m, setScript
}

func TestABadAnswerIsReportedAndChangesNoDevice(t *testing.T) {
	for script, want := range map[string]string{
		"echo '[]'; sleep 60":              "the device probe hung: no answer within 300ms",
		"echo '<html>'":                    "the device probe printed invalid output",
		"echo '[]'; echo oops >&2; exit 3": `exit status 3: "oops []"`,
		"yes":                              "more than the limit of 1048576 bytes",
		`printf '\033[31m'; exit 1`:        `"[31m"`,
	} {
		m, setScript := newMonitor(t, t.TempDir())
		p := m.probes[0]
		poll := func(script string) Snapshot {
			t.Helper()
			setScript(script)
			p.timeout = time.Minute
			if strings.Contains(script, "sleep") {
				p.timeout = 300 * time.Millisecond
			}
			if !m.poll(t.Context(), p) {
				t.Errorf("%s: no change was announced", script)
			}
			return m.Snapshot()
		}
		if s := poll(script); s.Probed {
			t.Errorf("%s counts as a first answer", script)
		}
		if s := poll(oneFPGA); !s.Probed || s.Warnings != nil {
			t.Errorf("after a good answer: %+v", s)
		}
		if m.poll(t.Context(), p) {
			t.Error("the same answer was announced as a change")
		}
		s := poll(script)
		expect(t, s.Devices, nil, "f0 fpga")
		if len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0], want) {
			t.Errorf("%s: got the warnings %q, want one with %q", script, s.Warnings, want)
		}
	}
}

func TestAProbesChildrenEndWithIt(t *testing.T) {
	m, setScript := newMonitor(t, t.TempDir())
	pidFile := filepath.Join(t.TempDir(), "pid")
	setScript("sleep 600 >/dev/null 2>&1 & printf $! >" + pidFile + "; " + oneFPGA)
	m.poll(t.Context(), m.probes[0])
	pid, err := os.ReadFile(pidFile)
	if err != nil {
		t.Fatal(err)
	}
	deadline := time.Now().Add(30 * time.Second)
	for {
		stat, err := os.ReadFile("/proc/" + string(pid) + "/stat")
		if err != nil || strings.Contains(string(stat), ") Z") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the child lives on: %s", stat)
		}
		time.Sleep(time.Millisecond)
	}
}

func TestRunMergesTheProbesAndTheOperatorsProbeWins(t *testing.T) {
	_, smi := newAscend(t, oneChipACard, "-i 0 -c 0", "-i 4 -c 0")
	m, setScript := newMonitor(t, smi.dir)
	setScript(`echo '[{"id": "Ascend910-4", "resource": "huawei.com/Ascend910", "code": "E1"}, {"id": "f0", "resource": "fpga"}]'`)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	m.Run(ctx, func() {
		if m.Snapshot().Probed {
			cancel()
		}
	})
	expect(t, m.Snapshot().Devices, nil, "Ascend910-0 huawei.com/Ascend910", "Ascend910-4 huawei.com/Ascend910 E1", "f0 fpga")
}
