package runner

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/jobssh"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// googleHostsFile is where Google keeps the hosts file. Some jobs name it outright.
const googleHostsFile = "/etc/cloudbatch-taskgroup-hosts"

func (a *Attempt) writeHostsFile() error {
	if !a.task.HostsFile {
		return nil
	}
	path, err := a.workspace.write("hosts", a.hostList(), 0o644)
	if err != nil {
		return nodeFault{fmt.Errorf("write the hosts file: %w", err)}
	}
	a.hostsFile = path
	return nil
}

func (a *Attempt) hostList() string {
	var text strings.Builder
	for _, host := range a.task.Hosts {
		text.WriteString(hostName(host) + "\n")
	}
	return text.String()
}

// peerFiles are the files that the task's scripts see in place of the node's.
func (a *Attempt) peerFiles(withHostsFile bool) map[string]string {
	files := map[string]string{}
	if a.ssh != nil {
		maps.Copy(files, a.ssh.Files())
	}
	if !withHostsFile {
		return files
	}
	if err := volumes.ProbeMounts(); err != nil {
		if slices.ContainsFunc(a.spec.GetRunnables(), namesGoogleHostsFile) {
			a.log.Notice(0, "%s is missing (%v); read the file that $BATCH_HOSTS_FILE names", googleHostsFile, err)
		}
		return files
	}
	files[googleHostsFile] = a.hostList()
	return files
}

// mayShadowEtc reports whether the task's scripts get the hosts file at Google's path. That takes
// a shadow of /etc, in which useradd or apt cannot replace a file. Only root could do so
// anyway, so root's scripts get it only if the task names the path.
func (a *Attempt) mayShadowEtc() bool {
	if !a.task.HostsFile || !slices.ContainsFunc(a.spec.GetRunnables(), isScript) {
		return false
	}
	path := []byte(googleHostsFile)
	isNamed := bytes.Contains(a.task.Spec, path) || bytes.Contains(a.task.Environment, path)
	return a.user.uid != 0 || isNamed
}

// lacksGoogleHostsFile reports whether only the file of a script.path names the hosts file at Google's path.
func (a *Attempt) lacksGoogleHostsFile() bool {
	if !a.task.HostsFile || a.mayShadowEtc() {
		return false
	}
	const maxScriptBytes = 1 << 20
	return slices.ContainsFunc(a.spec.GetRunnables(), func(r *batchpb.Runnable) bool {
		path := r.GetScript().GetPath()
		if path == "" {
			return false
		}
		_, text, _ := a.readScript(path, maxScriptBytes) // An earlier runnable may have yet to make it.
		return bytes.Contains(text, []byte(googleHostsFile))
	})
}

func isScript(r *batchpb.Runnable) bool { return r.GetScript() != nil }

func namesGoogleHostsFile(r *batchpb.Runnable) bool {
	return strings.Contains(r.GetScript().GetText(), googleHostsFile)
}

// hostName prefers the node's address, as a node's name need not be in anyone's DNS.
func hostName(host agentproto.Host) string { return cmp.Or(host.Address, host.Name) }

// joinSSH comes before the mounts, to which it may add a file.
func (a *Attempt) joinSSH() (err error) {
	if a.task.SSHSeed == nil {
		return nil
	}
	env := a.scriptEnv(a.spec.GetEnvironment().GetVariables(), func(string) {})
	a.ssh, err = a.node.SSH.Join(a.ctx, jobssh.Config{Assignment: &a.task, Dir: a.workspace.dir + "/ssh", UID: a.user.uid, GID: a.user.gid, Env: env})
	return err
}

// serveSSH starts each session among the task's processes, but as no runnable's,
// so that only the task's end ends it.
func (a *Attempt) serveSSH() error {
	if a.ssh == nil {
		return nil
	}
	complaints, stderr, err := newPipe(a.log.Writer(0, model.Stderr), a.user)
	if err != nil {
		return nodeFault{err}
	}
	a.pipes = append(a.pipes, complaints)
	a.undo = append(a.undo, func() error { return unix.Close(stderr) }) // By then the group starts no more sessions.
	a.ssh.Serve(func(args []string, conn *os.File) (<-chan struct{}, error) {
		process, err := a.group.Start(procs.Command{
			Runnable:   procs.NoRunnable,
			Args:       args,
			Env:        []string{"PATH=" + defaultPath},
			Dir:        "/",
			Files:      []uintptr{conn.Fd(), conn.Fd(), uintptr(stderr)},
			Credential: a.user.credential,
			Enter:      a.enter,
		})
		if err != nil {
			return nil, err
		}
		return process.Done(), nil
	})
	return nil
}
