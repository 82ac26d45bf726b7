package localdb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// childFolder is how a program started by [cluster.command] names its folder.
const childFolder = "/proc/self/fd/3"

// cluster is a data folder with the programs and the user that go with it.
type cluster struct {
	dir   string
	isNew bool
	bin   string
	user  *syscall.Credential // nil for the caller's own
}

// inspect works out how to run dir, without changing anything.
func inspect(dir string) (*cluster, error) {
	found, err := findInstallations()
	if err != nil {
		return nil, err
	}
	c := &cluster{dir: filepath.Clean(dir), bin: found[0].bin}
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		c.dir = target
	}
	entries, err := os.ReadDir(c.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the Postgres data: %w", err)
	}
	c.isNew = len(entries) == 0
	if !c.isNew {
		major, err := os.ReadFile(filepath.Join(c.dir, "PG_VERSION"))
		if err != nil {
			return nil, fmt.Errorf("%s is not empty and holds no Postgres data: %w", dir, err)
		}
		in, err := installationFor(found, dir, strings.TrimSpace(string(major)))
		if err != nil {
			return nil, err
		}
		c.bin = in.bin
	}
	if os.Geteuid() != 0 {
		return c, nil
	}
	if c.isNew {
		c.user, err = unprivilegedUser()
	} else {
		c.user, err = ownerOf(c.dir)
	}
	return c, err
}

func unprivilegedUser() (*syscall.Credential, error) {
	u, err := user.Lookup("postgres")
	if err != nil {
		u, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, fmt.Errorf("find a user for Postgres, which does not run as root; add one named postgres: %w", err)
	}
	uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// ownerOf keeps data with the user who made it, whatever users came since.
func ownerOf(dir string) (*syscall.Credential, error) {
	var stat syscall.Stat_t
	if err := syscall.Stat(dir, &stat); err != nil {
		return nil, fmt.Errorf("find the owner of %s: %w", dir, err)
	}
	if stat.Uid == 0 {
		return nil, fmt.Errorf("%s belongs to root, and Postgres does not run as root: give it to the user postgres with chown -R", dir)
	}
	return &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}, nil
}

// command prepares one of Postgres's programs, which sees folder as childFolder.
// In a session of its own, it gets no Ctrl-C from the caller's terminal.
func (c *cluster) command(folder *os.File, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, program), args...)
	cmd.Dir = "/"
	// TZ also spares initdb a search through every time zone.
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC"}
	cmd.ExtraFiles = []*os.File{folder}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: c.user}
	return cmd
}

// spawn starts cmd. Exited is closed when it has ended and its ProcessState is set.
func spawn(cmd *exec.Cmd) (exited <-chan struct{}, err error) {
	started, ended := make(chan error), make(chan struct{})
	go func() {
		// Pdeathsig fires when the forking thread ends, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(ended)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	err = <-started
	if as := cmd.SysProcAttr.Credential; err != nil && as != nil {
		err = fmt.Errorf("as user %d: %w", as.Uid, err)
	}
	return ended, err
}
