package runner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"

	"github.com/candor-batch/candor/internal/shared/remove"
)

var loginFlag = regexp.MustCompile(`(^|\s)(--login|-[a-z]*l)`)

// offerCommands lets the task's scripts run this program under the names that the launch lists.
func (a *Attempt) offerCommands() error {
	names := a.task.Launch.Commands
	if len(names) == 0 {
		return nil
	}
	if err := a.findCommands(); err != nil {
		return err
	}

	// A login shell sets PATH anew, but it keeps the functions that it inherits.
	shell := interpreter(a.spec.GetRunnables()[0].GetScript().GetText())
	if len(shell) > 1 && loginFlag.MatchString(shell[1]) {
		for _, name := range names {
			a.extraVariables["BASH_FUNC_"+name+"%%"] = fmt.Sprintf(`() { %s "$@"; }`, shellescape.Quote(a.commandsDir+"/"+name))
		}
	}
	return nil
}

// findCommands sets commandsDir, if the launch lists any commands and it is not set yet.
func (a *Attempt) findCommands() error {
	names := a.task.Launch.Commands
	if len(names) == 0 || a.commandsDir != "" {
		return nil
	}
	workspaces := a.node.Workspaces
	key := commandsKey{names: strings.Join(names, "/"), forOtherUsers: a.user.credential != nil, forSandboxes: a.needsSandbox()}
	dir, err := workspaces.commandsDir(key, func() (string, error) {
		if key.forSandboxes {
			return a.node.sandboxes.MakeDir("commands-")
		}
		return os.MkdirTemp(workspaces.parentFor(a.user), workspaces.prefix)
	})
	if err != nil {
		return nodeFault{fmt.Errorf("offer Candor's commands: %w", err)}
	}
	a.commandsDir = dir
	return nil
}

func (a *Attempt) addCommandsToPath(v variables) {
	if a.commandsDir != "" {
		v["PATH"] = a.commandsDir + ":" + v["PATH"]
	}
}

// commandsKey says which tasks can share a folder of commands.
type commandsKey struct {
	names         string // joined by slashes
	forOtherUsers bool
	forSandboxes  bool
}

// commandsDir returns a folder that holds this program, and a link to it under each name.
func (w *Workspaces) commandsDir(key commandsKey, makeDir func() (string, error)) (string, error) {
	w.commandsMu.Lock()
	defer w.commandsMu.Unlock()
	if dir, found := w.commandsDirs[key]; found {
		if _, err := os.Stat(filepath.Join(dir, "candor")); err == nil { // Something may have cleaned /tmp.
			return dir, nil
		}
	}
	dir, err := makeDir()
	if err != nil {
		return "", err
	}
	if err := fillCommandsDir(dir, strings.Split(key.names, "/"), key.forOtherUsers); err != nil {
		return "", errors.Join(err, remove.Tree(dir))
	}
	w.commandsDirs[key] = dir
	return dir, nil
}

func fillCommandsDir(dir string, names []string, forOtherUsers bool) error {
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Symlink("candor", filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	if forOtherUsers { // The program's own folder may be closed to them.
		return copyProgram(filepath.Join(dir, "candor"))
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return os.Symlink(program, filepath.Join(dir, "candor"))
}

func copyProgram(to string) error {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer program.Close()
	// A process that is forked meanwhile would hold the copy open, and Linux runs no file that is open for writing.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	copied, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, program)
	return errors.Join(err, copied.Chmod(0o755), copied.Close())
}
