package storageapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/candor-batch/candor/internal/control/buckets"
)

// composeRequest differs from Google's type in that a number may come with or without quotes, and a condition may be 0.
type composeRequest struct {
	Destination   objectFields
	SourceObjects []struct {
		Name                string
		Generation          json.Number
		ObjectPreconditions struct{ IfGenerationMatch json.Number }
	}
	DeleteSourceObjects bool
}

func (c composeRequest) sources() ([]buckets.Source, error) {
	var sources []buckets.Source
	for _, given := range c.SourceObjects {
		conditions, err := conditionsIn(url.Values{
			"generation":        {given.Generation.String()},
			"ifGenerationMatch": {given.ObjectPreconditions.IfGenerationMatch.String()},
		}, "generation", "if")
		if err != nil {
			return nil, err
		}
		sources = append(sources, buckets.Source{Name: given.Name, If: conditions})
	}
	return sources, nil
}

func (a *API) composeObject(r *request) (any, error) {
	var asked composeRequest
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	target, err := r.targetOf(r.path["object"], asked.Destination)
	if err != nil {
		return nil, err
	}
	sources, err := asked.sources()
	if err != nil {
		return nil, err
	}
	target.Hashes = r.hashesOfComposite(target.Hashes, sources)
	if asked.DeleteSourceObjects {
		return r.composeAndDelete(target, sources)
	}
	o, err := r.bucket.Compose(r.Context(), target, sources)
	return r.resource(o), err
}

// hashesOfComposite returns those of the given hashes that are meant for the result. It has no MD5, and
// gcloud sends the hashes of the first source along with its other metadata.
func (r *request) hashesOfComposite(given buckets.Hashes, sources []buckets.Source) buckets.Hashes {
	if given.CRC32C == nil || len(sources) == 0 {
		return buckets.Hashes{}
	}
	first, err := r.bucket.Stat(r.Context(), sources[0].Name, sources[0].If)
	if err == nil && formatCRC32C(first.CRC32C) == formatCRC32C(given.CRC32C) {
		return buckets.Hashes{}
	}
	return buckets.Hashes{CRC32C: given.CRC32C}
}

// composeAndDelete deletes only the generations that have gone into the new object.
func (r *request) composeAndDelete(target buckets.Target, sources []buckets.Source) (any, error) {
	for i, source := range sources[:min(len(sources), buckets.MaxComposeSources)] {
		o, err := r.bucket.Stat(r.Context(), source.Name, source.If)
		if err != nil {
			return nil, err
		}
		sources[i].If = buckets.Conditions{Generation: o.Generation}
	}
	o, err := r.bucket.Compose(r.Context(), target, sources)
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		if err := r.bucket.Delete(r.Context(), source.Name, source.If); err != nil && !errors.Is(err, buckets.NoObject) {
			return nil, fmt.Errorf("delete a source of a composed object: %w", err)
		}
	}
	return r.resource(o), nil
}
