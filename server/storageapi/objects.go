package storageapi

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/candor-batch/candor/internal/control/buckets"
)

func (a *API) getObject(r *request) (any, error) {
	if r.wantsMedia() {
		return a.download(r)
	}
	conditions, err := r.conditions()
	if err != nil {
		return nil, err
	}
	o, err := r.bucket.Stat(r.Context(), r.path["object"], conditions)
	if err != nil {
		return nil, err
	}
	if err := r.checkHeaderConditions(o); err != nil {
		return nil, err
	}
	r.writer.Header().Set("ETag", r.etagHeader(o))
	return r.resource(o), nil
}

type objectList struct {
	Kind          string            `json:"kind,omitempty"`
	Items         []*objectResource `json:"items,omitempty"`
	Prefixes      []string          `json:"prefixes,omitempty"`
	NextPageToken string            `json:"nextPageToken,omitempty"`
}

// listObjects takes versions=true as it is, since the live generation is the only one.
func (a *API) listObjects(r *request) (any, error) {
	p := parameters{Values: r.query}
	query := buckets.Query{
		Prefix: p.Get("prefix"), Delimiter: p.Get("delimiter"), IncludeTrailingDelimiter: p.flag("includeTrailingDelimiter"),
		StartOffset: p.Get("startOffset"), EndOffset: p.Get("endOffset"), MatchGlob: p.Get("matchGlob"),
		MaxResults: p.pageSize(), PageToken: p.Get("pageToken"),
	}
	if p.err != nil {
		return nil, p.err
	}
	page, err := r.bucket.List(r.Context(), query)
	if err != nil {
		return nil, err
	}
	list := &objectList{Kind: "storage#objects", Prefixes: page.Prefixes, NextPageToken: page.NextPageToken}
	for _, o := range page.Objects {
		list.Items = append(list.Items, r.resource(o))
	}
	return list, nil
}

func (p *parameters) pageSize() int {
	return int(min(cmp.Or(p.numberOrZero("maxResults"), buckets.MaxPage), buckets.MaxPage))
}

func (a *API) patchObject(r *request) (any, error) {
	return r.edit(func(old buckets.Attrs) buckets.Attrs { return old })
}

// updateObject removes the fields that the request leaves out.
func (a *API) updateObject(r *request) (any, error) {
	return r.edit(func(old buckets.Attrs) buckets.Attrs { return buckets.Attrs{StorageClass: old.StorageClass} })
}

// edit applies the request's fields to what is kept of the object's own.
func (r *request) edit(keep func(buckets.Attrs) buckets.Attrs) (any, error) {
	var given objectFields
	if err := r.decode(&given); err != nil {
		return nil, err
	}
	if err := given.checkSupported(); err != nil {
		return nil, err
	}
	conditions, err := r.changeConditions(r.path["object"])
	if err != nil {
		return nil, err
	}
	o, err := r.bucket.Patch(r.Context(), r.path["object"], conditions, func(attrs *buckets.Attrs) (err error) {
		*attrs, err = given.patch(keep(*attrs))
		return err
	})
	return r.resource(o), err
}

func (a *API) deleteObject(r *request) (any, error) {
	conditions, err := r.changeConditions(r.path["object"])
	if err != nil {
		return nil, err
	}
	return empty(http.StatusNoContent), r.bucket.Delete(r.Context(), r.path["object"], conditions)
}

// changeConditions are those for changing or writing an object. If-Match and its like are checked here,
// and become the condition that the object is still as it was then.
func (r *request) changeConditions(name string) (buckets.Conditions, error) {
	conditions, err := r.conditions()
	hasHeaders := cmp.Or(r.Header.Get("If-Match"), r.Header.Get("If-None-Match"), r.Header.Get("If-Unmodified-Since")) != ""
	if err != nil || !hasHeaders {
		return conditions, err
	}
	o, err := r.bucket.Stat(r.Context(), name, conditions)
	switch {
	case errors.Is(err, buckets.NoObject) && r.Header.Get("If-Match") != "":
		return conditions, refuse(notMet, "If-Match does not hold: the object does not exist")
	case errors.Is(err, buckets.NoObject):
		conditions.GenerationMatch = cmp.Or(conditions.GenerationMatch, new(int64))
		return conditions, nil
	case err != nil:
		return conditions, err
	}
	return buckets.Conditions{GenerationMatch: &o.Generation, MetagenerationMatch: &o.Metageneration}, r.checkHeaderConditions(o)
}
