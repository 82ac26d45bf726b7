package buckets

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestHugeFilesDoNotKeepAnotherFromBeingHashed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var asking sync.WaitGroup
	defer asking.Wait()
	for i := range maxHashers {
		name := fmt.Sprint("huge", i)
		f.plant(name, "")
		f.must(os.Truncate(f.at(name), 1<<40))
		defer func() { f.must(os.Remove(f.at(name))) }() // That ends its hashing.
		asking.Go(func() { _, _ = f.Stat(context.Background(), name, Conditions{}) })
	}
	for f.service.hashers.TryAcquire(1) {
		f.service.hashers.Release(1)
		runtime.Gosched()
	}
	content := strings.Repeat("x", smallFile+1)
	f.plant("large", content)
	f.holds("large", content)
}
