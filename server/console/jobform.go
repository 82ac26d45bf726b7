package console

import (
	"encoding/json"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobform"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/rest"
)

// maxFormBytes leaves room for a job file, a script that replaces most of it, and JSON's escapes in both.
const maxFormBytes = 4 * jobspec.MaxBytes

func fillJobForm(r *rest.Request) (any, error) {
	body, err := r.Bytes(maxFormBytes)
	if err != nil {
		return nil, err
	}
	if len(body) > maxFormBytes {
		return nil, model.InvalidArgument.Errorf("the job is larger than the limit of 1 MiB")
	}
	if err := r.Validate(body); err != nil {
		return nil, err
	}
	var request struct {
		File    string
		Changes map[string]string
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, model.InvalidArgument.Errorf("the body: %v", err)
	}
	return jobform.Fill(request.File, request.Changes)
}
