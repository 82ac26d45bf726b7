package jobspec

import (
	"encoding/json"
	"fmt"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"
)

// Stored decodes a completed job from its two stored parts.
func Stored(spec, extras []byte) (*Job, error) {
	job := &Job{Batch: &batchpb.Job{}}
	if err := proto.Unmarshal(spec, job.Batch); err != nil {
		return nil, fmt.Errorf("decode a stored job: %w", err)
	}
	if len(extras) == 0 {
		return job, nil
	}
	if err := json.Unmarshal(extras, &job.Extras); err != nil {
		return nil, fmt.Errorf("decode a stored job's extras: %w", err)
	}
	return job, nil
}
