//go:build real

package agent

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/candor-batch/candor/internal/model"
)

const bucketVolume = "volumes: [{gcs: {remotePath: b}, mountPath: /mnt/b}]\n"

// withBucket maps the bucket b to a folder.
func withBucket(dir string) func(*server, *node) {
	return func(_ *server, n *node) { n.config.Buckets = map[string]string{"b": dir} }
}

// withContainerRoot gives a non-admin's project allow.containerRoot.
func withContainerRoot(task *assignment) { task.Confinement.ContainerRoot = true }

// onNode runs a script in a folder of the node, and returns the words of its output.
func onNode(t *testing.T, dir, text string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", text)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", text, err, output)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

func TestAllWhoAreAllowedABucketCanUseAllOfIt(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	onNode(t, bucket, "chmod 750 .; umask 077; echo operator >f")
	s, _ := connect(t, withDocker, withBucket(bucket))
	const add = "cd /mnt/b; echo $(id -u) | tee -a f >>d/g"
	s.assign(bucketVolume+script("mkdir /mnt/b/d; "+add), inSandbox(70001)).prints("")
	s.assign(bucketVolume + script(add)).prints("")
	s.assign(bucketVolume+script(add), func(task *assignment) { task.RunAsNonRoot = true }).prints("")
	s.assign(bucketVolume+runnables(shell(add)), inSandbox(70002)).prints("")
	s.assign(bucketVolume+runnables(shell(add, "options: --user 7")), inSandbox(70003), withContainerRoot).prints("")
	s.assign(bucketVolume + runnables(shell(add, "options: --user 8"))).prints("")
	const all = "70001 0 65534 70002 7 8"
	equal(t, onNode(t, bucket, "cat f d/g; stat -c '%u %a' f d d/g"), "operator "+all+" "+all+" 0 600 0 750 0 640")

	const readOnly = "volumes: [{gcs: {remotePath: b}, mountPath: /mnt/b, mountOptions: [ro]}]\n"
	const try = "head -1 /mnt/b/f; touch /mnt/b/f || echo refused"
	s.assign(readOnly+runnables("script: {text: '"+try+"'}", shell(try)), inSandbox(70002)).prints("operator\nrefused\noperator\nrefused\n")
}

func TestALinkDoesNotLeadANonAdminToAnotherPartOfABucket(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	onNode(t, bucket, `mkdir -p own/v1 other; echo v1 >own/v1/f; ln -s v1 own/relative; ln -s "$PWD/own/v1" own/absolute; ln -s ../other own/out`)
	s, _ := connect(t, withBucket(bucket))
	read := func(remotePath string) *attempt {
		return s.assign("volumes: [{gcs: {remotePath: "+remotePath+"}, mountPath: /mnt/b}]\n"+script("cat /mnt/b/f"), inSandbox(70001))
	}
	read("b/own/relative").prints("v1\n")
	read("b/own/absolute").prints("v1\n")
	contains(t, read("b/own/out/new").ends("LAUNCH_FAILED", model.ExitOther).Detail, "own/out is a symlink that leads out")
	equal(t, onNode(t, bucket, "ls other"), "")
}

func TestLinksLeadWhereverATaskMayGo(t *testing.T) {
	t.Parallel()
	outer := t.TempDir()
	onNode(t, outer, `mkdir -p real/v2 real/proj/in; ln -s real alias; cd real; echo v2 >v2/f; echo in >proj/in/f
		ln -s ../v2 proj/ref; ln -s "$PWD/v2" proj/out; ln -s "$PWD/proj/in" proj/latest; ln -s `+outer+`/alias/v2 named`)
	s, _ := connect(t, withBucket(outer+"/alias"))
	run := func(remotePath, text string, options ...func(*assignment)) *attempt {
		return s.assign("volumes: [{gcs: {remotePath: "+remotePath+"}, mountPath: /mnt/b}]\n"+script("cd /mnt/b; "+text), options...)
	}
	allow := func(buckets ...string) func(*assignment) {
		return func(task *assignment) { task.Confinement.Buckets = buckets }
	}
	run("b", "cat proj/out/f named/f", inSandbox(70001), allow("b")).prints("v2\nv2\n")
	run("b/proj", "cat latest/f; readlink out", inSandbox(70001), allow("b/proj")).prints("in\n" + outer + "/real/v2\n")
	run("b/proj/ref", "cat f", inSandbox(70001), allow("b")).prints("v2\n")
	run("b/proj/out", "cat f", inSandbox(70001), allow("b/proj", "b/v2")).prints("v2\n")
	run("b/proj/ref", "cat f", func(task *assignment) { task.RunAsNonRoot = true }).prints("v2\n")
	refused := run("b/proj/ref", "cat f", inSandbox(70001), allow("b/proj"))
	contains(t, refused.ends("LAUNCH_FAILED", model.ExitOther).Detail, "leads out of the project's allow.buckets")
}

