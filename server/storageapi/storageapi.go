// Package storageapi serves the buckets through Cloud Storage's JSON API, and the read of its XML API.
// Google's discovery document describes these routes, so openapi.yaml does not. It is internal to Candor.
package storageapi

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// Options are what the API works with.
type Options struct {
	Buckets *buckets.Service
	// Authorize is that of auth.Guard.
	Authorize func(ctx context.Context, token string, rule trust.Rule, project string) (trust.Caller, error)
	// Audit is told of each change of an object.
	Audit  func(ctx context.Context, caller trust.Caller, action, target, detail string)
	Config func() *model.ClusterConfig
	// Key has 32 bytes, and seals the URIs of resumable uploads.
	Key []byte
	// Count is told of each answer, with the bytes of its request's body and those of the object that it has sent.
	Count  func(operation string, status int, received, sent int64)
	Logger *slog.Logger
}

// API answers on any server, whether that leads or not.
type API struct {
	Options
	sessions                  sessionSealer
	calls, transfers, batches *limiter
}

// New returns an API.
func New(options Options) (*API, error) {
	sessions, err := newSessionSealer(options.Key)
	if err != nil {
		return nil, err
	}
	return &API{
		Options:   options,
		sessions:  sessions,
		calls:     newLimiter("storage calls", maxCalls),
		transfers: newLimiter("transfers", maxTransfers),
		batches:   newLimiter("batches", maxBatches),
	}, nil
}

// ServeHTTP takes every path that is not the JSON API's for the XML API's.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.serve(a.newRequest(w, r)) }

func (a *API) serve(r *request) {
	defer a.finish(r)
	value, err := a.handle(r)
	awaitsContinue := r.wire.bytes == 0 && strings.EqualFold(r.Header.Get("Expect"), "100-continue")
	if !awaitsContinue {
		r.wire.drain()
	}
	if err == nil {
		err = r.answer(value)
	}
	if err != nil {
		r.fail(err)
	}
}

func (a *API) finish(r *request) {
	operation := "unknown"
	if r.route != nil {
		operation = r.route.operation
	}
	a.Count(operation, r.status, r.wire.bytes, r.sent)
}

func (a *API) handle(r *request) (any, error) {
	if err := r.findRoute(); err != nil {
		return nil, err
	}
	if err := a.authorize(r); err != nil {
		return nil, err
	}
	isBatch := r.route.rule == trust.Anyone
	if r.inBatch && (isBatch || r.isTransfer()) {
		return nil, unsupported("uploads, downloads or batches within a batch")
	}
	if err := r.checkSupported(); err != nil {
		return nil, err
	}
	if isBatch {
		return r.route.handler(a, r)
	}
	limiter := a.calls
	if r.isTransfer() || r.route.load == copying {
		limiter = a.transfers
	}
	release, err := limiter.acquire(r.Context(), holderOf(r.caller))
	if err != nil {
		return nil, err
	}
	defer release()
	answer, err := r.route.handler(a, r)
	if err == nil {
		a.audit(r, answer)
	}
	return answer, err
}

// isTransfer reports whether the request or its answer carries an object's content.
func (r *request) isTransfer() bool {
	return r.route.load == transfer || r.route.operation == getOperation && r.wantsMedia()
}

// holderOf names whose limits a caller's requests count against.
func holderOf(caller trust.Caller) string {
	if caller.SeesAll() {
		return "users/" + caller.User
	}
	return "projects/" + caller.Project
}

// authorize finds the caller, and opens the bucket that the path names.
func (a *API) authorize(r *request) (err error) {
	if r.route == sessionRoute {
		return a.authorizeSession(r)
	}
	r.caller, err = a.Authorize(r.Context(), r.token, r.route.rule, "")
	if name, found := r.path["bucket"]; found && err == nil {
		r.bucket, err = a.open(r.caller, name)
	}
	return err
}

// open returns what a caller may use of a bucket. Rights come first, so that others do not learn which buckets exist.
func (a *API) open(caller trust.Caller, name string) (*buckets.Bucket, error) {
	access, err := caller.BucketAccess(a.Config(), name)
	if err != nil {
		return nil, err
	}
	if access.Whole {
		return a.Buckets.Bucket(name, []string{""})
	}
	return a.Buckets.Bucket(name, access.Folders)
}

// checkObject refuses an object that the caller may not use now. It is for uploads that were begun earlier.
func (a *API) checkObject(caller trust.Caller, bucket, name string) error {
	access, err := caller.BucketAccess(a.Config(), bucket)
	isInFolder := slices.ContainsFunc(access.Folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
	if err != nil || access.Whole || isInFolder {
		return err
	}
	return caller.RefuseBucket(bucket + "/" + name)
}

// isServed reports whether a bucket exists.
func (a *API) isServed(name string) bool {
	_, isProjects := model.ProjectOfBucket(name)
	return isProjects || slices.Contains(a.Buckets.Names(), name)
}
