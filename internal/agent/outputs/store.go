package outputs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/candor-batch/candor/internal/agent/lease"
	"github.com/candor-batch/candor/internal/agent/storageproxy"
	"github.com/candor-batch/candor/internal/model"
)

// Parallelism is how many files one attempt sends at once.
const Parallelism = 8

// Server is the part of *storageproxy.Client that a Transfer uses.
type Server interface {
	Do(*http.Request) (*http.Response, error)
	Retry(context.Context, func() error) error
}

// Transfer stores one attempt's outputs.
type Transfer struct {
	Folder         Folder
	Server         Server
	Lease          *lease.Lease
	Bucket, Prefix string

	files, sent atomic.Int64
	// unfit is the first file for which the bucket had no room.
	unfit atomic.Pointer[File]
}

// fileError is a failure that concerns one file, so that the others are still tried.
type fileError struct{ error }

func (e fileError) Unwrap() error { return e.error }

var (
	errShrunk    = errors.New("it has shrunk while it was read")
	errNoSmaller = errors.New("it is no smaller than a file that did not fit")
)

// Progress returns how many files are stored, and how many bytes have left the node. It may be called during Run.
func (t *Transfer) Progress() (files int, bytes int64) { return int(t.files.Load()), t.sent.Load() }

// Run stores files, and adds those that it cannot to lost. An error says why it has given up on the rest.
// The smallest go first, so that a full bucket or a shutdown costs the fewest.
func (t *Transfer) Run(ctx context.Context, files []File, lost *List) error {
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Size, b.Size) })
	untried := 0
	var mu sync.Mutex
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(Parallelism)
	for _, file := range files {
		group.Go(func() error {
			if running.Err() != nil {
				return context.Cause(running)
			}
			err := t.storeIfItMayFit(running, file)
			mu.Lock()
			defer mu.Unlock()
			if errors.Is(err, errNoSmaller) { // Only the refusal says why, so it must be among those that are named.
				untried++
				return nil
			}
			if _, isOwn := errors.AsType[fileError](err); isOwn {
				lost.add(file.Name, err)
				return nil
			}
			if err == nil {
				t.files.Add(1)
			}
			return err
		})
	}
	err := group.Wait()
	lost.Count += untried
	return err
}

// storeIfItMayFit spares the network: the server receives much of a file before it says that the bucket is full.
func (t *Transfer) storeIfItMayFit(ctx context.Context, file File) error {
	if unfit := t.unfit.Load(); unfit != nil && file.Size >= unfit.Size {
		return errNoSmaller
	}
	err := t.storePatiently(ctx, file)
	if refusal, ok := errors.AsType[*storageproxy.Refusal](err); ok && refusal.Status == http.StatusForbidden {
		t.unfit.CompareAndSwap(nil, &file)
	}
	return err
}

// storePatiently outlasts any outage in which the node loses its lease. The task's end
// could not be reported meanwhile, so giving up would lose its results and gain nothing.
func (t *Transfer) storePatiently(ctx context.Context, file File) error {
	const clockSlack = time.Second
	for {
		began := time.Now()
		beganOnLease := t.Lease.Now()
		err := t.Server.Retry(ctx, func() error { return t.store(ctx, file) })
		withoutLease := time.Since(began) - (t.Lease.Now() - beganOnLease)
		_, isOwn := errors.AsType[fileError](err)
		_, isRefused := errors.AsType[*storageproxy.Refusal](err)
		hasLapsed := withoutLease > clockSlack || t.Lease.Left() <= 0
		if err == nil || isOwn || isRefused || !hasLapsed {
			return err
		}
		if err := t.Lease.Await(ctx); err != nil {
			return err
		}
	}
}

func (t *Transfer) store(ctx context.Context, file File) (err error) {
	source, info, err := t.Folder.open(file.source)
	if err != nil {
		return fileError{err}
	}
	defer source.Close()
	if !info.Mode().IsRegular() {
		return fileError{errSpecial}
	}
	body := &content{file: source, size: info.Size(), sent: &t.sent}
	defer func() {
		if err != nil {
			t.sent.Add(-body.offset.Load())
		}
	}()
	query := url.Values{"uploadType": {"media"}, "name": {t.Prefix + file.Name}, "fields": {"size"}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/upload/storage/v1/b/"+url.PathEscape(t.Bucket)+"/o?"+query.Encode(), http.NoBody)
	if err != nil {
		return err
	}
	if body.size > 0 {
		request.Body = io.NopCloser(body)
		request.ContentLength = body.size
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	if info.Mode()&0o100 != 0 {
		request.Header.Set("X-Goog-Meta-"+model.ExecutableMetadata, "true")
	}
	response, err := t.Server.Do(request)
	if refusal, ok := errors.AsType[*storageproxy.Refusal](err); ok && refusal.Status != http.StatusUnauthorized {
		return fileError{refusal}
	}
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, response.Body) // The status has said all. Reading on only frees the connection.
	return response.Body.Close()
}

// content reads the first bytes of a file, and counts them.
type content struct {
	file   io.ReaderAt
	size   int64
	offset atomic.Int64 // The transport may still read when its request has failed.
	sent   *atomic.Int64
}

func (c *content) Read(p []byte) (int, error) {
	offset := c.offset.Load()
	if offset == c.size {
		return 0, io.EOF
	}
	n, err := c.file.ReadAt(p[:min(int64(len(p)), c.size-offset)], offset)
	c.offset.Add(int64(n))
	c.sent.Add(int64(n))
	if err == io.EOF {
		err = errShrunk
	}
	if err != nil {
		return n, fileError{withoutPath(err)}
	}
	return n, nil
}
