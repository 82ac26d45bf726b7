package outputs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/candor-batch/candor/internal/agent/lease"
	"github.com/candor-batch/candor/internal/agent/storageproxy"
)

// fakeServer keeps the objects that it does not refuse. Its Retry gives up at once.
type fakeServer struct {
	refuse  func(name string) error
	mu      sync.Mutex
	objects map[string]string
}

func (s *fakeServer) Retry(_ context.Context, call func() error) error { return call() }

func (s *fakeServer) Do(r *http.Request) (*http.Response, error) {
	name := r.URL.Query().Get("name")
	content, err := io.ReadAll(r.Body)
	if err == nil {
		err = s.refuse(name)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[name] = string(content) + r.Header.Get("X-Goog-Meta-Candor-Executable")
	return &http.Response{Body: http.NoBody}, nil
}

func newTransfer(t *testing.T, folder Folder, refuse func(string) error) (*Transfer, *fakeServer, []File) {
	t.Helper()
	found, err := newSearch(t, folder, ".").run()
	check(t, err)
	server := &fakeServer{refuse: refuse, objects: map[string]string{}}
	transfer := &Transfer{Folder: folder, Server: server, Lease: lease.New(), Prefix: "p/"}
	transfer.Lease.Grant(time.Now().Add(time.Hour))
	return transfer, server, found.Files
}

func TestOneFilesFailureCostsNoOther(t *testing.T) {
	folder := newFolder(t, "a b&c=%", "run", "empty", "link->run", "odd", "foreign", "swapped")
	check(t, folder.Root.Chmod("run", 0o700))
	check(t, folder.Root.WriteFile("empty", nil, 0o600))
	folder.MayRead = func(info fs.FileInfo) bool { return info.Name() != "foreign" }
	transfer, server, files := newTransfer(t, folder, func(name string) error {
		if name == "p/odd" {
			return &storageproxy.Refusal{Status: http.StatusBadRequest, Message: "bad name"}
		}
		return nil
	})
	check(t, folder.Root.Remove("swapped"))
	check(t, folder.Root.Symlink("../secret", "swapped"))
	var lost List
	check(t, transfer.Run(t.Context(), files, &lost))
	want := map[string]string{"p/a b&c=%": "a b&c=%", "p/run": "runtrue", "p/link": "runtrue", "p/empty": ""}
	stored, sent := transfer.Progress()
	if !maps.Equal(server.objects, want) || stored != 4 || sent != 13 {
		t.Errorf("stored %q, and counted %d files and %d bytes", server.objects, stored, sent)
	}
	for _, part := range []string{`"odd" (bad name)`, `"foreign" (it belongs to another user`, `"swapped" (`} {
		if !strings.Contains(lost.String(), part) {
			t.Errorf("%s is missing from %v", part, lost)
		}
	}
}

func TestAFullBucketIsNotSentEveryFile(t *testing.T) {
	names := []string{"s"}
	for i := range 100 {
		names = append(names, fmt.Sprint("large", 100+i))
	}
	var refused atomic.Int32
	transfer, server, files := newTransfer(t, newFolder(t, names...), func(name string) error {
		if name == "p/s" {
			return nil
		}
		refused.Add(1)
		return &storageproxy.Refusal{Status: http.StatusForbidden, Message: "no room"}
	})
	var lost List
	check(t, transfer.Run(t.Context(), files, &lost))
	isExplained := lost.Count == 100 && strings.Contains(lost.String(), "(no room)")
	if !isExplained || server.objects["p/s"] != "s" || refused.Load() > Parallelism {
		t.Errorf("stored %q, was refused %d times, and lost %v", server.objects, refused.Load(), lost)
	}
}

func TestADeadTokenEndsTheTransfer(t *testing.T) {
	dead := &storageproxy.Refusal{Status: http.StatusUnauthorized, Message: "the run has ended"}
	transfer, _, files := newTransfer(t, newFolder(t, "a", "b"), func(string) error { return dead })
	if err := transfer.Run(t.Context(), files, &List{}); !errors.Is(err, dead) {
		t.Errorf("got %v", err)
	}
}

func TestAnOutageIsOutlastedOnlyIfItCostsTheLease(t *testing.T) {
	errAway := errors.New("the server is away")
	for _, losesLease := range []bool{true, false} {
		folder := newFolder(t, "a")
		synctest.Test(t, func(t *testing.T) {
			back := time.Now().Add(24 * time.Hour)
			transfer, server, files := newTransfer(t, folder, func(string) error {
				if time.Now().Before(back) {
					time.Sleep(5 * time.Minute)
					return errAway
				}
				return nil
			})
			if losesLease {
				transfer.Lease.Grant(time.Now().Add(time.Minute))
				time.AfterFunc(time.Until(back), func() { transfer.Lease.Grant(back.Add(time.Minute)) })
			}
			err := transfer.Run(t.Context(), files, &List{})
			isStored := err == nil && server.objects["p/a"] == "a"
			if isStored != losesLease || errors.Is(err, errAway) == losesLease {
				t.Errorf("with the lease lost %v: got %v and %q", losesLease, err, server.objects)
			}
		})
	}
}
