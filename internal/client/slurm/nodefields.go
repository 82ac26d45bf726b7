package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// nodeGroup is a row of sinfo: nodes that are alike in all that is printed.
type nodeGroup struct {
	partition *partition
	nodes     []*node // none, for an empty partition
}

// allNodeLetters are the fields of %all for nodes.
const allNodeLetters = "abcdefghlmnoprstuvwzABCDEFGHILMNOPRSTUVXYZ"

// ofNode makes a field of the group's first node.
func ofNode(text func(*node) string) func(*nodeGroup) string {
	return func(g *nodeGroup) string {
		if len(g.nodes) == 0 {
			return "n/a"
		}
		return text(g.nodes[0])
	}
}

// least is the smallest value, with a plus if there are larger ones.
func least(value func(*node) int64) func(*nodeGroup) string {
	return func(g *nodeGroup) string {
		if len(g.nodes) == 0 {
			return "0"
		}
		values := mapped(g.nodes, value)
		if slices.Min(values) < slices.Max(values) {
			return fmt.Sprint(slices.Min(values), "+")
		}
		return strconv.FormatInt(slices.Min(values), 10)
	}
}

// tally counts the group's nodes or CPUs. It returns the allocated ones, the idle ones, the others, and all.
func (g *nodeGroup) tally(ofCPUs bool) []string {
	var allocated, idle, other int64
	for _, n := range g.nodes {
		used, all := int64(min(n.Tasks, 1)), int64(1)
		if ofCPUs {
			used, all = n.allocated(), n.cpus()
		}
		allocated += used
		if n.isDown() || n.isDrained() {
			other += all - used
		} else {
			idle += all - used
		}
	}
	counts := []int64{allocated, idle, other, allocated + idle + other}
	return mapped(counts, func(n int64) string { return strconv.FormatInt(n, 10) })
}

func (s *session) nodeFields() (f fields[nodeGroup]) {
	f.number("# position POSITION", func(g *nodeGroup) int64 { return int64(g.partition.position) })
	f.define("P partition PARTITION", func(g *nodeGroup) string {
		if g.partition.Default {
			return g.partition.Name + "*"
		}
		return g.partition.Name
	})
	f.define("R partitionname PARTITION", func(g *nodeGroup) string { return g.partition.Name })
	f.define("a available AVAIL", func(g *nodeGroup) string { return string(g.partition.State) })
	f.define("l time TIMELIMIT", func(g *nodeGroup) string {
		return limit(time.Duration(g.partition.MaxRunDuration), span, "infinite")
	}).order = func(g *nodeGroup) float64 { return float64(uint64(g.partition.MaxRunDuration - 1)) }
	f.define("M preemptmode PREEMPT_MODE", func(g *nodeGroup) string { return g.partition.preemptMode() })

	byState := func(g *nodeGroup) float64 {
		if len(g.nodes) == 0 {
			return 0
		}
		return g.nodes[0].stateOrder()
	}
	f.define("t statecompact STATE", ofNode(func(n *node) string { return cmp.Or(shortNodeStates[n.plainState()], n.plainState()) + n.mark() })).order = byState
	f.define("T statelong STATE", ofNode(func(n *node) string { return n.plainState() + n.mark() })).order = byState
	f.define("- statecomplete STATECOMPLETE", ofNode(func(n *node) string {
		return strings.Replace(strings.ToLower(n.completeState()), "mixed+drain", "allocated+drain", 1)
	}))
	f.define("E reason REASON", ofNode(func(n *node) string { return cmp.Or(n.reason(), "none") }))
	f.define("- comment COMMENT", ofNode(func(n *node) string { return orNull(s.nodeComment(n)) }))
	f.define("H timestamp TIMESTAMP", ofNode(func(n *node) string { return s.clock.or(n.reasonTime(), unknown) }))
	f.define("u user USER", ofNode(func(n *node) string { return cmp.Or(n.reasonUser(), unknown) }))
	f.define("U userlong USER", ofNode(func(n *node) string {
		if n.reasonUser() == "" {
			return unknown
		}
		return fmt.Sprintf("%s(%d)", n.reasonUser(), s.account(n.reasonUser()).uid)
	}))
	f.define("f features AVAIL_FEATURES", ofNode(func(n *node) string { return orNull(n.features()) }))
	f.define("b features_act ACTIVE_FEATURES", ofNode(func(n *node) string { return orNull(n.features()) }))
	f.define("G gres GRES", ofNode(func(n *node) string { return orNull(n.gres()) }))
	f.define("- gresused GRES_USED", ofNode(func(n *node) string { return orNull(n.gresUsed()) }))
	f.define("n nodehost HOSTNAMES", ofNode(func(n *node) string { return n.Name }))
	f.define("o nodeaddr NODE_ADDR", ofNode(func(n *node) string { return n.Address }))
	f.define("v version VERSION", ofNode(func(n *node) string { return n.Version }))
	f.define("- allocmem ALLOCMEM", least(func(n *node) int64 { return n.Used.MemoryMiB }))

	for spelling, value := range map[string]func(*node) int64{
		"c cpus CPUS": (*node).cpus, "X sockets SOCKETS": (*node).cpus, "m memory MEMORY": func(n *node) int64 { return n.MemoryMiB },
	} {
		added := f.number(spelling, func(g *nodeGroup) int64 { return slices.Min(append(mapped(g.nodes, value), 1<<62)) })
		added.text = least(value)
		added.kind = amount
	}
	f.define("z socketcorethread S:C:T", func(g *nodeGroup) string { return least((*node).cpus)(g) + ":1:1" }).kind = amount
	f.number("D nodes NODES", func(g *nodeGroup) int64 { return int64(len(g.nodes)) }).kind = total
	f.define("A nodeai NODES(A/I)", func(g *nodeGroup) string { return strings.Join(g.tally(false)[:2], "/") }).kind = total
	f.define("F nodeaiot NODES(A/I/O/T)", func(g *nodeGroup) string { return strings.Join(g.tally(false), "/") }).kind = total
	f.define("C cpusstate CPUS(A/I/O/T)", func(g *nodeGroup) string { return strings.Join(g.tally(true), "/") }).kind = total
	f.define("N nodelist NODELIST", func(g *nodeGroup) string { return namesOf(g.nodes) }).kind = total

	f.unset("1", "p prioritytier PRIO_TIER; I priorityjobfactor PRIO_JOB_FACTOR; w weight WEIGHT; Y cores CORES; Z threads THREADS")
	f.unset("0", "d disk TMP_DISK; - port PORT")
	f.unset(notGiven, "e freemem FREE_MEM; O cpusload CPU_LOAD; V cluster CLUSTER")
	f.unset(null, "- extra EXTRA")
	f.unset("all", "g groups GROUPS; S allocnodes ALLOCNODES")
	f.unset("NO", "h oversubscribe OVERSUBSCRIBE")
	f.unset("no", "r root ROOT")
	f.unset("n/a", "L defaulttime DEFAULTTIME")
	f.unset("1-infinite", "s size JOB_SIZE")
	f.unset(unlimited, "B maxcpuspernode MAX_CPUS_PER_NODE")
	return f
}

func (p *partition) preemptMode() string {
	if p.Preemption {
		return "REQUEUE"
	}
	return "OFF"
}
