package fakecompute

import (
	"iter"
	"path"
	"regexp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
)

// project holds resources by their paths.
type project struct {
	id           string
	number       *uint64
	instances    map[string]*instance
	disks        map[string]*disk
	reservations map[string]*reservation
	templates    map[string]*computepb.InstanceTemplate
	policies     map[string]*computepb.ResourcePolicy
	operations   map[string]*operation
	requests     map[string]*operation // by request id
}

func (p *project) path(parts ...string) string {
	return path.Join("projects", p.id, path.Join(parts...))
}

var projectPattern = regexp.MustCompile(`^[a-z0-9][-a-z0-9.:]{0,99}$`)

// project returns a project, and creates it from the world when it is first named.
func (s *Server) project(id string) (*project, error) {
	if p := s.projects[id]; p != nil {
		return p, nil
	}
	if !projectPattern.MatchString(id) {
		return nil, invalid("project", id, "Must be a project id or number.")
	}
	p := &project{
		id: id, number: s.newID(),
		instances: map[string]*instance{}, disks: map[string]*disk{}, reservations: map[string]*reservation{},
		templates: map[string]*computepb.InstanceTemplate{}, policies: map[string]*computepb.ResourcePolicy{},
		operations: map[string]*operation{}, requests: map[string]*operation{},
	}
	s.projects[id] = p
	return p, s.seed(p)
}

// seed gives a new project the resources that the world has for it.
func (s *Server) seed(p *project) error {
	if err := each("reservations", s.world.Reservations, func(r Reservation) error { return s.seedReservation(p, r) }); err != nil {
		return err
	}
	if err := each("disks", s.world.Disks, func(d Disk) error { return s.seedDisk(p, d) }); err != nil {
		return err
	}
	if err := each("templates", s.world.Templates, func(t Template) error { return s.seedTemplate(p, t) }); err != nil {
		return err
	}
	return each("instances", s.world.Instances, func(i Instance) error { return s.seedInstance(p, i) })
}

// seedNamedProjects creates the projects that the world names. A first, discarded round
// adds a project that it does not name, so that every error in the world is found
// now and not by a later request.
func (s *Server) seedNamedProjects() error {
	const trial = "any-project"
	var ids []string
	for _, r := range s.world.Reservations {
		ids = append(ids, r.Project)
	}
	for _, i := range s.world.Instances {
		ids = append(ids, i.Project)
	}
	for _, d := range s.world.Disks {
		ids = append(ids, d.Project)
	}
	for _, t := range s.world.Templates {
		ids = append(ids, t.Project)
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == "" })
	for _, round := range [][]string{append(slices.Clone(ids), trial), ids} {
		clear(s.projects)
		for _, id := range round {
			if _, err := s.project(id); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Server) allInstances() iter.Seq[*instance] {
	return func(yield func(*instance) bool) {
		for _, p := range s.projects {
			for _, vm := range p.instances {
				if !yield(vm) {
					return
				}
			}
		}
	}
}
