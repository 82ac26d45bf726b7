package buckets

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAKeySetAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	randomKey := func() string { return fmt.Sprintf("%0*d", 1+random.IntN(3)*40, random.IntN(500)) }
	var set keySet
	model := map[string]bool{}
	for range 300 {
		changes := map[string]bool{}
		share := random.Float64()
		for range random.IntN(1 << random.IntN(11)) {
			changes[randomKey()] = random.Float64() < share
		}
		var added, removed []string
		for _, key := range slices.Sorted(maps.Keys(changes)) {
			if changes[key] {
				added = append(added, key, key)
				model[key] = true
			} else {
				removed = append(removed, key)
				delete(model, key)
			}
		}
		set = set.with(added, removed)
		start := randomKey()
		all := slices.Sorted(maps.Keys(model))
		if got, want := slices.Collect(set.from(start)), all[countBefore(all, start):]; !slices.Equal(got, want) {
			t.Fatalf("from %s, the set has %d keys, want %d", start, len(got), len(want))
		}
		if size := len(strings.Join(all, "")) + len(all); set.bytes != size {
			t.Fatalf("the set counts %d bytes, want %d", set.bytes, size)
		}
	}
}

func (f *fixture) limitIndex(limits indexLimits) {
	f.service.index.limits = limits
	f.t.Cleanup(f.service.index.close)
}

// withLongNames makes a folder whose own file is large, with few inodes.
func withLongNames(f *fixture, dir string, count int) (names []string) {
	f.plantAll(dir + "/first")
	for i := range count {
		name := fmt.Sprintf("%s/%0200d", dir, i)
		f.must(os.Link(f.dir+"/"+dir+"/first", f.dir+"/"+name))
		names = append(names, name)
	}
	return append(names, dir+"/first")
}

func (f *fixture) indexed(dir string) *indexedFolder {
	var stat unix.Stat_t
	f.must(unix.Stat(f.dir+"/"+dir, &stat))
	return f.service.index.find(idOf(&stat))
}

func TestAFolderThatIsTooLargeToHoldIsListedInParts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.limitIndex(indexLimits{small: 4, folders: 4, folderBytes: 2 * blockBytes, totalBytes: 3 * blockBytes})
	want := slices.Concat(withLongNames(f, "a", 150), withLongNames(f, "b", 150))
	for _, size := range []int{7, MaxPage} {
		if got, _ := f.listAll(Query{MaxResults: size}, maxPageWork); !slices.Equal(got, want) {
			t.Errorf("pages of %d list %d objects, want %d", size, len(got), len(want))
		}
	}
	if held := f.service.index.size(); held > 3*blockBytes {
		t.Errorf("the index holds %d bytes", held)
	}
}

func (x *index) size() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.bytes()
}

func TestALocalFolderIsReadOnceHoweverItChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.limitIndex(indexLimits{small: 1, folders: 4, folderBytes: 1 << 20, totalBytes: 1 << 20})
	f.plantAll("a", "b", "c/d")
	f.lists(Query{}, "a b c/d |")
	first := f.indexed("")
	if f.service.index.watcher == nil {
		t.Skip("the temporary folder cannot be watched")
	}
	f.plantAll("new")
	f.must(os.Remove(f.dir + "/b"))
	f.must(unix.Renameat2(unix.AT_FDCWD, f.dir+"/a", unix.AT_FDCWD, f.dir+"/c", unix.RENAME_EXCHANGE))
	f.lists(Query{}, "a/d c new |")
	if f.indexed("") != first {
		t.Error("the folder was read again")
	}

	// The lock keeps the events from being read, until the kernel has dropped some.
	queueSize := 0
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	_, _ = fmt.Sscan(string(text), &queueSize)
	func() {
		f.service.index.mu.Lock()
		defer f.service.index.mu.Unlock()
		for range min(queueSize, 1<<14)/4 + 1 {
			f.must(os.Rename(f.dir+"/new", f.dir+"/old"))
			f.must(os.Rename(f.dir+"/old", f.dir+"/new"))
		}
		f.plantAll("unheard")
	}()
	f.lists(Query{}, "a/d c new unheard |")
}

func TestANetworkFolderIsTrustedOnlyWhileItsTimesProveItUnchanged(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.limitIndex(indexLimits{small: 1, folders: 4, folderBytes: 1 << 20, totalBytes: 1 << 20})
	f.service.index.ignoresEvents = true
	f.plantAll("a", "b", "c")
	page, err := f.List(t.Context(), Query{MaxResults: 1})
	f.must(err)
	isReadAgain := func(settled bool, q Query, want string) bool {
		before := f.indexed("")
		before.settled = settled
		f.lists(q, want)
		return f.indexed("") != before
	}
	if isReadAgain(false, Query{PageToken: page.NextPageToken}, "b c |") {
		t.Error("a later page has read the folder again")
	}
	if !isReadAgain(false, Query{}, "a b c |") {
		t.Error("a folder that had just changed was trusted")
	}
	if isReadAgain(true, Query{}, "a b c |") {
		t.Error("an unchanged folder was read again")
	}
	f.plantAll("d")
	f.must(os.Chtimes(f.dir, time.Time{}, time.Unix(1, 0))) // The clock may not have moved.
	if !isReadAgain(true, Query{}, "a b c d |") {
		t.Error("a changed folder was trusted")
	}
}

func TestLargeFoldersAreReadAhead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.limitIndex(indexLimits{small: 100, folders: 4, folderBytes: 1 << 20, totalBytes: 1 << 20})
	withLongNames(f, "runs/1/large", 1000)
	if info, err := os.Stat(f.dir + "/runs/1/large"); err != nil || info.Size() <= largeFolderBytes {
		t.Skip("the size of a temporary folder does not count the bytes of its names")
	}
	f.readAhead(t.Context())
	if f.indexed("runs/1/large") == nil || f.indexed("runs") != nil {
		t.Error("the index should have the large folder, and no other")
	}
}
