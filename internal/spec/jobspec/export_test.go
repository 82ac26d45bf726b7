package jobspec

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
