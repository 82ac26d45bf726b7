package jobspec

import (
	"maps"
	"strings"
	"unicode/utf8"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// Launcher makes the model.Launch of each of the job's attempts. It is nil for a job that starts as on Google.
func (j *Job) Launcher() *slurmspec.Launcher {
	if script := j.options().Slurm; script != nil {
		return script.Launcher()
	}
	return nil
}

// amendDemand adds what follows from candor.slurm.
func (j *Job) amendDemand(d *model.Demand) {
	if script := j.options().Slurm; script != nil {
		script.Amend(d)
	}
}

// maxSlurmText bounds the texts that the engine keeps in memory for each job.
const maxSlurmText = 4096

var umaskForm = syntax.Pattern(`[0-7]{1,4}`, "an octal number such as 022")

// googlesLabels are the job's labels without that of its account, whose value has a wider form than Google's.
func (j *Job) googlesLabels() map[string]string {
	labels := j.Batch.GetLabels()
	if script := j.options().Slurm; script != nil && labels[slurmspec.AccountLabel] == script.Account {
		labels = maps.Clone(labels)
		delete(labels, slurmspec.AccountLabel)
	}
	return labels
}

func (c *checker) slurm(s *slurmspec.Script, g *batchpb.TaskGroup) {
	const at = "candor.slurm"
	texts := map[string]string{
		"name": s.Name, "comment": s.Comment, "command": s.Command, "constraint": s.Constraint, "workDir": s.WorkDir,
		"submitDir": s.SubmitDir, "submitHost": s.SubmitHost, "input": s.Input, "output": s.Output, "error": s.Error,
	}
	for _, field := range sortedKeys(texts) {
		text := texts[field]
		if len(text) > maxSlurmText || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			c.Failf(at+"."+field, "must be UTF-8 text of at most %d bytes, with no NUL", maxSlurmText)
		}
	}
	if s.Name == "" {
		c.Failf(at+".name", "is required")
	}
	c.Optional(at+".umask", s.Umask, umaskForm)
	c.Optional(at+".account", s.Account, slurmspec.AccountForm)
	counts := map[string]int{"throttle": s.Throttle, "gangSize": s.GangSize, "tasks": s.Tasks, "tasksPerNode": s.TasksPerNode, "cpusPerTask": s.CPUsPerTask}
	for _, field := range sortedKeys(counts) {
		c.Between(at+"."+field, int64(counts[field]), 0, maxTasks)
	}
	elements, err := indexes.Parse(s.Array)
	switch {
	case first(g.GetTaskSpec().GetRunnables()).GetScript() == nil:
		c.Failf(at, "needs a script as the first runnable")
	case s.Array == "":
		tasksAreNodes := hasBarrier(g) && g.GetTaskCountPerNode() == 1
		if g.GetTaskCount() > 1 && !tasksAreNodes {
			c.Failf(at, "has no array, so its tasks are nodes: they need taskCountPerNode 1, and a barrier after the script")
		}
	case err != nil:
		c.Failf(at+".array", "%v", err)
	case int64(len(elements)*max(s.GangSize, 1)) != g.GetTaskCount():
		c.Failf(at+".array", "has %d indexes, but taskCount is %d", len(elements), g.GetTaskCount())
	case s.GangSize > 1 && !hasBarrier(g):
		c.Failf(at+".gangSize", "needs a barrier after the script")
	}
}

// slurmGangs checks that the elements of an array are the job's gangs.
func (c *checker) slurmGangs(o *Options) {
	if o.Slurm != nil && int64(o.Slurm.GangSize) != o.GangSize {
		c.Failf("candor.slurm.gangSize", "is %d, but candor.gangSize is %d; make them agree", o.Slurm.GangSize, o.GangSize)
	}
}
