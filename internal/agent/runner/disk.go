package runner

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// diskSearchTimeout keeps a file server that does not answer from holding up a task's end.
const diskSearchTimeout = 2 * time.Second

// littleRoom is the most room with which a disk that is not full is still named as the likely cause of a failure.
const littleRoom = 256 << 20

// DiskFault describes the first full disk among those that tasks use. It returns "" if all have room.
func (n *Node) DiskFault() string {
	// An admin's tasks share the temporary folder, and work in it if they run as another user than the agent.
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

// watchOutput keeps the end of what a script or container prints, for blameDisk.
func (a *Attempt) watchOutput(i int, sink io.WriteCloser) io.WriteCloser {
	tail := &outputTail{WriteCloser: sink}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tails == nil {
		a.tails = map[int][]*outputTail{}
	}
	a.tails[i] = append(a.tails[i], tail)
	return tail
}

// takeTails returns the ends of a runnable's output, and forgets them.
func (a *Attempt) takeTails(i int) []*outputTail {
	a.mu.Lock()
	defer a.mu.Unlock()
	tails := a.tails[i]
	delete(a.tails, i)
	return tails
}

// blameDisk amends the outcome of a script or container that has ended by itself. A failure is put
// down to a disk if the runnable's last output reports that error, or if a disk that it works on is full.
func (a *Attempt) blameDisk(i int, outcome model.Outcome) model.Outcome {
	tails := a.takeTails(i)
	if outcome.Cause != model.CauseExitCode && outcome.Cause != model.CauseSignal {
		return outcome
	}
	var complaint string
	for _, tail := range tails {
		complaint = cmp.Or(complaint, tail.diskComplaint())
	}
	found := make(chan string, 1)
	go func() { found <- a.describeFullDisk(i, complaint) }()
	var detail string
	select {
	case detail = <-found:
	case <-time.After(diskSearchTimeout):
		if complaint != "" {
			detail = fmt.Sprintf("its output says %q, and one of its disks does not answer", complaint)
		}
	}
	if detail == "" {
		return outcome
	}
	a.tell(i, "ran out of disk space: "+detail)
	outcome.Cause = model.CauseDiskFull
	outcome.Detail = tasklog.Truncate(detail)
	return outcome
}

// usedDisk is a folder to which a runnable may have written.
type usedDisk struct {
	name   string // as its user knows it
	path   string
	inView bool // path is the task's, and not the node's
}

// describeFullDisk names the disk on which a runnable has failed, or returns "" if nothing points to one.
func (a *Attempt) describeFullDisk(i int, complaint string) string {
	disks, others := a.disksOf(i)
	if complaint != "" {
		disks = append(disks, others...)
	}
	var tightest usedDisk
	var leastFree int64
	for _, d := range disks {
		state, fault := a.inspectDisk(d)
		if fault != "" {
			return "the disk that holds " + d.name + " " + fault
		}
		if state.Total > 0 && (tightest.name == "" || state.Free < leastFree) {
			tightest = d
			leastFree = state.Free
		}
	}
	switch {
	case complaint == "":
		return ""
	case complaint == quotaComplaint: // A quota has nothing to do with a disk's room.
		return fmt.Sprintf("its output says %q, although none of its disks is full; it ran as user %s", complaint, a.user.name)
	case tightest.name == "" || leastFree > littleRoom:
		return fmt.Sprintf("its output says %q; its usual disks have room now, so it wrote to another, or has removed what it wrote", complaint)
	}
	// Many programs remove what they were writing when they fail.
	return fmt.Sprintf("its output says %q; none of its disks is full now, but the one that holds %s has only %d MiB free", complaint, tightest.name, leastFree>>20)
}

// inspectDisk measures a disk, and says in what way it is full, if it is.
func (a *Attempt) inspectDisk(d usedDisk) (state diskspace.Disk, fault string) {
	inspect := func() error {
		if diskspace.IsReadOnly(d.path) {
			return nil
		}
		state, _ = diskspace.Measure(d.path)
		fault = state.Lack()
		return nil
	}
	if d.inView {
		_ = a.inView(inspect) // The view is gone only if the search has timed out.
	} else {
		_ = inspect()
	}
	return state, fault
}

// disksOf lists the folders that a runnable was given to work in, and others to which it may have written.
func (a *Attempt) disksOf(i int) (given, others []usedDisk) {
	for _, f := range a.view.Folders() {
		if !f.ReadOnly {
			given = append(given, usedDisk{name: "the volume at " + f.MountPath, path: f.Source})
		}
	}
	if isContainer(a.spec.GetRunnables()[i]) {
		if engine, err := a.node.Engine(); err == nil {
			given = append(given, usedDisk{name: "the container's own files (" + engine.DataDir() + ")", path: engine.DataDir()})
		}
		return given, nil
	}
	own := usedDisk{name: "the task's folder (" + a.workspace.workDir() + ")", path: a.workspace.dir}
	if i == 0 && a.files.dir != a.workspace.workDir() {
		given = append(given, usedDisk{name: a.files.dir, path: a.files.dir, inView: true})
		others = append(others, own)
	} else {
		given = slices.Insert(given, 0, own)
	}
	for _, dir := range []string{"/tmp", "/dev/shm", "/var/tmp", a.user.home} {
		if dir != "" {
			others = append(others, usedDisk{name: dir, path: dir, inView: true})
		}
	}
	return given, others
}
