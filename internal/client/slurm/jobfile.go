package slurm

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
)

var notInID = regexp.MustCompile(`^[^a-z]+|[^a-z0-9]+`)

// jobID is a job's id in Google's form, which is unique, as a name in Slurm is not.
func jobID(name string) string {
	stem := strings.Trim(notInID.ReplaceAllString(strings.ToLower(name), "-"), "-")
	return strings.TrimRight(cmp.Or(stem[:min(len(stem), 40)], "job"), "-") + "-" + strings.ToLower(rand.Text()[:10])
}

// jobFile is the submission as a job of Google's.
func (b *submission) jobFile() ([]byte, error) {
	spec, options := object{}, object{"queue": b.partition, "hold": b.hold, "excludeNodes": b.exclude, "slurm": &b.SlurmScript}
	group := object{"taskSpec": spec}
	job := object{"taskGroups": []any{group}, "candor": options}
	runnables := []object{{"script": object{"text": b.script}}}
	shape, err := b.shape()
	if err != nil {
		return nil, err
	}
	spec["computeResource"] = object{"cpuMilli": shape.cpus * 1000, "memoryMib": max(1, b.MemoryPerNode+b.MemoryPerCPU*shape.cpus)}
	options["devices"], options["nodeSelector"] = shape.devices, shape.selector
	if shape.nodes > 1 { // the further nodes wait at the barrier, and serve srun meanwhile
		group["taskCount"], group["taskCountPerNode"], runnables = shape.nodes, 1, append(runnables, object{"barrier": object{"name": "end"}})
	}
	spec["runnables"] = runnables
	if b.reservation != "" {
		job["allocationPolicy"] = object{"instances": []object{{"policy": object{"reservation": b.reservation}}}}
	}
	if b.Append = strings.EqualFold(b.openMode, "append"); !b.Append && !strings.EqualFold(b.openMode, "truncate") {
		return nil, misuse{errors.New("Invalid --open-mode specification")}
	}
	if options["after"], err = b.after(); err != nil {
		return nil, err
	}
	spec["environment"] = object{"variables": b.environment()}
	if err := cmp.Or(b.addArray(group, shape.nodes), b.addTimes(spec, options), b.addProfile(options)); err != nil {
		return nil, err
	}
	return json.Marshal(job)
}

func (b *submission) addArray(group object, nodes int) error {
	if b.array == "" {
		return nil
	}
	list, throttle, throttled := strings.Cut(strings.Trim(b.array, "[]"), "%")
	elements, err := indexes.Parse(list)
	if throttled && err == nil {
		b.Throttle, err = strconv.Atoi(throttle)
	}
	if err != nil || b.Throttle < 0 {
		return errors.New("Invalid job array specification")
	} else if nodes > 1 {
		return errors.New("Candor does not support --array with more than one node for each element")
	}
	if b.Array, group["taskCount"] = indexes.Fold(elements), len(elements); b.Throttle > 0 {
		group["parallelism"] = min(b.Throttle, len(elements), maxParallelism)
	}
	return nil
}

// maxParallelism is Google's limit.
const maxParallelism = 5000

func (b *submission) addTimes(spec, options object) error {
	if b.limit != "" {
		allowed, err := parseLimit(b.limit)
		if err != nil {
			return misuse{err}
		} else if allowed > 0 {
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
			options["profile"] = cmp.Or(options["profile"], any(series))
		case "all", "energy", "lustre", "filesystem", "network":
			options["profile"] = "all"
		default:
			return misuse{fmt.Errorf("Invalid --profile=%s option", b.profile)}
		}
	}
	shortest := 0.0
	for _, pair := range splitList(b.frequency) {
		seconds, err := strconv.ParseFloat(pair[strings.IndexByte(pair, '=')+1:], 64)
		if err != nil || !(seconds >= 0 && seconds <= 3600) {
			return misuse{errors.New("Invalid --acctg-freq specification")}
		} else if seconds > 0 && (shortest == 0 || seconds < shortest) {
			shortest, options["profileInterval"] = seconds, fmt.Sprint(seconds, "s")
		}
	}
	return nil
}

var errDependency = errors.New("Job dependency problem")

func (b *submission) after() (all []object, err error) {
	if strings.Contains(b.dependency, "?") {
		return nil, errors.New("Candor does not support ? in --dependency; all that it lists must hold")
	}
	for _, item := range splitList(b.dependency) {
		kind, ids, _ := strings.Cut(strings.ToLower(item), ":")
		if _, err := parseRef(kind); err == nil {
			kind, ids = "afterany", item
		}
		state := map[string]string{"afterok": "SUCCEEDED", "afternotok": "FAILED", "afterany": "FINISHED", "singleton": "FINISHED"}[kind]
		refs, bad := parseRefs(strings.Split(ids, ":"))
		switch {
		case kind == "singleton":
			refs, err = b.namesakes()
		case slices.Contains([]string{"after", "aftercorr", "afterburstbuffer"}, kind):
			err = fmt.Errorf("Candor does not support the dependency %s; it has afterok, afternotok, afterany and singleton", kind)
		case state == "" || bad != "" || refs == nil:
			err = errDependency
		}
		if err != nil {
			return nil, err
		}
		for _, r := range refs {
			if all = append(all, object{"job": strconv.FormatInt(r.number, 10), "state": state}); !r.isWhole() {
				b.warn("the job waits for all of array %d, not for one element", r.number)
			}
		}
	}
	return all, nil
}

func (b *submission) namesakes() (refs []ref, err error) {
	me, err := b.caller()
	if err != nil {
		return nil, err
	}
	jobs, err := b.jobs(query{})
	for _, j := range (&filter{names: list{b.Name}, users: list{me.User}}).keep(jobs) {
		refs = append(refs, ref{number: j.Number, task: -1})
	}
	return slices.CompactFunc(refs, func(a, b ref) bool { return a.number == b.number }), err
}

// notPassedOn are Candor's own settings and credentials, and what describes the job that sbatch may run in.
var notPassedOn = regexp.MustCompile(`^(CANDOR_|BATCH_(JOB|TASK|NODE|MAIN_NODE|HOSTS)_|SLURMD_|` +
	`SLURM_(JOB|ARRAY_|STEP|NTASKS|NPROCS|CPUS_|MEM_|GPUS_|RESTART_|NODE|NNODES|TASKS_|SUBMIT_|PROCID|LOCALID|GTIDS)|` +
	`(CUDA|ASCEND_RT)_VISIBLE_DEVICES$)`)

func (b *submission) environment() map[string]string {
	_, _, token := b.host.Settings()
	variables, wanted := map[string]string{}, splitExports(b.export)
	all := slices.ContainsFunc(wanted, func(word string) bool { return strings.EqualFold(word, "all") })
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case !all && !slices.Contains(wanted, name), notPassedOn.MatchString(name), len(token) > 8 && strings.Contains(value, token):
		case !utf8.ValidString(pair) || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' }):
			b.warn("the variable %s is not passed on: it is not UTF-8, or its name has a space", name)
		default:
			variables[name] = value
		}
	}
	for _, word := range wanted {
		if name, value, isPair := strings.Cut(word, "="); isPair {
			variables[name] = value
		}
	}
	return variables
}
