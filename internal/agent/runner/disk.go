package runner

import (
	"io"
	"os"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// DiskFault describes the first full disk among those that tasks use. It returns "" if all have room.
func (n *Node) DiskFault() string {
	// Tasks that run as another user than the agent work in the temporary folder.
	dirs := []string{n.DataDir, n.WorkDir, n.VolumesDir, os.TempDir()}
	if engine, err := n.Engine(); err == nil {
		dirs = append(dirs, engine.DataDir())
	}
	for _, dir := range dirs {
		if fault := diskspace.Fault(dir); fault != "" {
			return fault
		}
	}
	return ""
}

// blameDisk amends the outcome of a script or container that has ended by itself.
func (a *Attempt) blameDisk(_ int, outcome model.Outcome) model.Outcome { return outcome }

// watchOutput lets the attempt look at what a script or container prints.
func (a *Attempt) watchOutput(_ int, sink io.WriteCloser) io.WriteCloser { return sink }
