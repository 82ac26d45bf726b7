package jobspec

import "github.com/candor-batch/candor/internal/model"

// Read is the first half of Parse: it checks the names and types of fields, not their values.
func Read(data []byte) (*Job, error) {
	root, err := parseTree(data)
	if err != nil {
		return nil, err
	}
	var r reader
	job := r.job(root)
	if err := r.Err(); err != nil {
		return nil, err
	}
	return job, nil
}

// Complete is the second half of Parse: it checks every field, names the job and fills in Google's defaults.
// Mistakes come back as an *Error, and may leave the job half completed.
func (j *Job) Complete(name model.JobName) error {
	var c checker
	c.job(j, name)
	return c.Err()
}
