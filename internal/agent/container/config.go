package container

import (
	"fmt"
	"io"
	"log/slog"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// TaskConfig is what all of an attempt's containers have in common.
type TaskConfig struct {
	Attempt model.AttemptID
	Volumes []volumes.Folder
	// Extra is bound into every container, whatever volumes it names. An example is the hosts file.
	Extra []volumes.Folder
	// WorkingDir is for a container without --workdir; "" leaves the image's.
	WorkingDir string
	Devices    []agentproto.Device
	User       *User // for a container without --user; nil leaves the image's
	Limits     Limits
	// Confinement is set for a non-admin's task, whose paths are then pinned.
	Confinement *agentproto.Confinement
	Files       *volumes.View
	Images      JobImages
	Pulls       *PullRecord
	Service     Service // may be nil
	// Logger takes what goes wrong after the task's own log is complete.
	Logger *slog.Logger
}

// HostsFile is where Google keeps a job's hosts file. As the source of a bind, it means the one in TaskConfig.Extra.
const HostsFile = "/etc/cloudbatch-taskgroup-hosts"

// User is whom a task's containers run as.
type User struct {
	UID, GID int
	Name     string // on the node; a number if it has none there

	// These are set for a person's own user.
	Groups []uint32
	// AccessFiles calls a function with the user's rights to the node's files.
	AccessFiles func(func() error) error
}

// String returns the user as the engine takes it.
func (u User) String() string { return fmt.Sprintf("%d:%d", u.UID, u.GID) }

// Spec is one container runnable.
type Spec struct {
	Container *batchpb.Runnable_Container
	// IsBackground says that the task does not wait for the runnable.
	IsBackground bool
	// IsLast says that no other runnable follows.
	IsLast bool
	// Env holds the task's variables as NAME=VALUE. If a name repeats, the last one wins. It has
	// none of the node's own variables, such as PATH. Those for devices are added by Start.
	Env []string
	// Username and Password are the container's, with secrets looked up.
	Username, Password string
	// MayUseMachineAccount lets a container without a login pull from Google's registries as the VM's service account.
	MayUseMachineAccount bool
	// Stdout and Stderr are written from one goroutine. The engine gives up on a
	// reader that is still blocked two seconds after the exit.
	Stdout, Stderr io.Writer
	// Note, if set, takes lines for the task's log, such as that a pull has begun.
	Note func(string)
}

func (s Spec) note(line string) {
	if s.Note != nil {
		s.Note(line)
	}
}
