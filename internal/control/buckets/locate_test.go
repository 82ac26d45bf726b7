package buckets

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func TestNamesWorkOrAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	longest := strings.Repeat(strings.Repeat("n", maxPartBytes)+"/", 3) + strings.Repeat("n", maxPartBytes-1) + "/n"
	for _, name := range []string{"a b", "ü/✓", "...", ".hidden", `a\b`, "-rf", "%2e%2e/x", "a\tb", "#?*[", longest} {
		f.put(name, name)
		f.holds(name, name)
		f.remove(name)
	}
	for _, name := range []string{
		"", ".", "..", "/", "/a", "a//b", "a//", "../a", "a/../b", "a/./b", "a/..", "a\x00", "a\n", "a\r", "\xff",
		longest + "n", strings.Repeat("n", maxPartBytes+1), stagingName, "a/" + stagingName + "/b",
	} {
		f.refused("writing "+name, f.tryPut(name, ""), Invalid)
		f.refused("reading "+name, f.tryStat(name), NoObject)
	}
	f.hasTree()

	f.put("file", "")
	f.put("folder/file", "")
	f.put("placeholder/", "")
	for _, name := range []string{"file/", "file/a", "file/a/b", "folder", "placeholder"} {
		f.refused("writing "+name, f.tryPut(name, ""), Conflict)
		f.refused("reading "+name, f.tryStat(name), NoObject)
	}
	f.refused("a placeholder with data", f.tryPut("other/", "x"), Invalid)
}

func TestSymlinksWorkOnlyWithinTheView(t *testing.T) {
	t.Parallel()
	whole := newFixture(t)
	outside := t.TempDir()
	whole.must(os.WriteFile(outside+"/f", []byte("secret"), 0o644))
	whole.plant("theirs/f", "secret")
	whole.plant("ours-too/f", "secret")
	whole.plant("ours/"+stagingName+"/f", "secret")
	whole.put("ours/in/f", "open")
	whole.put("shared/f", "open")
	f := whole.viewOf("data", "ours", "shared")

	for _, target := range []string{"in", "../shared", "../ours/./in/", f.at("shared"), "/mnt/disks/data/shared"} {
		f.must(errors.Join(os.Symlink(target, f.at("ours/folder")), os.Symlink(target+"/f", f.at("ours/file"))))
		f.holds("ours/folder/f", "open")
		f.holds("ours/file", "open")
		f.put("ours/folder/new", "")
		f.remove("ours/folder/new")
		f.remove("ours/file")
		f.must(os.Remove(f.at("ours/folder")))
	}
	for _, target := range []string{"../theirs", "../ours-too", "..", f.at("theirs"), outside, "../../" + filepath.Base(outside), stagingName, "/mnt/disks/other/ours/in"} {
		f.must(errors.Join(os.Symlink(target, f.at("ours/folder")), os.Symlink(target+"/f", f.at("ours/file"))))
		for _, name := range []string{"ours/folder/f", "ours/folder/", "ours/file"} {
			f.refused("reading through "+target, f.tryStat(name), NoObject)
			f.refused("deleting through "+target, f.Delete(t.Context(), name, Conditions{}), NoObject)
		}
		f.refused("writing through "+target, f.tryPut("ours/folder/f", "x"), Forbidden)
		f.refused("making a folder through "+target, f.tryPut("ours/folder/", ""), Forbidden)
		f.put("ours/file", "replaces the link")
		f.must(errors.Join(os.Remove(f.at("ours/folder")), os.Remove(f.at("ours/file"))))
	}
	whole.holds("theirs/f", "secret")
	f.refused("another folder", f.tryStat("theirs/f"), Forbidden)
	f.refused("another folder", f.tryPut("ours-too/f", ""), Forbidden)
	f.must(os.Symlink("loop", f.at("ours/loop")))
	f.refused("a loop", f.tryStat("ours/loop"), NoObject)
}

