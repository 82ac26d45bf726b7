package slurm

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
)

var notInID = regexp.MustCompile(`^[^a-z]+|[^a-z0-9]+`)

// jobID makes a job's id from its name. An id has Google's form and must be unique, which a name in Slurm need not be.
func jobID(name string) string {
	stem := strings.Trim(notInID.ReplaceAllString(strings.ToLower(name), "-"), "-")
	stem = strings.TrimRight(model.Truncate(stem, 40), "-")
	return cmp.Or(stem, "job") + "-" + strings.ToLower(rand.Text()[:10])
}

// jobFile is the submission as a job of Google's.
func (b *submission) jobFile() ([]byte, error) {
	shape, err := b.shape()
	if err != nil {
		return nil, err
	}
	b.Append = strings.EqualFold(b.openMode, "append")
	if !b.Append && !strings.EqualFold(b.openMode, "truncate") {
		return nil, misuse{errors.New("Invalid --open-mode specification")}
	}
	after, err := b.after()
	if err != nil {
		return nil, err
	}
	options := object{
		"queue":        b.partition,
		"hold":         b.hold,
		"after":        after,
		"excludeNodes": b.exclude,
		"devices":      shape.devices,
		"nodeSelector": shape.selector,
		"slurm":        &b.Script,
	}
	script := object{"script": object{"text": b.script}}
	spec := object{
		"runnables":       []object{script},
		"computeResource": object{"cpuMilli": shape.cpus * 1000, "memoryMib": max(1, b.MemoryPerNode+b.MemoryPerCPU*shape.cpus)},
		"environment":     object{"variables": b.environment()},
	}
	group := object{"taskSpec": spec}
	if shape.nodes > 1 {
		group["taskCount"] = shape.nodes
		group["taskCountPerNode"] = 1
		// Only the first node runs the script. The others wait at the barrier, and serve srun meanwhile.
		spec["runnables"] = []object{script, {"barrier": object{"name": "end"}}}
	}
	job := object{"taskGroups": []any{group}, "candor": options}
	if b.reservation != "" {
		job["allocationPolicy"] = object{"instances": []object{{"policy": object{"reservation": b.reservation}}}}
	}
	if err := b.addArray(group, shape.nodes); err != nil {
		return nil, err
	}
	if err := b.addTimes(spec, options); err != nil {
		return nil, err
	}
	if err := b.addProfile(options); err != nil {
		return nil, err
	}
	return json.Marshal(job)
}

// maxParallelism is Google's limit.
const maxParallelism = 5000

var errArray = errors.New("Invalid job array specification")

func (b *submission) addArray(group object, nodes int) error {
	if b.array == "" {
		return nil
	}
	list, throttle, isThrottled := strings.Cut(strings.Trim(b.array, "[]"), "%")
	elements, err := indexes.Parse(list)
	if err != nil {
		return errArray
	}
	if isThrottled {
		b.Throttle, err = strconv.Atoi(throttle)
		if err != nil || b.Throttle < 0 {
			return errArray
		}
	}
	if nodes > 1 {
		return errors.New("Candor does not support --array with more than one node for each element")
	}
	b.Array = indexes.Fold(elements)
	group["taskCount"] = len(elements)
	if b.Throttle > 0 {
		group["parallelism"] = min(b.Throttle, len(elements), maxParallelism)
	}
	return nil
}

func (b *submission) addTimes(spec, options object) error {
	if b.limit != "" {
		allowed, err := parseLimit(b.limit)
		if err != nil {
			return misuse{err}
		}
		if allowed > 0 {
			spec["maxRunDuration"] = model.Duration(allowed)
		}
	}
	if b.begin != "" {
		begin, err := parseMoment(b.begin, b.now, true)
		if err != nil {
			b.say("%v", err)
			return misuse{errors.New("Invalid --begin specification")}
		}
		options["beginTime"] = begin.UTC().Format(time.RFC3339)
	}
	return nil
}

func (b *submission) addProfile(options object) error {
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
			return misuse{errors.New("Invalid --acctg-freq specification")}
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
