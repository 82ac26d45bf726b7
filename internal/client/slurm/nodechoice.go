package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/textfile"
	"github.com/candor-batch/candor/internal/spec/constraint"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/openapi/client"
)

// nodeChoice is what the options say about which nodes a job gets. Each list is sorted.
type nodeChoice struct {
	required, excluded []string
	only, reserved     []string // where one is not empty, the job uses no other nodes
	constraint         constraint.Expression
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// admits reports whether a node may be one of the job's. A VM or a pod belongs to the job that it was made for.
func (c *nodeChoice) admits(n *node) bool {
	isListed := c.only == nil || has(c.only, n.Name)
	isReserved := c.reserved == nil || has(c.reserved, n.Name)
	return n.Job == "" && isListed && isReserved && !has(c.excluded, n.Name) && c.constraint.Each.Matches(n.Labels)
}

// fewest is how many nodes it takes to have those that are asked for by name or by count.
func (c *nodeChoice) fewest() int {
	counted := 0
	for _, count := range c.constraint.Counts {
		counted += count.Nodes
	}
	return max(counted, len(c.required))
}

// among returns those of the nodes from which a job of so many could be made, or nil if it could not.
func (c *nodeChoice) among(nodes []*node, count int) []*node {
	if len(c.constraint.Same) == 0 && c.suffice(nodes, count) {
		return nodes
	}
	for _, term := range c.constraint.Same {
		if alike := matching(nodes, term); c.suffice(alike, count) {
			return alike
		}
	}
	return nil
}

func (c *nodeChoice) suffice(nodes []*node, count int) bool {
	if len(nodes) < count {
		return false
	}
	required := nodesWhere(nodes, func(n *node) bool { return has(c.required, n.Name) })
	isShort := func(wanted constraint.Count) bool { return len(matching(nodes, wanted.Term)) < wanted.Nodes }
	return len(required) == len(c.required) && !slices.ContainsFunc(c.constraint.Counts, isShort)
}

func nodesWhere(nodes []*node, holds func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !holds(n) })
}

func matching(nodes []*node, term constraint.Term) []*node {
	return nodesWhere(nodes, func(n *node) bool { return term.Matches(n.Labels) })
}

// readNodeChoice reads the options that choose nodes, and adds them to the job.
func (b *submission) readNodeChoice(d *draft) (*nodeChoice, error) {
	c := &nodeChoice{}
	var err error
	c.required, err = readHosts("nodelist", b.nodeList, strings.Contains(b.nodeList, "/"))
	if b.nodeFile != "" {
		c.required, err = readHosts("nodefile", b.nodeFile, true)
	}
	if err != nil {
		return nil, err
	}
	c.excluded, err = readHosts("exclude", b.exclude, strings.Contains(b.exclude, "/"))
	if err != nil {
		return nil, err
	}
	c.constraint, err = constraint.Parse(b.Constraint)
	if err != nil {
		return nil, reject(errFeature, "--constraint: %v", err)
	}
	if at := slices.IndexFunc(c.required, func(name string) bool { return has(c.excluded, name) }); at >= 0 {
		return nil, reject(errNodeName, "%s is both asked for and excluded", c.required[at])
	}
	// A job that cannot use all of the listed nodes chooses among them, as in newer releases of Slurm.
	if len(b.size.allowedCounts(len(c.required))) == 0 {
		c.only = c.required
		c.required = nil
	}
	d.options["requiredNodes"] = hostlist.Fold(c.required)
	d.options["nodes"] = hostlist.Fold(c.only)
	d.options["excludeNodes"] = hostlist.Fold(slices.SortedFunc(slices.Values(c.excluded), hostlist.Compare))
	if selector := selectorOf(b.Constraint); selector != nil {
		d.options["nodeSelector"] = selector
	} else {
		d.options["constraint"] = b.Constraint
	}
	c.reserved, err = b.addReservation(d)
	return c, err
}

var (
	selectorForm = lazyregexp.New(`^[^=&,|*\[(]+=[^&,|*\[(]*$`)
	hostComment  = lazyregexp.New(`#.*`)
)

// selectorOf translates a constraint that is only whole labels, since a selector holds for pods too. It is nil for any other.
func selectorOf(text string) map[string]string {
	selector := map[string]string{}
	for label := range strings.SplitSeq(strings.ReplaceAll(text, ",", "&"), "&") {
		key, value, _ := strings.Cut(strings.TrimSpace(label), "=")
		if _, repeated := selector[key]; repeated || !selectorForm.MatchString(label) {
			return nil
		}
		selector[key] = value
	}
	return selector
}

// readHosts expands a host list, or a file of them.
func readHosts(option, text string, isFile bool) ([]string, error) {
	if isFile {
		content, err := textfile.Read(text)
		if err != nil {
			return nil, misuse{fmt.Errorf("Invalid --%s node file: %w", option, err)}
		}
		text = strings.Join(strings.Fields(hostComment.ReplaceAllString(content, "")), ",")
	}
	names, err := hostlist.Expand(text, maxCount)
	if err != nil {
		return nil, reject(errNodeName, "--%s: %v", option, err)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

var errReservation = errors.New("Requested reservation is invalid")

// addReservation names the job's reservation, and returns its nodes if it is one of own nodes.
func (b *submission) addReservation(d *draft) ([]string, error) {
	if len(b.reservations) == 0 {
		return nil, nil
	}
	name := b.reservations[0]
	if len(b.reservations) > 1 {
		b.warn("a job has one reservation, so it waits for %s", name)
	}
	d.job["allocationPolicy"] = object{"instances": []object{{"policy": object{"reservation": name}}}}
	d.variables["SLURM_JOB_RESERVATION"] = name
	known, err := client.Decode[struct {
		Reservations []model.ReservationStatus
		Warnings     []string
	}](b.api.ListReservations(b.ctx))
	isListComplete := err == nil && len(known.Warnings) == 0
	at := slices.IndexFunc(known.Reservations, func(r model.ReservationStatus) bool { return r.Name == name })
	switch {
	case at >= 0:
		return readHosts("reservation", known.Reservations[at].Nodes, false)
	case isListComplete && name != model.NoReservation && !strings.Contains(name, "/"):
		return nil, reject(errReservation, "there is no reservation %s for this project; scontrol show reservation lists them", name)
	}
	return nil, nil
}

// checkNames refuses a job that names a node, a feature or a device that the cluster has never heard of.
func (b *submission) checkNames(c *cluster, choice *nodeChoice) error {
	for _, name := range slices.Concat(choice.required, choice.only) {
		if !c.knows(name) {
			return reject(errNodeName, "there is no node %s; sinfo -N lists them", name)
		}
	}
	if at := slices.IndexFunc(choice.excluded, func(name string) bool { return !c.knows(name) }); at >= 0 {
		b.warn("--exclude names %s, and there is no such node", choice.excluded[at])
	}
	features := choice.constraint.Each.Labels()
	for _, count := range choice.constraint.Counts {
		features = append(features, count.Term.Labels()...)
	}
	for _, feature := range features {
		alone, _ := constraint.Parse(feature) // It is a word of an expression that has been read.
		// A whole label may be one of a pool's machines, which are yet to be made.
		if !strings.Contains(feature, "=") && len(matching(c.nodes, alone.Each)) == 0 {
			return reject(errFeature, "no node has the feature %s; sinfo -o '%%N %%f' lists them", feature)
		}
	}
	for _, request := range b.size.devices {
		if len(request.kindsOn(c.nodes)) == 0 {
			return reject(errGres, "no node has %s; sinfo -o '%%N %%G' lists their devices", request)
		}
	}
	return nil
}
