package rig

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/candor-batch/candor/internal/agent/supervisor"
	"github.com/candor-batch/candor/internal/shared/sibling"
)

// Supervisors lists the ids of the living supervisors whose node keeps its data in or below a folder.
func Supervisors(folder string) []int {
	parents := map[int]int{}
	for _, p := range Must(procfs.AllProcs()) {
		args, _ := p.CmdLine() // It may have ended.
		if len(args) != 2 || args[0] != supervisor.ProcessName || !strings.HasPrefix(args[1], folder+"/") {
			continue
		}
		if stat, err := p.Stat(); err == nil {
			parents[p.PID] = stat.PPID
		}
	}
	var pids []int
	for pid, parent := range parents {
		if _, isForking := parents[parent]; !isForking { // A child that has yet to exec has the same arguments.
			pids = append(pids, pid)
		}
	}
	return pids
}

// CopyOfProgram copies the three programs to another folder, and returns the path of candor there. To a node, that is an upgrade.
func CopyOfProgram(t testing.TB) string {
	t.Helper()
	from, to := filepath.Dir(Program), t.TempDir()
	// Another process makes the copy, because a child of this one might inherit a file while it is open for writing.
	if output, err := exec.Command("cp", Program, from+"/"+sibling.Server, from+"/"+sibling.Agent, to).CombinedOutput(); err != nil {
		t.Fatalf("copy the programs: %v: %s", err, output)
	}
	return filepath.Join(to, "candor")
}
