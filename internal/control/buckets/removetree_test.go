package buckets

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// removeTree returns how many calls the removal took.
func (f *fixture) removeTree(name string) int {
	f.t.Helper()
	for calls := 1; ; calls++ {
		isGone, err := f.RemoveTree(f.t.Context(), name)
		f.must(err)
		if isGone {
			return calls
		}
	}
}

func TestATreeIsRemovedInStepsWithItsRowsAndNothingElse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.put("out/job/task/large", strings.Repeat("x", 2*cheapToHash))
	for i := range removalsAtOnce {
		f.plant(fmt.Sprint("out/job/many/", i), "")
	}
	f.put("out/job2/kept", "a")
	f.must(os.Symlink("../job2", f.at("out/job/link")))
	f.must(os.Symlink("job2", f.at("out/alias")))
	rows := func() int {
		found, err := f.config.Store.ObjectFiles(t.Context(), "data", []string{"out/job/task/large"})
		f.must(err)
		return len(found)
	}
	if rows() != 1 {
		t.Fatal("the large file has no row")
	}

	if calls := f.removeTree("out/job/"); calls < 2 {
		t.Errorf("one call removed more than %d files", removalsAtOnce)
	}
	for _, name := range []string{"out/job/", "out/alias/", "never/there/", "out/job2/kept/below/"} {
		f.removeTree(name)
	}
	f.hasTree("out/", "out/job2/", "out/job2/kept")
	if rows() != 0 {
		t.Error("the large file's row is left")
	}
	f.removeTree("out/job2/")
	f.hasTree()
}
