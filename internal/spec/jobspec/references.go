package jobspec

import "github.com/candor-batch/candor/internal/spec/syntax"

// Reference is a name in a job file, of something that only the server can look for.
type Reference struct{ Path, Name string }

// QueueReference has no name if the job names no queue, or one that Parse has refused.
func (j *Job) QueueReference() Reference {
	queue := j.options().Queue
	switch {
	case !QueueForm.Matches(queue):
		return Reference{}
	case j.Batch.GetLabels()[queueLabel] == queue:
		return Reference{"labels." + queueLabel, queue}
	}
	return Reference{"candor.queue", queue}
}

// JobReferences lists the jobs that this one waits for, without those that Parse has refused.
func (j *Job) JobReferences() (references []Reference) {
	add := func(path, job string) {
		if isJobReference(job) && len(references) < maxAfter+maxDependencies {
			references = append(references, Reference{path, job})
		}
	}
	for i, after := range j.options().After {
		add(syntax.Index("candor.after", i)+".job", after.Job)
	}
	for i, dependency := range j.Extras.Dependencies {
		for _, job := range sortedKeys(dependency.Items) {
			add(syntax.Index("dependencies", i)+".items"+syntax.PathKey(job), job)
		}
	}
	return references
}
