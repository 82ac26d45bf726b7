//go:build real

package jobssh

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/remove"
)

// task is an attempt on a node of its own, wired as the task runner does it.
type task struct {
	t      *testing.T
	home   string
	uid    int
	env    []string
	member *Member
	view   *volumes.View
}

// startTask starts the task of one node. nodeFiles stand in for the node's own files, such as /etc/shadow.
func startTask(t *testing.T, a agentproto.Assignment, index, uid int, nodeFiles map[string]string) *task {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	home, err := os.MkdirTemp("", `it's 100% a "home" `)
	must(err)
	t.Cleanup(func() { _ = remove.Tree(home) })
	must(os.Chmod(home, 0o755))
	storage, err := volumes.NewNode(t.TempDir(), new(volumes.Buckets))
	must(err)
	machine, err := storage.Mount(t.Context(), volumes.Request{Files: nodeFiles})
	must(err)
	defer machine.Close()

	a.NodeIndex = index
	k := &task{t: t, home: home, uid: uid}
	k.env = []string{"PATH=/usr/bin:/bin", "HOME=" + home, fmt.Sprint("BATCH_NODE_INDEX=", index), "DB_PASSWORD=hunter2"}
	must(machine.Do(func() (err error) {
		k.member, err = new(Node).Join(t.Context(), Config{Assignment: &a, Dir: filepath.Join(home, "ssh"), UID: uid, GID: uid, Env: k.env})
		return err
	}))
	t.Cleanup(func() { must(k.member.Close()) })
	if nodeFiles == nil {
		nodeFiles = k.member.Files()
	}
	disk := &batchpb.Volume{Source: &batchpb.Volume_DeviceName{DeviceName: "d"}, MountPath: "/mnt/disks/d"}
	k.view, err = storage.Mount(t.Context(), volumes.Request{Volumes: []*batchpb.Volume{disk}, Files: nodeFiles})
	must(err)
	t.Cleanup(func() { must(k.view.Close()) })
	k.env = append(k.env, "PATH="+k.member.Path("/usr/bin:/bin"))
	k.member.Serve(k.launch)
	return k
}

func (k *task) start(cmd *exec.Cmd) error {
	cmd.Env = k.env
	cmd.Dir = k.home
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: uint32(k.uid), Gid: uint32(k.uid)}}
	return k.view.Do(cmd.Start)
}

func (k *task) launch(args []string, conn *os.File) (<-chan struct{}, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin = conn
	cmd.Stdout = conn
	cmd.Stderr = os.Stderr
	if err := k.start(cmd); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // sshd -i exits with 255 after every session.
		close(done)
	}()
	return done, nil
}

// run returns both output streams of a script, so that any warning from ssh fails the comparison.
func (k *task) run(script string) string {
	k.t.Helper()
	var output bytes.Buffer
	cmd := exec.CommandContext(k.t.Context(), "/bin/sh", "-c", script)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := k.start(cmd); err != nil {
		k.t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		fmt.Fprint(&output, err)
	}
	return strings.TrimSpace(output.String())
}

func (k *task) expect(script, want string) {
	k.t.Helper()
	if got := k.run(script); got != want {
		k.t.Errorf("%s\n got %q\nwant %q", script, got, want)
	}
}

func TestPlainSSHWorksForEveryKindOfUser(t *testing.T) {
	if err := new(Node).Probe(); err != nil {
		t.Fatal(err)
	}
	const locked = "root:!:19000:0:99999:7:::\n"
	for name, user := range map[string]struct {
		uid   int
		files map[string]string
	}{
		"root":        {0, nil},
		"locked root": {0, map[string]string{"/etc/shadow": locked}},
		"nobody":      {65534, nil},
		"no account":  {54321, nil},
	} {
		t.Run(name, func(t *testing.T) {
			a := job(t, 1, "node-a", "Node-B")
			first, second := startTask(t, a, 0, user.uid, user.files), startTask(t, a, 1, user.uid, user.files)
			second.run("echo on b > /mnt/disks/d/f")
			first.expect(`ssh Node-B 'id -u; cat /mnt/disks/d/f; echo $HOME; ssh node-a "echo \$BATCH_NODE_INDEX"'`,
				fmt.Sprintf("%d\non b\n%s\n0", user.uid, second.home))
		})
	}
}

func TestSessions(t *testing.T) {
	a := job(t, 1, "node-a", "node-b")
	first, second := startTask(t, a, 0, 0, nil), startTask(t, a, 1, 0, nil)

	first.expect(`ssh 127.0.0.3 'echo $BATCH_NODE_INDEX; exit 7'`, "1\nexit status 7")
	second.expect(`ssh localhost 'echo $BATCH_NODE_INDEX'`, "1")
	first.expect(`ssh node-b 'echo "[$DB_PASSWORD]"'; grep -rl hunter2 ssh`, "[]\nexit status 1")
	first.expect(`echo data > f && scp f node-b:/mnt/disks/d/copy`, "")
	second.expect(`cat /mnt/disks/d/copy`, "data")
	// Other hosts keep the node's settings. -G prints them, and connects nowhere.
	first.expect(`ssh -TG elsewhere > got && /usr/bin/ssh -TG elsewhere | diff - got`, "")
}

func TestAnotherJobsKeyIsRefused(t *testing.T) {
	ours, theirs := job(t, 1, "node-a"), job(t, 2, "node-a")
	host, stranger := startTask(t, ours, 0, 0, nil), startTask(t, theirs, 0, 0, nil)
	ssh := fmt.Sprint("ssh -p ", ours.Hosts[0].SSHPort)

	if got := stranger.run(ssh + " node-a echo in"); !strings.Contains(got, "Host key verification failed") {
		t.Errorf("another job's node passes for this one's: %s", got)
	}
	got := stranger.run(ssh + " -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null node-a echo in")
	if !strings.Contains(got, "Permission denied (publickey)") {
		t.Errorf("another job's key was not refused: %s", got)
	}
	host.expect(ssh+" node-a echo in", "in")
}

func TestTheNodesOwnFilesAreUntouched(t *testing.T) {
	state := func() string {
		output, _ := exec.Command("ls", "-lRA", "--full-time", "/etc/ssh", "/etc/passwd", "/root/.ssh").CombinedOutput()
		return string(output)
	}
	before := state()
	for _, uid := range []int{0, 54321} {
		k := startTask(t, job(t, 1, "node-a"), 0, uid, nil)
		k.expect("ssh node-a echo in", "in")
		if err := k.member.Close(); err != nil {
			t.Fatal(err)
		}
		k.expect("ls -A", "")
	}
	if after := state(); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}
