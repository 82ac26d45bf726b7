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
	err := proto.Unmarshal(spec, job.Batch)
	if err == nil && len(extras) > 0 {
		err = json.Unmarshal(extras, &job.Extras)
	}
	if err != nil {
		return nil, fmt.Errorf("decode a stored job: %w", err)
	}
	return job, nil
}
