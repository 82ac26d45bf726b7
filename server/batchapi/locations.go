package batchapi

import (
	"context"
	"slices"

	"google.golang.org/genproto/googleapis/cloud/location"

	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/server/rest"
)

// defaultLocation is where the client commands put jobs unless told otherwise.
const defaultLocation = "local"

// GetLocation describes a location. Every well-formed name exists.
func (s *Service) GetLocation(project, id string) (*location.Location, error) {
	return describeLocation(project, id), jobs.CheckScope(project, id)
}

func describeLocation(project, id string) *location.Location {
	return &location.Location{Name: model.JobName{Project: project, Location: id}.Parent(), LocationId: id, DisplayName: id}
}

// ListLocations lists the default location, the pools', and those in which the project has jobs.
func (s *Service) ListLocations(ctx context.Context, l List) (*location.ListLocationsResponse, error) {
	if err := jobs.CheckScope(l.Project, defaultLocation); err != nil {
		return nil, err
	}
	size, err := rest.PageSize(l.PageSize, rest.MaxPageSize)
	if err != nil {
		return nil, err
	}
	pager := rest.NewPager[string](l.Project, l.Filter)
	from, err := pager.Parse(l.PageToken)
	if err != nil {
		return nil, err
	}
	expr, err := filter.Parse(l.Filter)
	if err != nil {
		return nil, err
	}
	ids, err := s.store.Locations(ctx, l.Project)
	if err != nil {
		return nil, err
	}
	for _, pool := range s.engine.Config().Pools {
		ids = append(ids, pool.Locations...)
	}
	ids = append(ids, defaultLocation)
	slices.Sort(ids)
	page := &location.ListLocationsResponse{}
	for _, id := range slices.Compact(ids) {
		found := describeLocation(l.Project, id)
		matches, err := filter.Eval(expr, matchesLocation(found))
		if err != nil {
			return nil, err
		}
		if !matches || id < from {
			continue
		}
		if len(page.Locations) == size {
			page.NextPageToken = pager.Token(id)
			break
		}
		page.Locations = append(page.Locations, found)
	}
	return page, nil
}

func matchesLocation(l *location.Location) func(filter.Comparison) (bool, error) {
	fields := map[string]string{"name": l.Name, "locationid": l.LocationId, "displayname": l.DisplayName}
	return func(c filter.Comparison) (bool, error) {
		value, known := fields[filter.Fold(c.Path)]
		switch {
		case !known:
			return false, c.Unknown("name, locationId and displayName")
		case c.Operator != filter.Equal && c.Operator != filter.NotEqual:
			return false, model.InvalidArgument.Errorf("filter: a location is compared with = or !=, not with %s", c.Operator)
		}
		return c.Is(value == c.Value), nil
	}
}
