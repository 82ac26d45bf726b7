package storageapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/control/trust"
)

// route is one method of Google's API.
type route struct {
	// operation is the route's label in the metrics.
	operation string
	// pattern is the HTTP method and the path after the API's prefix. A segment in braces is a variable.
	pattern string
	// rule is checked for the caller, who must also have access to the path's {bucket}.
	rule    trust.Rule
	load    load
	handler func(*API, *request) (any, error)
}

// load says which limit a request counts against, and whether a batch may hold it.
type load int

const (
	call load = iota
	copying
	transfer
)

const (
	getOperation    = "objects.get"
	deleteOperation = "objects.delete"
	objectPath      = "/b/{bucket}/o/{object}"
	copyPath        = "/b/{sourceBucket}/o/{source}"
)

var (
	jsonRoutes = []*route{
		{getOperation, "GET " + objectPath, trust.ReadObjects, call, (*API).getObject},
		{"objects.list", "GET /b/{bucket}/o", trust.ReadObjects, call, (*API).listObjects},
		{"objects.patch", "PATCH " + objectPath, trust.WriteObjects, call, (*API).patchObject},
		{"objects.update", "PUT " + objectPath, trust.WriteObjects, call, (*API).updateObject},
		{deleteOperation, "DELETE " + objectPath, trust.WriteObjects, call, (*API).deleteObject},
		{"objects.compose", "POST " + objectPath + "/compose", trust.WriteObjects, copying, (*API).composeObject},
		{"objects.copy", "POST " + copyPath + "/copyTo" + objectPath, trust.WriteObjects, copying, (*API).copyObject},
		{"objects.rewrite", "POST " + copyPath + "/rewriteTo" + objectPath, trust.WriteObjects, copying, (*API).rewriteObject},
		{"objects.move", "POST /b/{bucket}/o/{source}/moveTo/o/{object}", trust.WriteObjects, copying, (*API).moveObject},
		{"buckets.list", "GET /b", trust.ReadObjects, call, (*API).listBuckets},
		{"buckets.insert", "POST /b", trust.WriteObjects, call, (*API).insertBucket},
		{"buckets.get", "GET /b/{bucket}", trust.ReadObjects, call, (*API).getBucket},
		{"buckets.getStorageLayout", "GET /b/{bucket}/storageLayout", trust.ReadObjects, call, (*API).getLayout},
		{"buckets.testIamPermissions", "GET /b/{bucket}/iam/testPermissions", trust.ReadObjects, call, (*API).testPermissions},
		{"managedFolders.list", "GET /b/{bucket}/managedFolders", trust.ReadObjects, call, (*API).listManagedFolders},
		{"managedFolders.get", "GET /b/{bucket}/managedFolders/{folder}", trust.ReadObjects, call, (*API).getManagedFolder},
	}
	downloadRoute = &route{"objects.download", "GET " + objectPath, trust.ReadObjects, transfer, (*API).download}
	uploadRoute   = &route{"objects.insert", "POST /b/{bucket}/o", trust.WriteObjects, transfer, (*API).insertObject}
	sessionRoute  = &route{"objects.resume", "ANY /b/{bucket}/o", trust.WriteObjects, transfer, (*API).resume}
	xmlRoute      = &route{"xml.get", "", trust.ReadObjects, transfer, (*API).downloadXML}
	// unknownRoute asks for a token first, as any other would.
	unknownRoute = &route{"unknown", "", trust.ReadObjects, call, (*API).refuseRoute}
)

const (
	jsonPrefix     = "/storage/v1"
	uploadPrefix   = "/upload" + jsonPrefix
	downloadPrefix = "/download" + jsonPrefix
	batchPrefix    = "/batch" + jsonPrefix
)

var apiPrefixes = []string{jsonPrefix, uploadPrefix, "/resumable" + uploadPrefix, downloadPrefix, batchPrefix}

// cutPrefix splits a path of the JSON API.
func cutPrefix(path string) (prefix, rest string, found bool) {
	path = strings.TrimSuffix(path, "/")
	for _, prefix := range apiPrefixes {
		if strings.HasPrefix(path+"/", prefix+"/") {
			return prefix, path[len(prefix):], true
		}
	}
	// Some clients take a custom endpoint for the whole prefix. No bucket has a name as short as "b".
	return jsonPrefix, path, firstSegment(path) == "b"
}

func isJSONPath(path string) bool {
	_, _, found := cutPrefix(path)
	return found
}

// findRoute reads the path as it was sent, since an escaped slash belongs to a name.
func (r *request) findRoute() error {
	prefix, path, isJSON := cutPrefix(sentPath(r.URL))
	r.isXML = !isJSON && !r.inBatch
	if err := r.readQuery(); err != nil {
		return err
	}
	r.route = unknownRoute
	if r.isXML {
		bucket, object, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if r.onlyReads() && object != "" {
			r.route = xmlRoute
			r.path = map[string]string{"bucket": bucket, "object": object}
		}
		return nil
	}
	for _, candidate := range r.routesUnder(prefix) {
		if values, matches := candidate.match(r.method, path); matches {
			r.route = candidate
			r.path = values
			break
		}
	}
	return nil
}

// sentPath is like EscapedPath, which would unescape the slashes of a path that also has a character such as a quote.
func sentPath(u *url.URL) string {
	if u.RawPath != "" {
		return u.RawPath
	}
	return u.EscapedPath()
}

func (r *request) routesUnder(prefix string) []*route {
	switch {
	case prefix == batchPrefix:
		// As a variable this route would depend on itself, since a batch routes its parts.
		return []*route{{"batch", "POST ", trust.Anyone, call, (*API).batch}}
	case prefix == downloadPrefix:
		return []*route{downloadRoute}
	case !strings.HasSuffix(prefix, uploadPrefix):
		return jsonRoutes
	case r.query.Has("upload_id"):
		return []*route{sessionRoute}
	}
	return []*route{uploadRoute}
}

// match returns the values of the pattern's variables.
func (rt *route) match(method, path string) (map[string]string, bool) {
	if method == http.MethodHead {
		method = http.MethodGet
	}
	wantedMethod, wantedPath, _ := strings.Cut(rt.pattern, " ")
	if wantedMethod != method && wantedMethod != "ANY" {
		return nil, false
	}
	values := map[string]string{}
	matches := slices.EqualFunc(strings.Split(wantedPath, "/"), strings.Split(path, "/"), func(wanted, segment string) bool {
		if !strings.HasPrefix(wanted, "{") {
			return wanted == segment
		}
		values[strings.Trim(wanted, "{}")], _ = url.PathUnescape(segment) // A URL with a bad escape has been refused.
		return segment != ""
	})
	return values, matches
}

func (a *API) refuseRoute(r *request) (any, error) {
	if r.isXML {
		return nil, unsupported("%s %s; of the XML API it has GET and HEAD /BUCKET/OBJECT, and the JSON API does the rest", r.method, sentPath(r.URL))
	}
	return nil, unsupported("%s %s", r.method, sentPath(r.URL))
}
