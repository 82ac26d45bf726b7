// Package jobssh gives the tasks of a permissiveSsh job password-free SSH among
// the job's nodes, and touches none of a node's own SSH files. It is internal to
// Candor.
//
// The agent listens on the job's port and hands each connection to an `sshd -i`
// that runs as one of a task's own processes. So a session has the task's user,
// volumes and limits, and is paused and ended with it.
//
// The agent keeps one Node, and the task runner makes one Member for an attempt:
//
//	var node jobssh.Node
//	err := node.Probe() // err says why the node lacks model.FeatureSSH
//
//	member, err := node.Join(ctx, jobssh.Config{Assignment: a, Dir: dir, UID: uid, GID: gid, Env: env})
//	defer member.Close() // before the task's processes are ended
//	view, err := storage.Mount(ctx, volumes.Request{Files: member.Files()})
//	member.Serve(func(args []string, conn *os.File) (<-chan struct{}, error) {
//		// Start args as the task's user, in its group and view.
//	})
//	env = append(env, "PATH="+member.Path(path)) // for scripts
//	extra = append(extra, member.Folders()...)   // for containers
package jobssh

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/remove"
)

// Node holds the ports of the jobs that have a task here. The zero value is
// ready, and it is safe for concurrent use.
type Node struct {
	mu    sync.Mutex // also guards the ports' and members' changing fields
	ports map[portKey]*port
}

// Probe says why this node cannot offer SSH to jobs, or returns nil.
func (*Node) Probe() error {
	if _, err := findSSHD(); err != nil {
		return err
	}
	if _, err := exec.LookPath("ssh"); err != nil {
		return errors.New("ssh is not installed; it comes with openssh-client")
	}
	_, err := lookUpAccount(context.Background(), os.Geteuid())
	return err
}

// findSSHD looks for sshd on PATH, and then in sbin, which a user's PATH may lack.
func findSSHD() (string, error) {
	for _, candidate := range []string{"sshd", "/usr/sbin/sshd"} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("sshd is not installed; it comes with openssh-server, whose service need not run")
}

// Config is one attempt of a permissiveSsh job.
type Config struct {
	// Assignment has the seed and the hosts, of which NodeIndex is this one.
	Assignment *agentproto.Assignment
	// Dir is made for the keys, and removed by Close. Its parent is a folder of
	// the agent's that the task's user can pass through, and cannot write to.
	Dir      string
	UID, GID int // of the task's scripts
	// Env is the variables of the task's scripts, as NAME=VALUE. A session gets
	// PATH, HOME, TMPDIR and those that name the task and its devices.
	Env []string
}

// Launcher starts args as a process of the task: as its user, in its view, with
// conn as standard input and output, and the task's log as standard error. It
// does not close conn. The channel is closed when the process has exited.
type Launcher func(args []string, conn *os.File) (done <-chan struct{}, err error)

// Member is one attempt's part in its job's SSH.
type Member struct {
	node  *Node
	port  *port
	dir   string
	sshd  []string
	files map[string]string

	launch Launcher // nil until Serve
}

// Join writes an attempt's keys and settings, and opens the job's port unless
// another of its tasks has. Connections wait there until Serve.
func (n *Node) Join(ctx context.Context, config Config) (_ *Member, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("set up permissiveSsh: %w", err)
		}
	}()
	a := config.Assignment
	hasOwnHost := a.NodeIndex >= 0 && a.NodeIndex < len(a.Hosts)
	if len(a.SSHSeed) != ed25519.SeedSize || !hasOwnHost {
		return nil, errors.New("the assignment lacks the job's key or this node's port")
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	m := &Member{node: n, dir: dir}
	if err := m.prepare(ctx, config); err != nil {
		return nil, errors.Join(err, remove.Tree(m.dir))
	}
	if err := n.add(m, a); err != nil {
		return nil, errors.Join(err, remove.Tree(m.dir))
	}
	return m, nil
}

// Files returns what to pass as volumes.Request.Files. If the task's user has no account that
// OpenSSH accepts, that is an /etc/passwd which gives it one. Otherwise it is empty.
func (m *Member) Files() map[string]string { return m.files }

// Path returns a script's PATH with the job's ssh, scp and sftp put first.
func (m *Member) Path(path string) string {
	if path == "" {
		path = "/usr/local/bin:/usr/bin:/bin"
	}
	return filepath.Join(m.dir, binDir) + ":" + path
}

// Folders returns what to add to container.TaskConfig.Extra, so that an image's own ssh
// reaches the job's nodes.
func (m *Member) Folders() []volumes.Folder {
	return []volumes.Folder{
		{Source: m.dir, MountPath: m.dir, ReadOnly: true},
		{Source: filepath.Join(m.dir, hostsConfigFile), MountPath: "/etc/ssh/ssh_config.d/00-candor.conf", ReadOnly: true},
	}
}

// Serve lets incoming sessions run in this attempt, and returns at once. If a job has several
// tasks on one node, the one that joined first gets the sessions.
func (m *Member) Serve(launch Launcher) {
	m.node.mu.Lock()
	defer m.node.mu.Unlock()
	m.launch = launch
	m.port.changed.Broadcast()
}

// Close removes the keys, and closes the port if this was the job's last task
// here. Sessions under way end with the task's other processes.
func (m *Member) Close() error {
	m.node.remove(m)
	return remove.Tree(m.dir)
}
