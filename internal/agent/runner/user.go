package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/sandbox"
)

// nobody is the kernel's own id for a user without rights.
const nobody = "65534:65534"

// lookUpTimeout is how long a directory of users may take to answer.
const lookUpTimeout = 5 * time.Second

// User is whom a task's scripts run as.
type User struct {
	name, home string // home is "" if there is none
	shell      string // set only for a person's own user
	uid, gid   int
	credential *syscall.Credential // nil for the agent's own user

	lookUp  sync.Once
	missing *sandbox.Account
}

// Users are those that a node runs scripts as.
type Users struct {
	usual, nonRoot *User
	chosen         bool      // --task-user was given, and so holds for containers too
	projects       *sync.Map // of *User, by the text that named them
	people         *people
}

// NewUsers looks up --task-user: a name or UID[:GID], or "" for the agent's own.
func NewUsers(taskUser string) (Users, error) {
	own := fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid())
	usual, err := lookUpUser(cmp.Or(taskUser, own))
	if err != nil {
		return Users{}, fmt.Errorf("--task-user %s: %w", taskUser, err)
	}
	users := Users{usual: usual, nonRoot: usual, chosen: taskUser != "", projects: new(sync.Map), people: newPeople()}
	if usual.uid == 0 {
		users.nonRoot, err = lookUpUser(nobody)
	}
	return users, err
}

func (u Users) forTask(nonRoot bool) *User {
	if nonRoot {
		return u.nonRoot
	}
	return u.usual
}

// lookUpAccount finds a user by name or by id. An id needs no account.
func lookUpAccount(name string) (*user.User, error) {
	account, err := user.Lookup(name)
	if err == nil {
		return account, nil
	}
	if _, notID := parseID(name); notID != nil {
		return nil, err
	}
	if account, err := user.LookupId(name); err == nil {
		return account, nil
	}
	return &user.User{Username: name, Uid: name, Gid: name}, nil
}

// lookUpUser reads a name or UID[:GID].
func lookUpUser(text string) (*User, error) {
	name, group, hasGroup := strings.Cut(text, ":")
	account, err := lookUpAccount(name)
	if err != nil {
		return nil, err
	}
	if hasGroup {
		account.Gid = group
	}
	uid, uidErr := parseID(account.Uid)
	gid, gidErr := parseID(account.Gid)
	if uidErr != nil || gidErr != nil {
		return nil, errors.New("give a user's name, or UID[:GID] in numbers")
	}
	u := &User{name: account.Username, home: account.HomeDir, uid: int(uid), gid: int(gid)}
	if u.uid == os.Geteuid() && u.gid == os.Getegid() {
		u.home = cmp.Or(os.Getenv("HOME"), u.home)
		return u, nil
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("only an agent that runs as root can switch users")
	}
	if _, err := os.Stat(u.home); err != nil {
		u.home = ""
	}
	u.credential = &syscall.Credential{Uid: uid, Gid: gid}
	groups, _ := account.GroupIds()
	for _, text := range groups {
		if id, err := parseID(text); err == nil {
			u.credential.Groups = append(u.credential.Groups, id)
		}
	}
	return u, nil
}

// missingAccount returns the entry that the node's /etc/passwd lacks for the user, or nil.
func (u *User) missingAccount() *sandbox.Account {
	u.lookUp.Do(func() {
		if u.name != strconv.Itoa(u.uid) {
			return
		}
		// os/user reads only the file, while getent also asks a directory such as LDAP.
		ctx, cancel := context.WithTimeout(context.Background(), lookUpTimeout)
		defer cancel()
		isKnown := exec.CommandContext(ctx, "getent", "passwd", u.name).Run() == nil
		if _, err := os.Stat("/etc/passwd"); err == nil && !isKnown {
			u.missing = &sandbox.Account{Name: u.name, UID: u.uid, GID: u.gid}
		}
	})
	return u.missing
}

func parseID(text string) (uint32, error) {
	id, err := strconv.ParseUint(text, 10, 31)
	return uint32(id), err
}

// accessFiles calls f with the user's rights to files, so that a path in a job
// reaches no further than the job's scripts do. The system calls that it uses
// change the calling thread alone.
func (u *User) accessFiles(f func() error) error {
	if u.credential == nil {
		return f()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := unix.Getgroups()
	if err != nil {
		return err
	}
	defer func() {
		_ = errors.Join(unix.Setfsuid(os.Geteuid()), unix.Setfsgid(os.Getegid()), unix.Setgroups(own)) // Root can always switch back.
	}()
	groups := []int{u.gid}
	for _, id := range u.credential.Groups {
		groups = append(groups, int(id))
	}
	if err := errors.Join(unix.Setgroups(groups), unix.Setfsgid(u.gid), unix.Setfsuid(u.uid)); err != nil {
		return fmt.Errorf("act as user %s: %w", u.name, err)
	}
	return f()
}