func TestSwappingAFolderForALinkLeadsNowhereElse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	outside := *f
	outside.dir = t.TempDir()
	outside.plant("f", "secret")
	f.plant("d/f", "open")
	f.must(os.Symlink(outside.dir, f.at("link")))
	var isDone atomic.Bool
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for !isDone.Load() {
			_ = unix.Renameat2(unix.AT_FDCWD, f.at("d"), unix.AT_FDCWD, f.at("link"), unix.RENAME_EXCHANGE)
		}
	})
	for range 40 {
		if _, content, _ := f.download("d/f"); content == "secret" {
			t.Error("a file outside the bucket was read")
		}
		_ = f.tryPut("d/new", "")
		_ = f.Delete(t.Context(), "d/f", Conditions{})
		_ = f.tryPut("d/f", "open")
	}
	isDone.Store(true)
	swapper.Wait()
	outside.hasTree("f")
	if content, _ := os.ReadFile(outside.at("f")); string(content) != "secret" {
		t.Errorf("the file outside the bucket now holds %q", content)
	}
}

func TestAFIFOIsNoObject(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.must(errors.Join(unix.Mkfifo(f.at("fifo"), 0o644), os.Symlink("fifo", f.at("link"))))
	for _, name := range []string{"fifo", "link", "fifo/", "fifo/a"} {
		_, _, err := f.download(name)
		f.refused("reading "+name, err, NoObject)
	}
	f.refused("writing", f.tryPut("fifo", ""), Conflict)
}

func TestCandorsOwnFoldersAreNeverServed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(c *Config) {
		data := c.Folders["data"] + "/candor"
		if err := os.MkdirAll(data+"/postgres", 0o700); err != nil {
			t.Fatal(err)
		}
		c.Private = []string{data, c.Folders["data"] + "/key"}
		c.StorageDir = c.Folders["data"] + "/storage"
		c.Folders["inner"] = data + "/postgres"
	})
	f.plant("candor/postgres/f", "secret")
	f.plant("key", "secret")
	f = f.viewOf("data", "")
	f.viewOf("candor-p", "").put("f", "secret")
	f.must(os.Symlink("candor/postgres", f.at("link")))
	for _, name := range []string{"candor/postgres/f", "link/f", "key", "storage/candor-p/f"} {
		f.refused("reading "+name, f.tryStat(name), NoObject)
		f.refused("writing "+name, f.tryPut(name, ""), Forbidden)
	}
	f.refused("a bucket within the data folder", f.viewOf("inner", "").tryStat("f"), NoObject)
}

func TestTheLongestMappingWins(t *testing.T) {
	t.Parallel()
	inner := t.TempDir()
	f := newFixture(t, func(c *Config) {
		c.Folders["data/a/b"] = inner
		c.Folders["part/only"] = inner
	})
	f.put("a/b/f", "inner")
	f.put("a/bb", "outer")
	f.hasTree("a/", "a/bb")
	part := f.viewOf("part", "")
	part.holds("only/f", "inner")
	f.refused("a name that no mapping covers", part.tryPut("other", ""), Forbidden)
	f.refused("the name of a mapping", f.tryPut("a/b", ""), Conflict)
	_, err := f.Move(t.Context(), Source{Name: "a/b/f"}, "f", Conditions{})
	f.must(err)
	f.holds("f", "inner")
	if entries, err := os.ReadDir(inner); err != nil || len(entries) > 0 {
		t.Errorf("the inner folder holds %v, %v", entries, err)
	}
	_, err = f.service.Bucket("unknown", wholeBucket)
	f.refused("an unknown bucket", err, NoBucket)
}

func TestAnUploadDoesNotKeepItsFoldersOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.plant("a/b/c", "x")
	folder, err := filepath.EvalSymlinks(f.at("a"))
	f.must(err)
	meanwhile := pause(func() {
		descriptors, err := filepath.Glob("/proc/self/fd/*")
		f.must(err)
		for _, descriptor := range descriptors {
			if target, _ := os.Readlink(descriptor); target == folder {
				t.Errorf("%s is open during the transfer", target)
			}
		}
	})
	_, err = f.Write(t.Context(), Target{Name: "a/b/c"}, UnknownSize, meanwhile)
	f.must(err)
}
