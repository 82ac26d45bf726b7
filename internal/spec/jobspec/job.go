// Package jobspec turns the bytes of a job file into a checked job with
// Google's defaults. It is pure, and internal to Candor.
//
// Package syntax makes a tree of the bytes. Parse walks that tree beside the
// descriptors of Google's own types, and then checks what the values mean.
package jobspec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/machinetype"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// MaxBytes is the size of the largest job.
const MaxBytes = model.MaxJobBytes

// Error is the mistakes of one job, in the order of its lines. It wraps a
// *model.Error of the kind InvalidArgument.
type Error = syntax.Error

// Problem is one mistake.
type Problem = syntax.Problem

// Job is a Batch v1 job with the fields that Google's Go types lack. Demand,
// NotApplied and Secrets are for a job that Parse and SettleMachineTypes have accepted.
type Job struct {
	Batch  *batchpb.Job
	Extras Extras
	// Defaults has the amounts that Parse filled in. It is stored with the job's demand, not with its spec.
	Defaults model.Defaults

	source    *syntax.Node       // nil for a stored job
	described []machinetype.Type // what a cloud has said of its machine types, or of its template's
	hasShare  bool               // Its machine type has sized its tasks.
}

// FlawedError is the *Error of a file whose structure could be read. It has what there is of the job,
// so that the server can look for the job's queue and dependencies, and report all mistakes at once.
type FlawedError struct {
	error
	Job *Job
}

func (f *FlawedError) Unwrap() error { return f.error }

// Parse reads and checks a job file, names the job and fills in Google's defaults. All of
// its mistakes come back in one *Error.
func Parse(data []byte, name model.JobName) (*Job, error) {
	root, err := parseTree(data)
	if err != nil {
		return nil, err
	}
	var r reader
	job := r.job(root)
	job.source = root
	// A value that could not be read is absent, which is no second mistake.
	c := checker{Problems: r.Problems}
	asked := job.group().GetTaskSpec().GetComputeResource()
	job.Defaults = model.Defaults{CPU: asked.GetCpuMilli() == 0, Memory: asked.GetMemoryMib() == 0}
	c.job(job, name)
	if !c.Any() {
		return job, nil
	}
	c.Locate(job.lines())
	return nil, &FlawedError{error: c.Err(), Job: job}
}

// lines reads the file again, so that only a refused one pays for a record of every field's line.
func (j *Job) lines() map[string]int {
	locator := reader{lines: map[string]int{}}
	if j.source != nil {
		locator.job(j.source)
	}
	return locator.lines
}

// Locate gives lines to the mistakes that a caller has found in a job from Parse.
func (j *Job) Locate(problems []Problem) { syntax.Locate(problems, j.lines()) }

func parseTree(data []byte) (*syntax.Node, error) {
	if len(data) > MaxBytes {
		return nil, syntax.Refusal("", 0, tooLarge)
	}
	root, err := syntax.Parse(data, "taskGroups")
	if mistake, ok := errors.AsType[*Error](err); ok {
		mistake.Problems[0].Path = canonicalPath(mistake.Problems[0].Path)
	}
	return root, err
}

const tooLarge = "the job is larger than the limit of 1 MiB (1048576 bytes); move long scripts and data to a volume or an image"

// MarshalJSON is JSON with enums by name.
func (j *Job) MarshalJSON() ([]byte, error) { return j.JSON(false) }

// JSON is the job as Google writes it, with the extras in place.
func (j *Job) JSON(enumNumbers bool) ([]byte, error) {
	batch, err := protojson.MarshalOptions{UseEnumNumbers: enumNumbers}.Marshal(j.Batch)
	if err != nil {
		return nil, fmt.Errorf("encode job: %w", err)
	}
	var out bytes.Buffer
	if err := json.Compact(&out, batch); err != nil { // protojson's spacing varies by build
		return nil, fmt.Errorf("encode job: %w", err)
	}
	if j.Extras.IsZero() {
		return out.Bytes(), nil
	}
	extras, err := json.Marshal(j.Extras)
	if err != nil {
		return nil, fmt.Errorf("encode job's extras: %w", err)
	}
	if out.Len() == len("{}") {
		return extras, nil
	}
	extras[0] = ','
	return append(out.Bytes()[:out.Len()-1], extras...), nil
}

func (j *Job) group() *batchpb.TaskGroup { return first(j.Batch.GetTaskGroups()) }

// first is nil for an empty list, which the getters of batchpb allow.
func first[T any](list []*T) *T {
	if len(list) == 0 {
		return nil
	}
	return list[0]
}
