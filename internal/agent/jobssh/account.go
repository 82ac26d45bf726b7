package jobssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// account is a task's user as OpenSSH sees it.
type account struct {
	name string
	// usable is false if the user id has no entry in /etc/passwd, in which case even the ssh
	// client refuses to run. It is also false for a user who may not log in, such as nobody.
	usable bool
}

// lookUpAccount finds the account of a user id. If that is not usable, it fails unless the agent is
// root, which can give the task its own /etc/passwd. It runs getent, because os/user omits the shell.
func lookUpAccount(ctx context.Context, uid int) (account, error) {
	output, err := exec.CommandContext(ctx, "getent", "passwd", strconv.Itoa(uid)).Output()
	_, noSuchUser := errors.AsType[*exec.ExitError](err)
	if err != nil && !noSuchUser {
		return account{}, fmt.Errorf("look up the user %d: %w", uid, err)
	}
	fields := strings.Split(strings.TrimSpace(string(output)), ":")
	if len(fields) == 7 && isLoginShell(fields[6]) {
		return account{name: fields[0], usable: true}, nil
	}
	if os.Geteuid() != 0 {
		return account{}, fmt.Errorf("the user %d has no login shell, which sshd needs; give it one, or run the agent as root", uid)
	}
	// The account gets a new name, because systemd treats "nobody" as locked whatever /etc/passwd says.
	return account{name: "candor-task"}, nil
}

func isLoginShell(path string) bool {
	shell := filepath.Base(path)
	return shell != "nologin" && shell != "false"
}

// passwd returns the node's /etc/passwd with a usable entry for the account put first.
func (a account) passwd(uid, gid int, home string) (string, error) {
	others, err := os.ReadFile("/etc/passwd")
	if strings.ContainsAny(home, ":\n") {
		home = ""
	}
	return fmt.Sprintf("%s:*:%d:%d::%s:/bin/sh\n%s", a.name, uid, gid, cmp.Or(home, "/"), others), err
}

// locked reports whether the account's password is locked, as root's is on many
// systems. An sshd that can read this refuses keys too, unless it uses PAM, which
// would move its sessions out of the task's cgroup.
func (a account) locked() bool {
	shadow, _ := os.ReadFile("/etc/shadow") // If the agent cannot read it, neither can sshd.
	return strings.Contains("\n"+string(shadow), "\n"+a.name+":!")
}

// withShadow wraps a command so that it alone sees file as /etc/shadow.
func withShadow(file string, args []string) ([]string, error) {
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return nil, fmt.Errorf("root's password is locked, and hiding that from the job's sshd takes util-linux: %w", err)
	}
	const script = `PATH=/usr/bin:/bin mount --bind "$0" /etc/shadow && exec "$@"`
	return append([]string{unshare, "--mount", "--propagation=slave", "/bin/sh", "-c", script, file}, args...), nil
}
