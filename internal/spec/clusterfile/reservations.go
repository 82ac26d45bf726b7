package clusterfile

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const oneAtATime = "a node is in one reservation at a time, apart from maintenance"

func (c *checker) reservation(at string, r model.Reservation) {
	c.name(at, "reservation", r.Name, jobspec.ReservationForm)
	if jobspec.IsNoReservation(r.Name) {
		c.Failf(at+".name", "%s is how a job asks for none; choose another name", r.Name)
	}
	c.scope(at, r.Project, r.Location)
	each(at+".sharedWith", r.SharedWith, func(at, project string) { c.Required(at, project, jobspec.ScopeForm) })
	if !r.EndTime.IsZero() && !r.EndTime.After(r.StartTime) {
		c.Failf(at+".endTime", "must be after startTime")
	}
	if r.Maintenance && (r.SpecificRequired || len(r.SharedWith) > 0) {
		c.Failf(at+".maintenance", "keeps the nodes from every job, so leave out sharedWith and specificReservationRequired")
	}
	nodes := c.hostList(at+".nodes", r.Nodes)
	if len(nodes) == 0 && c.hosts <= maxHosts {
		c.Failf(at+".nodes", `is required: a host list such as "gpu[01-02]"`)
	}
	if node, earlier := c.reserved.add(at, r, nodes); earlier != "" {
		c.Failf(at+".nodes", "%s is also in %s; "+oneAtATime, syntax.Quote(node), earlier)
	}
}

// reservedNodes has, for each node, the reservations that it is in.
type reservedNodes map[string][]*reservedEntry

type reservedEntry struct {
	model.Reservation
	title string // what a message calls it
}

// add notes a reservation's nodes, up to the first that an earlier reservation has at the same time.
// It returns that node and the title of that reservation, if there is one.
func (reserved reservedNodes) add(title string, r model.Reservation, nodes []string) (node, earlier string) {
	entry := &reservedEntry{r, title}
	for _, node := range nodes {
		for _, other := range reserved[node] {
			if other != entry && other.Excludes(r) {
				return node, other.title
			}
		}
		reserved[node] = append(reserved[node], entry)
	}
	return "", ""
}

func overlappingReservations(config model.ClusterConfig) error {
	reserved := reservedNodes{}
	for _, r := range config.Reservations {
		nodes, _ := hostlist.Expand(r.Nodes, maxHosts) // Read has checked it
		if node, other := reserved.add(r.Name, r, nodes); other != "" {
			return model.FailedPrecondition.Errorf("reservations: %s and %s would both have the node %s; "+oneAtATime, other, r.Name, node)
		}
	}
	return nil
}
