package batchapi

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/rest"
)

// jobJSON returns a function that turns the results of a method into those of a rest.Handler.
func jobJSON(r *rest.Request) func(*jobspec.Job, error) (any, error) {
	return func(job *jobspec.Job, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		body, err := encodeJob(r, job)
		return rest.JSON(body), err
	}
}

func encodeJob(r *rest.Request, job *jobspec.Job) ([]byte, error) {
	if isFromSDK(r) {
		HideNotes(job.Batch)
	}
	return job.JSON(r.EnumNumbers)
}

// messageJSON is jobJSON for any other message.
func messageJSON(r *rest.Request) func(proto.Message, error) (any, error) {
	return func(m proto.Message, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		loose, err := protojson.MarshalOptions{UseEnumNumbers: r.EnumNumbers}.Marshal(m)
		if err != nil {
			return nil, err
		}
		var body bytes.Buffer
		// protojson's spacing varies by build.
		if err := json.Compact(&body, loose); err != nil {
			return nil, err
		}
		// protojson leaves out a zero, and success is to show its exit code. Within a
		// string the quotes would be escaped, so only the field can match.
		return rest.JSON(bytes.ReplaceAll(body.Bytes(), []byte(`"taskExecution":{}`), []byte(`"taskExecution":{"exitCode":0}`))), nil
	}
}
