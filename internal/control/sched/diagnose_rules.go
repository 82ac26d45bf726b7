package sched

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
)

// lacking finds the features that the closest nodes do not have.
func (s *survey) lacking(closest []int) (found []Blocker) {
	for _, feature := range s.job.Demand.Features {
		b := Blocker{Code: model.NeverFits, Resource: string(feature), Needed: 1}
		if feature.IsOfUsers() {
			b.Code = model.NotPermitted
		}
		for _, node := range closest {
			if n := s.layout.nodes[node]; !n.Info.Has(feature) {
				b.Fixes = append(b.Fixes, Fix{Kind: AddFeature, Name: n.Name, Key: string(feature)})
				if b.Detail == nil {
					b.Nodes = s.countNodes(func(n *Node) bool { return !n.Info.Has(feature) })
					b.Detail = Lacking{feature, n.Name, n.Info.WhyLacks(feature), b.Nodes < len(s.layout.nodes)}
				}
			}
		}
		if b.Detail != nil {
			found = append(found, b)
		}
	}
	return found
}

// unselected finds the rules that the closest nodes fail.
func (s *survey) unselected(closest []int) (found []Blocker) {
	if s.toFix&unselected == 0 {
		return nil
	}
	unmet := func(n *Node) []Rule { return s.unmetRules(&s.job.Demand, s.room.config.queue(s.job), n, unbounded) }
	var rules []Rule
	for _, node := range closest {
		rules = append(rules, unmet(s.layout.nodes[node])...)
	}
	slices.SortFunc(rules, func(a, b Rule) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value))
	})
	for _, rule := range slices.Compact(rules) {
		detail := Unselected{Rule: rule, Of: len(s.layout.nodes)}
		for _, n := range s.layout.nodes {
			if value, labelled := n.Info.Labels[rule.Key]; labelled {
				detail.Values = append(detail.Values, value)
			}
		}
		slices.Sort(detail.Values)
		detail.Values = slices.Compact(detail.Values)
		found = append(found, Blocker{
			Code: model.NodeSelectorMismatch, Detail: detail, Fixes: []Fix{rule.fix()},
			Nodes: s.countNodes(func(n *Node) bool { return slices.Contains(unmet(n), rule) }),
		})
	}
	return found
}

// spread says how many tasks fit on nodes that share a value of the topology key.
func (s *survey) spread(ignore flaws) Blocker {
	domain, tasks := s.best(ignore)
	return Blocker{
		Code: model.TopologyUnsatisfied, Resource: resourceTasks, Needed: int64(s.atOnce), Available: int64(tasks),
		Nodes:  s.countNodes(func(n *Node) bool { return domain == 0 || s.domainOf(n.index) != domain }),
		Detail: Spread{s.job.Demand.TopologyKey, s.domains[domain]}, Fixes: []Fix{{Kind: DropTopology}},
	}
}

// reservedAway finds the reservations that keep the job off the closest nodes.
func (e *exam) reservedAway(s *survey, closest []int) (found []Blocker) {
	var seen []*reservation
	for _, node := range closest {
		r := s.layout.reservation[node]
		if s.awaitedOn(node) != nil {
			continue
		}
		isTimed := r != nil && r.isTimed
		if miss := r.miss(e.job); miss == quota.MissOtherName || miss != "" && isTimed && e.job.namesReservation() {
			return []Blocker{e.namedReservation(s)}
		}
		if r.miss(e.job) != "" && !isTimed && !slices.Contains(seen, r) {
			b := e.notReservedFor(r)
			// A job that names a reservation runs nowhere else, and a quorum may need other nodes.
			if r.miss(e.job) == quota.MissMustBeNamed && (len(s.quorums) > 0 || s.slotsWithin(r) < s.atOnce) {
				b.Fixes = []Fix{{Kind: RemoveReservation, Name: r.Name}}
			}
			seen = append(seen, r)
			found = append(found, b)
		}
	}
	return found
}

func (s *survey) slotsWithin(r *reservation) (slots int) {
	for _, node := range s.candidates(s.toFix | busy) {
		if s.layout.reservation[node] == r {
			slots += s.slotsOn(node, s.toFix|busy)
		}
	}
	return slots
}

// namedReservation is the blocker of a job that cannot run in the one that it names.
func (e *exam) namedReservation(s *survey) Blocker {
	wanted := e.job.Demand.Reservation
	at := slices.IndexFunc(e.room.config.reservations, func(r *reservation) bool { return r.access.IsNamed(wanted) })
	detail := Reserved{Name: wanted, Unknown: at < 0}
	if at >= 0 {
		switch r := e.room.config.reservations[at]; {
		case r.Maintenance:
			detail.Miss = MissMaintenance
		case r.end <= s.start:
			detail.Miss = MissEnded
			detail.End = r.EndTime
		case r.miss(e.job) != "":
			return e.notReservedFor(r)
		}
	}
	return Blocker{
		Code: model.ReservationUnavailable, Detail: detail, Fixes: []Fix{{Kind: UseReservation}},
		Nodes: s.countNodes(func(n *Node) bool { return s.flawsOf(n.index)&reserved != 0 }),
	}
}

func (e *exam) notReservedFor(r *reservation) Blocker {
	detail := Reserved{Name: r.Name, Project: r.Project, Miss: r.miss(e.job)}
	b := Blocker{Code: model.ReservationUnavailable}
	for _, n := range e.room.layout.nodes {
		if r.nodes[n.Name] {
			b.Nodes++
			if n.used.CPUMilli == 0 && n.used.MemoryMiB == 0 {
				detail.Idle++
			}
		}
	}
	fix := Fix{Kind: UseReservation, Name: r.Name}
	switch detail.Miss {
	case quota.MissOtherProject:
		fix.Kind = ShareReservation
	case MissOtherLocation:
		fix.Kind = RemoveReservation
	case quota.MissDeclined:
		fix.Name = ""
	}
	b.Detail, b.Fixes = detail, []Fix{fix}
	return b
}
