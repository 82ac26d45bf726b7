package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// clusterView is one run of sinfo.
type clusterView struct {
	*session
	partitions, states                     list
	nodes                                  []string
	format, longFormat, sort               string
	all, hide, dead, responding, exact     bool
	noHeader, long, byNode, reasons, brief bool
	reservations                           bool
	data                                   dataOptions
}

func sinfo(s *session, args []string) error {
	v := &clusterView{session: s}
	o := s.options()
	o.BoolVarP(&v.all, "all", "a", false, "hidden partitions too")
	o.BoolVar(&v.hide, "hide", false, "no hidden partitions, even for an admin")
	o.BoolVarP(&v.dead, "dead", "d", false, "only nodes that do not respond")
	o.BoolVarP(&v.responding, "responding", "r", false, "only nodes that respond")
	o.BoolVarP(&v.exact, "exact", "e", false, "merge only nodes of the same size")
	o.BoolVarP(&v.noHeader, "noheader", "h", false, "no header")
	iterate := o.IntP("iterate", "i", 0, "repeat after so many `seconds`")
	o.BoolVarP(&v.long, "long", "l", false, "more columns")
	nodes := o.StringP("nodes", "n", "", "only these nodes")
	o.BoolVarP(&v.byNode, "Node", "N", false, "a line for each node and partition")
	o.StringVarP(&v.format, "format", "o", "", "the columns, as in \"%P %D %t\"")
	o.StringVarP(&v.longFormat, "Format", "O", "", "the columns, as in \"NodeList,Gres:30\"")
	o.VarP(&v.partitions, "partition", "p", "only these partitions")
	o.BoolVarP(&v.reasons, "list-reasons", "R", false, "why nodes are down or drained, or have a bad device")
	o.BoolVarP(&v.brief, "summarize", "s", false, "a line for each partition")
	o.StringVarP(&v.sort, "sort", "S", "", "the order, as in \"#P,-t\"")
	o.VarP(&v.states, "states", "t", "only nodes in these states")
	o.BoolVarP(&v.reservations, "reservation", "T", false, "list reservations")
	o.Bool("noconvert", false, "as without it: memory is in MiB")
	v.data.addFlags(o)
	o.ignore(oneCluster, "clusters/M= federation local")
	o.ignore("nothing more is logged", "verbose/v")
	o.aliases = map[string]string{"partitions": "partition"}
	if err := o.fromEnvironment("SINFO_ALL=all SINFO_PARTITION=partition SINFO_SORT=sort SLURM_CLUSTERS=clusters"); err != nil {
		return err
	}
	if err := o.parse(args); err != nil {
		return err
	}
	hasLayout := v.long || v.byNode || v.reasons || v.brief
	if v.format+v.longFormat == "" && !hasLayout {
		if err := o.fromEnvironment("SINFO_FORMAT=format"); err != nil {
			return err
		}
	}
	names, err := hostlist.Expand(*nodes, maxHosts)
	if err != nil {
		return err
	}
	v.nodes = names
	if o.NArg() > 0 {
		return fmt.Errorf("Unrecognized option: %s", o.Arg(0))
	}
	for _, state := range v.states {
		for part := range strings.SplitSeq(state, "&") {
			if stateTest(part) == nil {
				s.complain("Bad state string: %q", part)
				return fmt.Errorf("valid states: %s", strings.Join(mapped(nodeStates, func(s nodeState) string { return s.name }), ","))
			}
		}
	}
	return s.repeat(*iterate, func() error { return v.show(*iterate > 0) })
}

type nodeState struct {
	name  string
	holds func(*node) bool
}

func never(*node) bool { return false }

var nodeStates = []nodeState{
	{"down", (*node).isDown},
	{"idle", func(n *node) bool { return strings.HasPrefix(n.completeState(), "IDLE") }},
	{"allocated", func(n *node) bool { return n.Tasks > 0 && !n.isDown() }},
	{"mixed", func(n *node) bool { return strings.HasPrefix(n.completeState(), "MIXED") && !n.isDrained() }},
	{"drain", (*node).isDrained},
	{"drained", func(n *node) bool { return n.plainState() == "drained" }},
	{"draining", func(n *node) bool { return n.plainState() == "draining" }},
	{"drng", func(n *node) bool { return n.plainState() == "draining" }},
	{"no_respond", (*node).isSilent},
	{"completing", (*node).isCompleting},
	{"planned", (*node).isPlanned},
	{"plnd", (*node).isPlanned},
	{"cloud", func(n *node) bool { return n.Job != "" }},
	{"reserved", func(n *node) bool { return n.isReserved }},
	{"resv", func(n *node) bool { return n.isReserved }},
	{"maint", func(n *node) bool { return n.isInMaintenance }},
	{"all", always[node]},
	{"unknown", never}, {"future", never}, {"fail", never}, {"reboot", never},
	{"perfctrs", never}, {"power_down", never}, {"powered_down", never}, {"powering_down", never}, {"powering_up", never},
}

// stateTest is the test for a state's name, which may be abbreviated and have a tilde for "not". It is nil for an unknown name.
func stateTest(text string) func(*node) bool {
	name, negated := strings.CutPrefix(strings.ToLower(text), "~")
	at := slices.IndexFunc(nodeStates, func(s nodeState) bool { return s.name == name })
	if at < 0 {
		at = slices.IndexFunc(nodeStates, func(s nodeState) bool { return strings.HasPrefix(s.name, name) && name != "" })
	}
	if at < 0 {
		return nil
	}
	return func(n *node) bool { return nodeStates[at].holds(n) != negated }
}

