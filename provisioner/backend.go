package provisioner

import (
	"context"
	"slices"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Open connects to the cloud of a pool. The back end marks all that it makes
// with the installation's id, and lists nothing else as its own.
type Open func(ctx context.Context, pool model.Pool, installation string) (Backend, error)

// Backend is one account of a cloud, which several pools may share. Its methods
// may be called at the same time and again, and do not retry. An error that is
// no *Refusal counts as Unanswered.
type Backend interface {
	// Plan says which kinds of machine would serve a job. What it asks of the
	// cloud, it must share among jobs.
	Plan(context.Context, Job) (Plan, error)
	Survey(context.Context, Scope) (Survey, error)
	// Create returns the ids of the machines that it made, by name, and why it
	// made no more.
	Create(context.Context, Order) (map[string]string, error)
	// Delete starts a deletion. A later survey shows whether it worked.
	Delete(ctx context.Context, zone, name string) error
	// Fate says why a machine has stopped or vanished. Instance is nil if it has vanished.
	Fate(context.Context, store.Machine, *Instance) model.Outcome
	// Output is the end of what a machine has written to its console.
	Output(ctx context.Context, zone, name string) ([]byte, error)
	// Tidy removes the installation's groups in some locations, but for those to keep.
	Tidy(ctx context.Context, locations, keep []string) error
}

// Job is a job that is to get machines.
type Job struct {
	poolapi.Need
	Pool model.Pool
	Spec *batchpb.Job
}

// Plan is the machines that would serve a job.
type Plan struct {
	Offers      []Offer // in order of preference
	MaxMachines int
	OneZone     bool
	// Group names what the job's machines share and Create makes, if there is such a thing.
	Group string
	Notes []string // events: what is not applied as written
}

// Offer is one kind of machine.
type Offer struct {
	quota.Option
	Name   string // unique in its plan
	Image  string
	Status *batchpb.JobStatus_InstanceStatus
}

// Order is some machines of one kind, in one zone.
type Order struct {
	Job
	Request     string // a UUID; an order that is sent again makes nothing new
	Offer, Zone string
	Names       []string
	Least       int // below which none is to be made
	Agent       Agent
}

// Agent is how the machines of an order get the agent, and join.
type Agent struct {
	Server, Token string
	CACert        []byte // in PEM, if the server's certificate needs it
	SHA256        string // of the program at AgentPath
}

// Scope is what a survey is to cover besides the installation's machines.
type Scope struct {
	Regions []string
	// Families are metrics with a prefix such as quota.GPUFamily. A prefix alone
	// asks for all that have a limit of their own or are in use.
	Families []string
	Owners   []string // other projects, whose reservations jobs name
}

func (s *Scope) add(other Scope) {
	s.Regions, s.Families, s.Owners = union(s.Regions, other.Regions), union(s.Families, other.Families), union(s.Owners, other.Owners)
}

func (s Scope) covers(other Scope) bool {
	return includes(s.Regions, other.Regions) && includes(s.Families, other.Families) && includes(s.Owners, other.Owners)
}

func union(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func includes(list, part []string) bool {
	return !slices.ContainsFunc(part, func(item string) bool { return !slices.Contains(list, item) })
}

// Survey is a cloud as it was read. Machines are read before quotas, so that a
// machine that it lacks may be counted twice, but never not at all.
type Survey struct {
	quota.Survey
	Instances map[Address]Instance // all of the installation's
	// Unread says why limits are missing, by the prefix of a family or by region.
	Unread   map[string]string
	Warnings []string // what else could not be read
}

// Address is where a machine is.
type Address struct{ Zone, Name string }

// Instance is a machine that exists.
type Instance struct {
	ID      string // another one under the same name is a new machine
	Stopped bool   // or on its way there
}
