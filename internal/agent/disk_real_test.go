//go:build real

package agent

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

// diskWith mounts a file system with the given options of tmpfs.
func diskWith(t *testing.T, options string) string {
	dir := sharedDirIn(t, "/var/tmp", "")
	check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, options))
	return dir
}

// onWorkDisk starts a node whose data folder is on a file system of its own.
func onWorkDisk(t *testing.T, options string) (s *server, disk string) {
	disk = diskWith(t, options)
	s, _ = connect(t, func(_ *server, n *node) { n.config.DataDir = filepath.Join(disk, "data") })
	return s, disk
}

func TestTheTaskThatFillsTheWorkDiskGoesAndItsNeighbourStays(t *testing.T) {
	t.Parallel()
	const fill, stay = "cat /dev/zero 2>/dev/null", "; sleep 600"
	for name, c := range map[string]struct{ spec, says string }{
		"its folder":     {script(fill + " >big" + stay), "MiB of it"},
		"its job's /tmp": {script(fill + " >/tmp/big" + stay), "MiB in its job's /tmp"},
		"a scratch disk": {"volumes: [{deviceName: d, mountPath: /mnt/d}]\n" + script(fill+" >/mnt/d/big"+stay), "MiB of it"},
		"a deleted file": {script("exec 3>big; rm big; " + fill + " >&3" + stay), "MiB of it"},
		"empty files":    {script("seq 5000 | xargs touch 2>/dev/null" + stay), "files of it"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, disk := onWorkDisk(t, "size=40m,nr_inodes=2000")
			neighbour := s.assign(script("head -c 5000000 /dev/zero >own; echo up; sleep 600"), inSandbox(70001))
			neighbour.awaitOutput("up")

			hog := s.assign(c.spec, inSandbox(70000), elementOf(jobNumbers.Add(1), 0))
			contains(t, hog.ends("DISK_FULL", 137).Detail, disk, c.says)
			eventually(t, "room", func() bool {
				var stat syscall.Statfs_t
				check(t, syscall.Statfs(disk, &stat))
				return stat.Bavail > stat.Blocks/2 && stat.Ffree > stat.Files/2
			})
			neighbour.stop(model.StopCancelled)
			neighbour.ends("CANCELLED", 0)
		})
	}
}

func TestTheTaskThatFillsTheWorkDiskOutsideItsFoldersGoesAndALargerNeighbourStays(t *testing.T) {
	t.Parallel()
	// The disk is low with less than 4 MiB. The task takes all but 3.5 MiB at once, and the rest slowly.
	const fill = `exec 3>big; head -c $(($(stat -f -c '%a * %S' .) - 3500000)) /dev/zero >&3; ` +
		`while head -c 50000 /dev/zero >&3; do sleep 0.05; done; sleep 600`
	for name, spec := range map[string]func(dir string) string{
		"a bucket": func(string) string {
			return "volumes: [{gcs: {remotePath: b}, mountPath: /mnt/b}]\n" + script("cd /mnt/b; "+fill)
		},
		"a folder of the node": func(dir string) string { return script("cd " + dir + "; " + fill) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk := diskWith(t, "size=40m")
			s, _ := connect(t, withBucket(sharedDirIn(t, disk, "")), func(_ *server, n *node) { n.config.DataDir = filepath.Join(disk, "data") })
			neighbour := s.assign(script("head -c 24000000 /dev/zero >own; echo up; sleep 600"), inSandbox(70001))
			neighbour.awaitOutput("up")

			hog := s.assign(spec(sharedDirIn(t, disk, "")), inSandbox(70000))
			contains(t, hog.ends("DISK_FULL", 137).Detail, "outside its own folders")
			neighbour.stop(model.StopCancelled)
			neighbour.ends("CANCELLED", 0)
		})
	}
}

func TestAFailureIsPutDownToADiskOnlyWithEvidence(t *testing.T) {
	t.Parallel()
	bucket := diskWith(t, "size=4m")
	s, _ := connect(t, withDocker, func(_ *server, n *node) { n.config.Buckets = map[string]string{"b": bucket} })
	const volume = "volumes: [{gcs: {remotePath: b}, mountPath: /mnt/b}]\n"

	tidy := s.assign(volume + script("cat /dev/zero >/mnt/b/big; rm /mnt/b/big; exit 3"))
	contains(t, tidy.ends("DISK_FULL", 3).Detail, "No space left on device", "the volume at /mnt/b")

	equal(t, errors.Is(os.WriteFile(bucket+"/big", make([]byte, 5<<20), 0o644), syscall.ENOSPC), true)
	const silent = "head -c 100000 /dev/zero >/mnt/b/more 2>/dev/null"
	contains(t, s.assign(volume+script(silent)).ends("DISK_FULL", 1).Detail, "the volume at /mnt/b is full")
	contains(t, s.assign(volume+runnables(shell(silent))).ends("DISK_FULL", 1).Detail, "the volume at /mnt/b is full")

	s.assign(volume+script("cat /dev/zero >/mnt/b/more; true")).ends("", 0)
	s.assign(script("echo 'passed: handles No space left on device'; exit 3")).ends("EXIT_CODE", 3)
	unwatched := diskWith(t, "size=1m")
	lacks(t, s.assign(script("cat /dev/zero >"+unwatched+"/big")).ends("DISK_FULL", 1).Detail, "/dev/shm", "/tmp")
	s.assign("volumes: [{gcs: {remotePath: b}, mountPath: /mnt/b, mountOptions: [ro]}]\n"+script("exit 3")).ends("EXIT_CODE", 3)
}
