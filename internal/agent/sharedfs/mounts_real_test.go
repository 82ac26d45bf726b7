//go:build real

package sharedfs

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var (
	alpha = User{UID: 70001, GID: 70001}
	beta  = User{UID: 70002, GID: 70002}
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func newMounter(tb testing.TB) *Mounter {
	m, err := NewMounter(filepath.Join(tb.TempDir(), "mounts"))
	must(tb, err)
	tb.Cleanup(m.Close)
	return m
}

// storage mounts an empty file system. A mount on tmpfs uses passthrough if the kernel has it.
// One on ramfs never does, and has no extended attributes, so it stands for network storage.
func storage(tb testing.TB, kind string) string {
	dir := tb.TempDir()
	must(tb, unix.Mount(kind, dir, kind, 0, "mode=755"))
	tb.Cleanup(func() { must(tb, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// place is a folder, with the user who works in it.
type place struct {
	tb   testing.TB
	dir  string
	user User
}

// shown returns a folder as a user's tasks get it: as a bind of the mount of a part, which that user can reach.
func shown(tb testing.TB, m *Mounter, folder, part string, user User) place {
	point, err := m.Mount("test", Folder{Path: folder, Part: part}, user)
	must(tb, err)
	dir, err := os.MkdirTemp("", "candor-test-")
	must(tb, err)
	must(tb, unix.Mount(point, dir, "", unix.MS_BIND, ""))
	tb.Cleanup(func() { must(tb, errors.Join(unix.Unmount(dir, unix.MNT_DETACH), os.Remove(dir))) })
	return place{tb: tb, dir: dir, user: user}
}

func (p place) command(script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = p.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: p.user.UID, Gid: p.user.GID}}
	return cmd
}

// prints runs a script, and compares the words of its output.
func (p place) prints(script, want string) {
	p.tb.Helper()
	output, err := p.command(script).CombinedOutput()
	got := strings.Join(strings.Fields(string(output)), " ")
	if err != nil || got != want {
		p.tb.Errorf("%s\nprinted %q (%v)\nwant    %q", script, got, err, want)
	}
}

func (p place) open(name string, flags int) *os.File {
	p.tb.Helper()
	file, err := os.OpenFile(filepath.Join(p.dir, name), flags, 0o600)
	must(p.tb, err)
	p.tb.Cleanup(func() { file.Close() })
	return file
}

// onEachStorage runs a test with a folder as root sees it on the node, and as two projects do.
func onEachStorage(t *testing.T, test func(t *testing.T, node, a, b place)) {
	for _, kind := range []string{"tmpfs", "ramfs"} {
		t.Run(kind, func(t *testing.T) {
			dir := storage(t, kind)
			m := newMounter(t)
			test(t, place{tb: t, dir: dir}, shown(t, m, dir, ".", alpha), shown(t, m, dir, ".", beta))
		})
	}
}

func TestTasksShareAMountAndTheHelperEndsAfterTheLast(t *testing.T) {
	m := newMounter(t)
	m.idleTimeout = 0
	must(t, m.Probe())
	dir := t.TempDir()
	first, err := m.Mount("first", Folder{Path: dir}, alpha)
	must(t, err)
	second, err := m.Mount("second", Folder{Path: dir}, alpha)
	must(t, err)
	other, err := m.Mount("first", Folder{Path: dir}, beta)
	must(t, err)
	if first != second || first == other {
		t.Errorf("alpha's tasks got %s and %s, and beta's got %s", first, second, other)
	}
	helper := m.helper

	m.Release("first")
	eventually(t, "beta's mount to go", func() bool { return unix.Access(other, 0) != nil })
	must(t, os.WriteFile(second+"/f", nil, 0o600))
	m.Release("second")
	eventually(t, "the helper to exit", helper.hasExited)
	eventually(t, "the mounter's folder to go", func() bool { return unix.Access(m.dir, 0) != nil })
	must(t, unix.Access(dir+"/f", 0))
}

func TestADeadHelperIsReplacedAndItsMountsAreRemoved(t *testing.T) {
	m := newMounter(t)
	dir := t.TempDir()
	shown(t, m, dir, ".", alpha).prints("echo kept >f", "")
	must(t, m.helper.process.Kill())
	<-m.helper.exited
	shown(t, m, dir, ".", alpha).prints("cat f", "kept")

	m.helper.stop() // The socket closes like this when the supervisor dies.
	<-m.helper.exited
	_, err := NewMounter(m.dir)
	must(t, err)
	if err := unix.Access(m.dir, 0); !errors.Is(err, unix.ENOENT) {
		t.Errorf("looking for the dead mounter's folder gave %v", err)
	}
	must(t, unix.Access(dir+"/f", 0))
}

func TestAMountKeepsTheRestrictionsOfItsStorage(t *testing.T) {
	dir := storage(t, "tmpfs")
	place{tb: t, dir: dir}.prints("cp /bin/true .; mount -o remount,ro,noexec .", "")
	shown(t, newMounter(t), dir, ".", alpha).prints("exec 2>/dev/null; ./true || echo noexec; touch f || echo ro", "noexec ro")
}

// An agent that runs in a container may have a bucket in its image, where a first write moves a file to another layer.
func TestAFolderOnOverlayfs(t *testing.T) {
	layers := place{tb: t, dir: t.TempDir()}
	layers.prints("mkdir -p lower/b/d upper work merged; echo old >lower/b/d/f", "")
	layers.prints("mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay merged", "")
	t.Cleanup(func() { must(t, unix.Unmount(layers.dir+"/merged", unix.MNT_DETACH)) })
	shown(t, newMounter(t), layers.dir+"/merged/b", ".", alpha).prints("cd d; echo new >>f; cat f; ls ..", "old new d")
}

func TestAPartIsReachedThroughNoLink(t *testing.T) {
	dir := t.TempDir()
	place{tb: t, dir: dir}.prints("mkdir -p d/sub; ln -s d link", "")
	for _, part := range []string{"link", "link/sub"} {
		if _, err := newMounter(t).Mount("test", Folder{Path: dir, Part: part}, alpha); !errors.Is(err, unix.ENOTDIR) {
			t.Errorf("mounting %s gave %v", part, err)
		}
	}
}

func TestTasksLeaveTheBlocksThatAreReservedForRoot(t *testing.T) {
	outer := place{tb: t, dir: t.TempDir()}
	outer.prints("truncate -s 16M image; mkfs.ext4 -q -m 25 image; mkdir disk; mount -o loop image disk", "")
	node := place{tb: t, dir: outer.dir + "/disk"}
	t.Cleanup(func() { must(t, unix.Unmount(node.dir, unix.MNT_DETACH)) })
	m := newMounter(t)
	for _, user := range []User{alpha, {}} {
		task := shown(t, m, node.dir, ".", user)
		task.prints(`exec 2>/dev/null; : >g; dd if=/dev/zero of=f bs=4k || echo full; fallocate -l 1M g || echo full
			for i in $(seq 100); do mkdir d$i || { echo full; break; }; done; mv g h`, "full full full")
		node.prints("dd if=/dev/zero of=roots bs=1M count=3 status=none; rm -rf roots f h d*; sync -f .", "")
	}
}
