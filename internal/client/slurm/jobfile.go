package slurm

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

var notInID = lazyregexp.New(`^[^a-z]+|[^a-z0-9]+`)

// jobID makes a job's id from its name. An id has Google's form and must be unique, which a name in Slurm need not be.
func jobID(name string) string {
	stem := strings.Trim(notInID.ReplaceAllString(strings.ToLower(name), "-"), "-")
	stem = strings.TrimRight(model.Truncate(stem, 40), "-")
	return cmp.Or(stem, "job") + "-" + strings.ToLower(rand.Text()[:10])
}

// draft is the submission as a job of Google's. What the search for nodes may change is kept apart from the objects.
type draft struct {
	job, spec, options object
	variables          map[string]string
	text               string
	slurm              slurmspec.Script
	elements           int // of the array; 0 without one

	shape                shape
	queues, required     []string
	exclusive, allMemory bool
	limit, minLimit      time.Duration
	queueLimit           model.Duration
}

// draft translates the options.
func (b *submission) draft() (*draft, error) {
	d := &draft{job: object{}, spec: object{}, options: object{}, text: b.script, queues: b.partitions}
	if err := b.readSize(); err != nil {
		return nil, err
	}
	parts := []func(*draft) error{
		b.addOpenMode, b.addSharing, b.addLimits, b.addMoments, b.addSignal, b.addProfile,
		b.addEnvironment, b.addArray, b.addAccount, b.addOrder, b.addDependencies,
	}
	for _, add := range parts {
		if err := add(d); err != nil {
			return nil, err
		}
	}
	if b.given.Changed("requeue") && !b.NoRequeue {
		d.retryOnLostNode()
	}
	d.slurm = b.Script
	choice, err := b.readNodeChoice(d)
	if err != nil {
		return nil, err
	}
	d.required = choice.required
	if err := b.chooseShape(d, choice); err != nil {
		return nil, err
	}
	b.lowerLimit(d)
	return d, nil
}

// maxParallelism is Google's limit.
const maxParallelism = 5000

// file writes the job as it stands.
func (d *draft) file() []byte {
	nodes := d.shape.nodes
	slurm := d.slurm
	slurm.Tasks = d.shape.tasks
	memory, isExclusive := d.reservedMemory()

	options := maps.Clone(d.options)
	options["slurm"] = &slurm
	options["devices"] = d.shape.devices
	options["exclusive"] = isExclusive
	if len(d.queues) > 0 {
		options["queue"] = d.queues[0]
		options["otherQueues"] = d.queues[1:]
	}

	script := object{"script": object{"text": d.text}}
	spec := maps.Clone(d.spec)
	spec["runnables"] = []object{script}
	spec["computeResource"] = object{"cpuMilli": d.shape.cpus * 1000, "memoryMib": max(1, memory)}
	spec["environment"] = object{"variables": d.variables}
	if d.limit > 0 {
		spec["maxRunDuration"] = model.Duration(d.limit)
	}
	if nodes > 1 {
		// Only the first node runs the script. The others wait at the barrier, and serve srun meanwhile.
		spec["runnables"] = []object{script, {"barrier": object{"name": "end"}}}
	}

	group := object{"taskSpec": spec, "taskCount": max(d.elements, 1) * nodes}
	switch {
	case nodes > 1 && d.elements > 0:
		options["gangSize"] = nodes
		slurm.GangSize = nodes
	case nodes > 1:
		group["taskCountPerNode"] = 1
	}
	if slurm.Throttle > 0 || slurm.GangSize > 0 {
		group["parallelism"] = nodes * min(cmp.Or(slurm.Throttle, d.elements), d.elements, maxParallelism/nodes)
	}

	job := maps.Clone(d.job)
	job["taskGroups"] = []object{group}
	job["candor"] = options
	encoded, _ := json.Marshal(job) // It holds only texts, numbers, flags and times that have been checked.
	return encoded
}

// reservedMemory is what each node must have. One amount cannot be all the memory of
// nodes that differ, so a job that wants that keeps those nodes to itself.
func (d *draft) reservedMemory() (mib int64, isExclusive bool) {
	if !d.allMemory {
		return int64(d.shape.memory), d.exclusive
	}
	amounts := mapped(d.shape.hosts, func(n *node) int64 { return n.MemoryMiB })
	if len(amounts) == 0 {
		return 0, true
	}
	return slices.Min(amounts), d.exclusive || slices.Min(amounts) < slices.Max(amounts)
}

// maxRetries is Google's limit.
const maxRetries = 10

func (d *draft) retryOnLostNode() {
	lostNodeCodes := []int{model.ExitPreempted, model.ExitNodeLost, model.ExitRebooted, model.ExitRecreated}
	d.spec["maxRetryCount"] = maxRetries
	d.spec["lifecyclePolicies"] = []object{{"action": "RETRY_TASK", "actionCondition": object{"exitCodes": lostNodeCodes}}}
}

func (b *submission) addOpenMode(*draft) error {
	b.Append = strings.EqualFold(b.openMode, "append")
	if !b.Append && !strings.EqualFold(b.openMode, "truncate") {
		return invalid("open-mode")
	}
	return nil
}

// addSharing applies --exclusive. A job that would share its nodes only with some others shares them with none.
func (b *submission) addSharing(d *draft) error {
	if !slices.Contains([]string{"", "node", "exclusive", "user", "mcs", "topo"}, strings.ToLower(b.exclusive)) {
		return invalid("exclusive")
	}
	d.exclusive = b.exclusive != ""
	d.allMemory = b.size.allMemory
	// An amount for each CPU or GPU grows with the node that the job gets, which is not known yet.
	b.AllMemory = d.allMemory || d.exclusive && b.MemoryPerCPU+b.MemoryPerGPU > 0
	return nil
}

var errArray = errors.New("Invalid job array specification")

func (b *submission) addArray(d *draft) error {
	if b.array == "" {
		return nil
	}
	list, throttle, _ := strings.Cut(strings.Trim(b.array, "[]"), "%")
	elements, err := indexes.Parse(strings.TrimSuffix(list, "]"))
	if err != nil {
		return errArray
	}
	b.Throttle, err = strconv.Atoi(cmp.Or(throttle, "0"))
	if err != nil || b.Throttle < 0 {
		return errArray
	}
	b.Array = indexes.Fold(elements)
	b.SpreadIDs = true
	d.elements = len(elements)
	return nil
}

func (b *submission) addProfile(d *draft) error {
	options := d.options
	for _, series := range splitList(strings.ToLower(b.profile)) {
		switch series {
		case "none", "task":
			if options["profile"] == nil {
				options["profile"] = series
			}
		case "all", "energy", "lustre", "filesystem", "network":
			options["profile"] = "all"
		default:
			return misuse{fmt.Errorf("Invalid --profile=%s option", b.profile)}
		}
	}
	// Candor samples all series at one interval, so the shortest counts.
	var intervals []float64
	for _, pair := range splitList(b.frequency) {
		seconds, err := strconv.ParseFloat(pair[strings.IndexByte(pair, '=')+1:], 64)
		isInRange := seconds >= 0 && seconds <= 3600 // It is false for NaN too.
		if err != nil || !isInRange {
			return invalid("acctg-freq")
		}
		if seconds > 0 {
			intervals = append(intervals, seconds)
		}
	}
	if len(intervals) > 0 {
		options["profileInterval"] = fmt.Sprint(slices.Min(intervals), "s")
	}
	return nil
}
