package slurm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// maxDeviceRequests bounds the entries of each option that names devices.
const maxDeviceRequests = 16

// deviceRequest asks for devices of one kind. The largest of its counts is what each node needs.
type deviceRequest struct {
	name, kind              string // in lower case; any kind will do if it is empty
	perNode, perTask, total int
}

func (r deviceRequest) isGPU() bool { return r.name == "gpu" }

func (r deviceRequest) String() string { return strings.TrimSuffix(r.name+":"+r.kind, ":") }

// gpus adds up the requests for GPUs of all kinds.
func (z *size) gpus() (sum deviceRequest) {
	for _, r := range z.devices {
		if r.isGPU() {
			sum.perNode += r.perNode
			sum.perTask += r.perTask
			sum.total += r.total
		}
	}
	return sum
}

// request finds or adds the request that NAME or NAME:TYPE belongs to.
func (z *size) request(name, kind string) *deviceRequest {
	for i := range z.devices {
		r := &z.devices[i]
		if r.name == name && (r.kind == kind || r.kind == "" || kind == "") {
			r.kind = cmp.Or(r.kind, kind)
			return r
		}
	}
	z.devices = append(z.devices, deviceRequest{name: name, kind: kind})
	return &z.devices[len(z.devices)-1]
}

var gresForm = lazyregexp.New(`^(?:gres[:/])?([^:=]+)(?::([^:=]+?))??(?:[:=](\d{1,9}))?$`)

// readDevices reads the options that ask for devices.
func (b *submission) readDevices() error {
	z := &b.size
	if b.given.Changed("gpus-per-socket") && z.sockets == 0 {
		return b.conflictOverGPUs("--gpus-per-socket option requires --sockets-per-node specification")
	}
	options := []struct {
		name, prefix string
		apply        func(r *deviceRequest, count int)
	}{
		{"gres", "", func(r *deviceRequest, count int) { r.perNode = count }},
		{"gpus-per-node", "gpu:", func(r *deviceRequest, count int) { r.perNode = count }},
		{"gpus-per-socket", "gpu:", func(r *deviceRequest, count int) { r.perNode = count * z.sockets }},
		{"gpus", "gpu:", func(r *deviceRequest, count int) { r.total = count }},
		{"tres-per-task", "", func(r *deviceRequest, count int) { r.perTask = count }},
		{"gpus-per-task", "gpu:", func(r *deviceRequest, count int) { r.perTask = count }},
	}
	for _, option := range options {
		for i, item := range splitList(strings.ToLower(b.given.text(option.name))) {
			parts := gresForm.FindStringSubmatch(option.prefix + item)
			if parts == nil || i >= maxDeviceRequests {
				return reject(errGres, "--%s takes up to %d entries; see sbatch --help for their form", option.name, maxDeviceRequests)
			}
			count, _ := strconv.Atoi(cmp.Or(parts[3], "1")) // The pattern admits only digits.
			switch {
			case count > maxCount:
				return reject(errGres, "--%s asks for more than the limit of %d", option.name, maxCount)
			case count == 0 || item == "none":
			case option.name == "tres-per-task" && parts[1] == "cpu":
				z.cpusPerTask = cmp.Or(z.cpusPerTask, count)
			default:
				option.apply(z.request(parts[1], parts[2]), count)
			}
		}
	}
	return nil
}

// matchTasksToGPUs derives the job's tasks from its GPUs, or the reverse, where an option ties them together.
func (b *submission) matchTasksToGPUs() error {
	z := &b.size
	gpus := z.gpus()
	hasGPUs := gpus != deviceRequest{}
	switch {
	case z.cpusPerGPU > 0 && z.cpusPerTask > 0:
		return b.conflictOverGPUs("--cpus-per-gpu is mutually exclusive with --cpus-per-task")
	case z.tasksPerGPU > 0 && gpus.perTask > 0:
		return b.conflict("--gpus-per-task is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU")
	case z.tasksPerGPU > 0 && z.tasks%z.tasksPerGPU != 0:
		return b.conflictOverGPUs("Failed to validate job spec, -n/--ntasks has to be a multiple of --ntasks-per-gpu.")
	case gpus.total > 0 && z.nodeCounts.Len() > 0 && gpus.total < z.nodeCounts.At(0):
		return b.conflictOverGPUs("Failed to validate job spec, --gpus < -N")
	case gpus.total > 0 && gpus.perTask > 0:
		z.tasks = cmp.Or(z.tasks, gpus.total/gpus.perTask)
		if z.tasks*gpus.perTask != gpus.total {
			return b.conflictOverGPUs("Failed to validate job spec. Based on --gpus and --gpus-per-task number of requested tasks differ from -n/--ntasks.")
		}
	case z.tasksPerGPU > 0 && hasGPUs:
		z.tasks = cmp.Or(z.tasks, gpus.total*z.tasksPerGPU)
	case z.tasksPerGPU > 0 && z.tasks > 0:
		z.request("gpu", "").total = z.tasks / z.tasksPerGPU
	case z.tasksPerGPU > 0:
		return b.conflictOverGPUs("--ntasks-per-gpu needs either a number of GPUs or --ntasks")
	case z.memoryPerGPU > 0 && !hasGPUs:
		return b.conflictOverGPUs("--mem-per-gpu needs a number of GPUs")
	}
	if z.tasks > maxCount {
		return reject(errTooManyProcessors, "the job would have %d tasks, and the limit is %d", z.tasks, maxCount)
	}
	return nil
}

// kindsOn lists the kinds of device on some nodes that the request may mean, the commonest first.
func (r deviceRequest) kindsOn(nodes []*node) []gres {
	var matches []gres
	for _, g := range devicesOn(nodes) {
		kind := strings.ToLower(g.kind)
		hasName := strings.EqualFold(g.name, r.name) || strings.EqualFold(g.resource, r.name) || kind == r.name
		// A type may leave out its last parts, as h100 does of h100-80gb.
		hasKind := r.kind == "" || strings.HasPrefix(kind+"-", r.kind+"-")
		if !hasName || !hasKind {
			continue
		}
		if kind == r.kind {
			return []gres{g}
		}
		matches = append(matches, g)
	}
	slices.SortStableFunc(matches, func(a, b gres) int { return cmp.Compare(b.count, a.count) })
	return matches
}

func devicesOn(nodes []*node) []gres {
	counts := map[string]int64{}
	for _, n := range nodes {
		for _, d := range n.Devices {
			counts[d.Resource]++
		}
	}
	return gresList(counts)
}

// resourceChoices lists the ways to give each request one kind of the nodes' devices, the commonest kinds first.
func (z *size) resourceChoices(nodes []*node) [][]string {
	choices := [][]string{nil}
	for _, request := range z.devices {
		kinds := request.kindsOn(nodes)
		var longer [][]string
		for _, choice := range choices {
			for _, g := range kinds {
				longer = append(longer, append(slices.Clip(choice), g.resource))
			}
		}
		choices = longer
	}
	return choices
}
