package jobspec

// Workdir returns the URL of the archive that becomes each task's working folder, or "".
func (j *Job) Workdir() string { return j.options().Workdir }

// Outputs returns the patterns of the files that are kept when a task ends.
func (j *Job) Outputs() []string { return j.options().Outputs }
