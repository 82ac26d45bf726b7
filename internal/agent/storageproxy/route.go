package storageproxy

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/gateway"
)

const batchPath = "/batch/storage/v1"

// maxBatchPeek is how much of a batch is searched for its buckets. Google allows a batch 100 calls, which take far less.
const maxBatchPeek = 1 << 20

var (
	// bucketPath matches a call of the JSON API that names a bucket, and the second bucket of a copy.
	bucketPath = regexp.MustCompile(`^(?:/resumable)?(?:/upload|/download)?/storage/v1/b/([^/]+)(?:/o/[^/]+/(?:rewriteTo|copyTo)/b/([^/]+))?`)
	// batchedCall matches the first line of a call within a batch.
	batchedCall = regexp.MustCompile(`(?m)^[A-Z]+ (?:https?://[^/\s]+)?(/[^?\s]*)`)
)

// serve sends a task's request to whichever has its bucket. The owner is as in newServer.
func (e *Endpoint) serve(w http.ResponseWriter, r *http.Request, owner *Grant) {
	if strings.HasPrefix(r.URL.Path, gateway.MetadataPath) {
		e.machine.serveMetadata(w, r)
		return
	}
	key := takeKey(r.Header)
	grant := e.grantOf(key)
	if key == "" && r.TLS != nil { // Before 4.58, gsutil leaves the key out of the calls that carry data.
		grant = e.grantWithoutKey(r, owner)
	}
	if grant == nil {
		w.Header().Set("Connection", "close")
		refuse(w, http.StatusUnauthorized, "required", "The request lacks the CANDOR_STORAGE_KEY of a task that runs on this node. gsutil sends it from release 4.58 on.")
		return
	}
	r, release := grant.bind(r)
	defer release()
	buckets := bucketsOf(r)
	isAnonymous := r.Header.Get("Authorization") == ""
	others := slices.DeleteFunc(slices.Clone(buckets), func(name string) bool {
		// Anyone may own such a name at Google. Unless the job has credentials there, the server says whether it may use the bucket.
		_, isProjects := model.ProjectOfBucket(name)
		return slices.Contains(grant.access.Buckets, name) || isProjects && isAnonymous && grant.Key != ""
	})
	switch {
	case len(others) == 0 && (len(buckets) > 0 || isAnonymous):
		e.forwarder.Forward(w, r, grant.access.Token)
	case len(others) == len(buckets):
		e.passToGoogle(w, r, grant, others)
	default:
		refuse(w, http.StatusBadRequest, "invalid", "One request cannot use both Candor's buckets and the bucket %q, which is not among this task's. "+
			"To copy between Candor and Google, add -D to cp.", others[0])
	}
}

// grantWithoutKey returns the grant of a port's owner. On a port that has none, it admits only a call for Google, which
// needs no right of Candor's. It returns nil for any other.
func (e *Endpoint) grantWithoutKey(r *http.Request, owner *Grant) *Grant {
	if owner != nil {
		return e.grantOf(owner.Key)
	}
	buckets := bucketsInPath(r.URL.EscapedPath())
	if len(buckets) == 0 || r.URL.Path == batchPath || slices.ContainsFunc(buckets, e.isServed) {
		return nil
	}
	return &Grant{access: &agentproto.StorageAccess{}, ctx: context.Background()}
}

// takeKey returns an attempt's key, and removes all that the node has given the task from the headers.
func takeKey(header http.Header) string {
	reason, key := gateway.CutKey(header.Get(gateway.ReasonHeader))
	header.Del(gateway.ReasonHeader)
	if reason != "" {
		header.Set(gateway.ReasonHeader, reason)
	}
	_, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if strings.HasPrefix(token, gateway.KeyPrefix) {
		header.Del("Authorization")
		return cmp.Or(key, token)
	}
	if token == standInToken {
		header.Del("Authorization")
	}
	return key
}

// bucketsOf lists the buckets that a request names. It leaves the body to be read again.
func bucketsOf(r *http.Request) (buckets []string) {
	path := r.URL.EscapedPath()
	if path != batchPath {
		return bucketsInPath(path)
	}
	head, _ := io.ReadAll(io.LimitReader(r.Body, maxBatchPeek)) // The next reader meets the same error.
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), r.Body), r.Body}
	for _, call := range batchedCall.FindAllSubmatch(head, -1) {
		buckets = append(buckets, bucketsInPath(string(call[1]))...)
	}
	return buckets
}

func bucketsInPath(path string) []string {
	if match := bucketPath.FindStringSubmatch(path); match != nil {
		return slices.DeleteFunc(match[1:], func(name string) bool { return name == "" })
	}
	if path == "/" || strings.HasPrefix(path, "/storage/v1/") {
		return nil
	}
	bucket, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/") // This is the XML API's form.
	return []string{bucket}
}
