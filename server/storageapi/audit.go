package storageapi

import (
	"cmp"

	"github.com/candor-batch/candor/internal/model"
)

// audit records a request that has made, changed or deleted an object. The earlier steps of a
// resumable upload or a rewrite have changed none yet.
func (a *API) audit(r *request, answer any) {
	if r.onlyReads() {
		return
	}
	name := r.path["object"]
	switch answer := answer.(type) {
	case *objectResource:
		name = answer.Name
	case *rewriteResponse:
		if answer.Resource == nil {
			return
		}
	default:
		if r.route.operation != deleteOperation {
			return
		}
	}
	var detail string
	if source, hasSource := r.path["source"]; hasSource {
		detail = "from " + objectURL(cmp.Or(r.path["sourceBucket"], r.path["bucket"]), source)
	}
	a.Audit(r.Context(), r.caller, r.route.operation, objectURL(r.path["bucket"], name), detail)
}

func objectURL(bucket, name string) string { return model.Object{Bucket: bucket, Name: name}.String() }
