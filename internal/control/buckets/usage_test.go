package buckets

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
)

func TestAQuotaCountsPlainFilesAndTheirRemoval(t *testing.T) {
	t.Parallel()
	quota := func(context.Context, string) (int64, error) { return 100, nil }
	f := newFixture(t, func(c *Config) { c.Quota = quota }).viewOf("candor-lab", "")
	upload := func(name string, size int) error {
		_, err := f.Write(t.Context(), Target{Name: name}, int64(size), strings.NewReader(strings.Repeat("x", size)))
		return err
	}
	isRefused := func(size int) {
		t.Helper()
		if err := upload("more", size); !errors.Is(err, OverQuota) {
			t.Fatalf("an upload of %d bytes gives %v", size, err)
		}
	}
	f.plantAll("task/output", "unread/")
	f.must(os.Truncate(f.dir+"/task/output", 60))
	f.must(os.Symlink("task/output", f.dir+"/link"))
	f.must(upload("first", 40))
	isRefused(1)
	f.must(f.Delete(t.Context(), "first", Conditions{}))
	f.must(upload("second", 40))
	f.must(os.Remove(f.dir + "/task/output"))
	f.must(upload("third", 60))
	isRefused(1)
}

func TestWhenABucketIsCountedAgain(t *testing.T) {
	const large = quickEntries + 1
	for name, c := range map[string]struct {
		entries       int
		age           time.Duration // of a count that took a second
		room          int64
		begins, waits bool
	}{
		"a fresh count is used":                   {entries: 1, age: 10 * time.Second, room: 50},
		"a small bucket is counted first":         {entries: 1, age: 30 * time.Second, room: 50, begins: true, waits: true},
		"a large one is counted meanwhile":        {entries: large, age: 30 * time.Second, room: 50, begins: true},
		"unless its count is very old":            {entries: large, age: time.Hour, room: 50, begins: true, waits: true},
		"a refusal is made sure of":               {entries: 1, room: 49, begins: true, waits: true},
		"also in a large bucket":                  {entries: large, age: 2 * time.Second, room: 49, begins: true, waits: true},
		"but that is not counted without a pause": {entries: large, room: 49},
	} {
		now := time.Now()
		last := &count{began: now.Add(-c.age - time.Second), ended: now.Add(-c.age), entries: c.entries}
		m := &meter{bytes: 50, last: last}
		_, awaited := m.read(now, c.room)
		m.mu.Lock()
		begins := m.underWay != nil || m.last != last
		m.mu.Unlock()
		if waits := awaited != nil; begins != c.begins || waits != c.waits {
			t.Errorf("%s: a count begins: %v; the upload waits: %v", name, begins, waits)
		}
	}
}
