package storageapi

import (
	"reflect"

	"github.com/candor-batch/candor/internal/control/buckets"
)

func (a *API) copyObject(r *request) (any, error) {
	c, err := a.readCopy(r)
	if err != nil {
		return nil, err
	}
	o, err := r.bucket.Copy(r.Context(), c.target, c.from, c.source, c.editAttrs)
	return r.resource(o), err
}

// rewriteResponse has pointers where clients need a zero to be sent.
type rewriteResponse struct {
	Kind                string          `json:"kind,omitempty"`
	Done                *bool           `json:"done,omitempty"`
	ObjectSize          *int64          `json:"objectSize,omitempty,string"`
	TotalBytesRewritten *int64          `json:"totalBytesRewritten,omitempty,string"`
	RewriteToken        string          `json:"rewriteToken,omitempty"`
	Resource            *objectResource `json:"resource,omitempty"`
}

// rewriteObject copies a large object in several calls, so that none outlasts its client's timeout.
func (a *API) rewriteObject(r *request) (any, error) {
	c, err := a.readCopy(r)
	if err != nil {
		return nil, err
	}
	p := parameters{Values: r.query}
	step := buckets.RewriteStep{Token: p.Get("rewriteToken"), MaxBytes: p.numberOrZero("maxBytesRewrittenPerCall"), Owner: holderOf(r.caller)}
	if p.err != nil {
		return nil, p.err
	}
	progress, err := r.bucket.Rewrite(r.Context(), c.target, c.from, c.source, c.editAttrs, step)
	if err != nil {
		return nil, err
	}
	answer := &rewriteResponse{
		Kind: "storage#rewriteResponse", Done: new(progress.Object != nil),
		ObjectSize: &progress.Size, TotalBytesRewritten: &progress.Done, RewriteToken: progress.Token,
	}
	if progress.Object != nil {
		answer.Resource = r.resource(*progress.Object)
	}
	return answer, nil
}

// copyRequest is what a copy and a rewrite both ask for.
type copyRequest struct {
	from   *buckets.Bucket
	source buckets.Source
	target buckets.Target
}

func (a *API) readCopy(r *request) (c copyRequest, err error) {
	c.from, err = a.open(r.caller, r.path["sourceBucket"])
	if err != nil {
		return c, err
	}
	c.source, err = r.source()
	if err != nil {
		return c, err
	}
	var given objectFields
	if err := r.decode(&given); err != nil {
		return c, err
	}
	c.target, err = r.targetOf(r.path["object"], given)
	c.target.Hashes = buckets.Hashes{} // Clients send those of the object that is replaced.
	return c, err
}

// editAttrs follows Google: a copy has either the source's metadata or the request's, and never a mix.
func (c copyRequest) editAttrs(attrs *buckets.Attrs) {
	given := c.target.Attrs
	attrs.StorageClass = given.StorageClass
	if !reflect.DeepEqual(given, buckets.Attrs{StorageClass: given.StorageClass}) {
		*attrs = given
	}
}

func (a *API) moveObject(r *request) (any, error) {
	source, err := r.source()
	if err != nil {
		return nil, err
	}
	conditions, err := r.changeConditions(r.path["object"])
	if err != nil {
		return nil, err
	}
	o, err := r.bucket.Move(r.Context(), source, r.path["object"], conditions)
	return r.resource(o), err
}

// source is the object that a call copies or moves.
func (r *request) source() (buckets.Source, error) {
	conditions, err := conditionsIn(r.query, "sourceGeneration", "ifSource")
	return buckets.Source{Name: r.path["source"], If: conditions}, err
}
