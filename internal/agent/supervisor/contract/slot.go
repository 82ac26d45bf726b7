package contract

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/candor-batch/candor/internal/shared/datadir"
)

// Slot is one supervisor's place in a node's data folder. A node usually uses only slot 0.
type Slot struct {
	DataDir datadir.Dir
	Number  int
}

const slotsDir = "supervisors"

// The entries of a slot's folder.
const (
	LockFile = "lock"   // locked with flock for as long as the supervisor lives
	Socket   = "socket" // removed by a supervisor that leaves no task behind
	LogFile  = "log"
)

// Slots lists the slots that have a supervisor, or what a dead one has left.
func Slots(dataDir datadir.Dir) ([]Slot, error) {
	entries, err := os.ReadDir(dataDir.Path(slotsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var slots []Slot
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			slots = append(slots, Slot{DataDir: dataDir, Number: number})
		}
	}
	return slots, err
}

// Dir is the slot's folder.
func (s Slot) Dir() datadir.Dir {
	return datadir.Dir(filepath.Join(s.DataDir.Path(slotsDir), strconv.Itoa(s.Number)))
}

// SpoolDir holds the reports that the server has yet to acknowledge.
func (s Slot) SpoolDir() string {
	if s.Number == 0 {
		return s.DataDir.Path("spool")
	}
	return s.Dir().Path("spool")
}

// WorkDir holds the tasks' folders.
func (s Slot) WorkDir() string { return s.within("work") }

// VolumesDir holds their scratch disks and mounts.
func (s Slot) VolumesDir() string { return s.within("volumes") }

// within keeps all slots below one entry of the data folder, since an operator may have mounted a disk there.
func (s Slot) within(entry string) string {
	if s.Number == 0 {
		return s.DataDir.Path(entry)
	}
	return filepath.Join(s.DataDir.Path(entry), fmt.Sprint("supervisor-", s.Number))
}
