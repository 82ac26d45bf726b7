//go:build real

package buckets

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const otherUser = 4321

func (f *fixture) mountDisk(name string) {
	f.t.Helper()
	f.must(os.Mkdir(f.at(name), 0o755))
	f.must(unix.Mount("tmpfs", f.at(name), "tmpfs", 0, "size=32m,mode=755"))
	f.t.Cleanup(func() { f.must(unix.Unmount(f.at(name), unix.MNT_DETACH)) })
}

func (f *fixture) hasOwner(want uint32, names ...string) {
	f.t.Helper()
	for _, name := range names {
		var stat unix.Stat_t
		f.must(unix.Stat(f.at(name), &stat))
		if stat.Uid != want || stat.Gid != want {
			f.t.Errorf("%s belongs to %d:%d, want %d", name, stat.Uid, stat.Gid, want)
		}
	}
}

func TestADiskWithinABucketKeepsItsReserve(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.Reserve = 20 << 20 })
	f.mountDisk("disk")
	endless := readerFunc(func(p []byte) (int, error) { return len(p), nil })
	_, err := f.Write(t.Context(), Target{Name: "disk/f"}, 13<<20, endless)
	f.refused("a known size", err, DiskFull)
	_, err = f.Write(t.Context(), Target{Name: "disk/f"}, UnknownSize, endless)
	f.refused("an unknown size", err, DiskFull)
	f.refused("a resumable upload", f.trySend(f.start("disk/f", UnknownSize), Chunk{Length: UnknownSize, Total: UnknownSize, Data: endless}), DiskFull)
	f.hasTree("disk/")

	f.send(f.start("disk/d/f", UnknownSize), Chunk{Length: UnknownSize, Total: UnknownSize, Last: true, Data: io.LimitReader(endless, 11<<20)})
	f.put("disk/d/f", "small")
	_, err = f.Move(t.Context(), Source{Name: "disk/d/f"}, "moved", Conditions{})
	f.must(err)
	f.holds("moved", "small")
	f.plant("disk/"+stagingName+"/"+tempPrefix+"crashed", "")
	f.must(f.service.sweepStaging(t.Context(), time.Now().Add(2*tempLifetime)))
	f.hasTree("disk/", "moved")
}

func TestRootsFilesBelongToTheOwnerOfTheirFolder(t *testing.T) {
	withBothStagings(t, func(_ *testing.T, f *fixture) {
		f.plant("replaced", "")
		f.must(errors.Join(os.Chown(f.dir, otherUser, otherUser), os.Chown(f.at("replaced"), otherUser+1, otherUser+1)))
		f.put("a/b/f", "")
		f.put("placeholder/", "")
		f.put("replaced", "new")
		f.send(f.start("resumed", 1), chunkOf(0, "x", 1))
		f.hasOwner(otherUser, "a", "a/b", "a/b/f", "placeholder", "resumed")
		f.hasOwner(otherUser+1, "replaced")
	})
}

// Root is squashed here by taking its rights to files from one thread. As on NFS, it can still act as any user.
func TestARootThatIsSquashedActsAsTheOwner(t *testing.T) {
	f := newFixture(t)
	f.service.namesAllFiles = true
	f.must(errors.Join(os.Chown(f.dir, otherUser, otherUser), os.Chmod(f.dir, 0o700), os.Chmod(filepath.Dir(f.dir), 0o755)))
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine.
		header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
		const kept = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
		sets := [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
		err := unix.Capset(&header, &sets[0])
		err = errors.Join(err, f.tryPut("a/f", "first"), f.tryPut("a/f", "second"), f.tryPut("b/f", ""), f.Delete(t.Context(), "b/f", Conditions{}))
		id, startErr := f.StartUpload(t.Context(), Target{Name: "resumed"}, 1, "owner")
		_, _, readErr := f.download("a/f")
		done <- errors.Join(err, startErr, readErr, f.trySend(id, chunkOf(0, "x", 1)))
	}()
	f.must(<-done)
	f.hasTree("a/", "a/f", "resumed")
	f.hasOwner(otherUser, "a", "a/f", "resumed")
}