func (v *clusterView) wants(n *node) bool {
	inState := v.states == nil || slices.ContainsFunc(v.states, func(state string) bool {
		return !slices.ContainsFunc(strings.Split(state, "&"), func(part string) bool { return !stateTest(part)(n) })
	})
	switch {
	case v.dead && !n.isSilent(), v.responding && n.isSilent(), v.reasons && n.reason() == "":
		return false
	}
	return inState && list(v.nodes).has(n.Name)
}

func (v *clusterView) show(repeats bool) error {
	if v.reservations {
		return v.showReservations()
	}
	c, err := v.clusterWithReservations()
	if err != nil {
		return err
	}
	var hidden []string
	if !v.all && v.partitions == nil {
		hidden, err = v.hiddenPartitions(v.hide)
		if err != nil {
			return err
		}
	}
	c.partitions = slices.DeleteFunc(c.partitions, func(p *partition) bool { return !v.partitions.has(p.Name) || slices.Contains(hidden, p.Name) })
	if v.data.wanted() {
		nodes := slices.DeleteFunc(c.nodes, func(n *node) bool {
			inPartition := v.partitions == nil || slices.ContainsFunc(n.partitions, v.partitions.has)
			return !inPartition || !v.wants(n)
		})
		return v.data.write(v.session, "nodes", mapped(nodes, nodeData))
	}
	if (v.long || repeats) && !v.noHeader {
		v.printDate()
	}
	f := v.nodeFields()
	t, order := v.table(f, c)
	groups := v.group(c, t)
	if v.byNode {
		slices.SortStableFunc(groups, func(a, b *nodeGroup) int { return hostlist.Compare(a.nodes[0].Name, b.nodes[0].Name) })
	}
	f.sort(groups, cmp.Or(v.sort, order))
	t.writeAll(v.session, groups, !v.noHeader)
	return nil
}

func (v *clusterView) table(f fields[nodeGroup], c *cluster) (t table[nodeGroup], order string) {
	partitionWidth, nodeWidth := 9, 9
	for _, p := range c.partitions {
		partitionWidth = max(partitionWidth, len(f.byLetter('P').text(&nodeGroup{partition: p})))
	}
	for _, n := range c.nodes {
		nodeWidth = max(nodeWidth, len(n.Name)+1)
	}
	format, order := "%{P}P %.5a %.10l %.6D %.6t %N", "#P,-t"
	switch {
	case v.brief:
		format = "%{P}P %.5a %.10l %.16F %N"
	case v.byNode && v.long:
		format, order = "%{N}N %.6D %.{P}P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E", ""
	case v.byNode:
		format, order = "%{N}N %.6D %.{P}P %6t", ""
	case v.reasons && v.long:
		format, order = "%20E %12U %19H %6t %N", "E"
	case v.reasons:
		format, order = "%20E %9u %19H %N", "E"
	case v.long:
		format = "%{P}P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
	}
	format = strings.NewReplacer("{P}", fmt.Sprint(partitionWidth), "{N}", fmt.Sprint(nodeWidth)).Replace(format)
	if v.longFormat != "" && v.format == "" {
		t = f.long(v.longFormat, allNodeLetters, func(name string) { v.complain("Invalid job format specification: %s", name) })
	} else {
		t = f.short(cmp.Or(v.format, format), allNodeLetters, func(name string) { v.say("Invalid node format specification: %s", name) })
	}
	for i, c := range t { // the default partition keeps its star when its name is cut
		if c.field != nil && c.letter == 'P' && c.width > 1 {
			cut := *c.field
			cut.text = func(g *nodeGroup) string {
				if g.partition.Default {
					return g.partition.Name[:min(len(g.partition.Name), c.width-1)] + "*"
				}
				return g.partition.Name
			}
			t[i].field = &cut
		}
	}
	return t, order
}

// group merges the nodes that agree in all distinguishing columns.
func (v *clusterView) group(c *cluster, t table[nodeGroup]) (groups []*nodeGroup) {
	showsEmptyPartitions := !v.byNode && !v.reasons && slices.ContainsFunc(t, namesPartition)
	byKey := map[string]*nodeGroup{}
	members := map[[2]string]bool{} // by key and node, since a node may be in several partitions
	for _, p := range c.partitions {
		nodes := slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return !v.wants(n) })
		if len(nodes) == 0 && showsEmptyPartitions {
			groups = append(groups, &nodeGroup{partition: p})
		}
		for _, n := range nodes {
			key := v.key(&nodeGroup{p, []*node{n}}, t)
			if byKey[key] == nil {
				byKey[key] = &nodeGroup{partition: p}
				groups = append(groups, byKey[key])
			}
			if member := [2]string{key, n.Name}; !members[member] {
				members[member] = true
				byKey[key].nodes = append(byKey[key].nodes, n)
			}
		}
	}
	for _, g := range groups {
		slices.SortFunc(g.nodes, func(a, b *node) int { return hostlist.Compare(a.Name, b.Name) })
	}
	return groups
}

func namesPartition(c column[nodeGroup]) bool { return c.field != nil && c.header == "PARTITION" }

func (v *clusterView) key(g *nodeGroup, t table[nodeGroup]) string {
	if v.byNode {
		return g.partition.Name + " " + g.nodes[0].Name
	}
	var key strings.Builder
	for _, c := range t {
		if namesPartition(c) {
			key.WriteString(g.partition.Name + "\x00")
		} else if c.field != nil && (c.kind == distinguishing || c.kind == amount && v.exact) {
			key.WriteString(c.text(g) + "\x00")
		}
	}
	return key.String()
}