func TestANestedVolumeLeavesNoFolderInABucket(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	onNode(t, bucket, "mkdir in out")
	s, _ := connect(t, withBucket(bucket))
	const nested = "volumes: [{gcs: {remotePath: b/in}, mountPath: /mnt/b, mountOptions: [ro]}, {gcs: {remotePath: b/out}, mountPath: /mnt/b/x/y}]\n"
	for range 2 {
		s.assign(nested+script("echo >>/mnt/b/x/y/f"), inSandbox(70001)).prints("")
		eventually(t, "the mount point to go", func() bool { return onNode(t, bucket, "ls in") == "" })
	}
	equal(t, onNode(t, bucket, "wc -l <out/f"), "2")
}

func TestAConfinedContainerDoesNotGetTheDataFolder(t *testing.T) {
	t.Parallel()
	outer := openDir(t)
	onNode(t, outer, "mkdir -m 755 data data/node data/postgres other; touch data/node.log") // This is the layout of a server.
	s, _ := connect(t, withDocker, withBucket(outer), func(_ *server, n *node) { n.config.DataDir = outer + "/data/node" })
	list := func(source string) string {
		return runnables(shell("cd /s; ls -d *; ls -A data; true", "volumes: ['"+source+"']"))
	}
	s.assign(list(outer+":/s"), inSandbox(70001, outer)).prints("data\nother\n")
	s.assign(runnables(shell("touch /s/f", "volumes: ['"+outer+"/other:/s']")), inSandbox(70001, outer), withContainerRoot).prints("")
	for _, refused := range []*attempt{
		s.assign(list(outer+"/data:/s"), inSandbox(70001, outer)),
		s.assign(list(outer+"/data/postgres:/s"), inSandbox(70001, outer), withContainerRoot),
		s.assign(list(outer+":/s"), inSandbox(70001, outer), withContainerRoot),
		s.assign(list(outer+":/s:ro"), inSandbox(70001, outer), withContainerRoot),
		s.assign(bucketVolume+list("/mnt/b:/s"), inSandbox(70001), withContainerRoot),
	} {
		contains(t, refused.ends("LAUNCH_FAILED", model.ExitOther).Detail, "Candor's own files")
	}
}

func TestABucketThatHoldsTheDataFolderDoesNotOpenIt(t *testing.T) {
	t.Parallel()
	bucket := openDir(t)
	check(t, os.Mkdir(bucket+"/data", 0o700))
	s, _ := connect(t, withBucket(bucket), func(_ *server, n *node) { n.config.DataDir = bucket + "/data" })
	contains(t, strings.Join(s.info().Warnings, "\n"), "holds Candor's own files")
	s.assign(bucketVolume+script("ls /mnt/b/data || echo closed"), inSandbox(70001)).prints("closed\n")
}

func TestARootContainerLeavesNoSetuidProgramOrDeviceOnTheNode(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	allowed := t.TempDir()
	onNode(t, allowed, "mkdir folder; echo >file")
	s, _ := connect(t, withDocker, withBucket(bucket))
	spec := bucketVolume + runnables(shell(
		`id -u; grep NoNewPrivs /proc/self/status; mknod /null c 1 3 || echo no-device
		for f in /mnt/b/sh /folder/sh /file; do cat /bin/sh >$f; chmod 6755 $f; done`,
		"volumes: ['/mnt/b:/mnt/b', '"+allowed+"/folder:/folder', '"+allowed+"/file:/file']"))
	s.assign(spec, inSandbox(70001, allowed), withContainerRoot).prints("0\nNoNewPrivs:\t1\nno-device\n")
	equal(t, onNode(t, allowed, "find . "+bucket+" -perm /6000; find file folder "+bucket+" -size +100k | wc -l"), "3")

	for _, options := range []string{"--privileged", "--pid host", "--cap-add MKNOD", "--group-add 6"} {
		a := s.assign(runnables(shell("true", "options: "+options)), inSandbox(70001), withContainerRoot)
		contains(t, a.ends("LAUNCH_FAILED", model.ExitOther).Detail, "NOT_PERMITTED")
	}
	a := s.assign(runnables(shell("true", "options: --user 0")), inSandbox(70001))
	contains(t, a.ends("LAUNCH_FAILED", model.ExitOther).Detail, "NOT_PERMITTED")
}

func TestAKilledSupervisorLeavesNoMountOfABucket(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	s, n := connect(t, withBucket(bucket))
	countMounts := func() int {
		mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(n.config.DataDir))
		check(t, err)
		return len(slices.DeleteFunc(mounts, func(m *mountinfo.Info) bool { return m.FSType != "fuse.candor" }))
	}
	a := s.assign(bucketVolume+script("exec 3>/mnt/b/f; echo kept >&3; echo up; sleep 600"), inSandbox(70001))
	a.awaitOutput("up")
	equal(t, countMounts(), 1)

	check(t, syscall.Kill(n.supervisor(), syscall.SIGKILL))
	a.ends("NODE_LOST", model.ExitNodeLost)
	eventually(t, "the bucket's mount to go", func() bool { return countMounts() == 0 })
	s.assign(bucketVolume+script("cat /mnt/b/f"), inSandbox(70001)).prints("kept\n")
}
