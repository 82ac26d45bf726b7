package jobspec

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// Update has the fields of a job that can be changed after its submission. Nil keeps a field.
type Update struct {
	MaxRunDuration *model.Duration `json:"maxRunDuration"` // zero for no limit
	Priority       *int64          `json:"priority"`
	Nice           *int64          `json:"nice"`
	Parallelism    *int64          `json:"parallelism"` // zero for the default
	BeginTime      *time.Time      `json:"beginTime"`
	// Queue also replaces the job's other queues, with OtherQueues.
	Queue       *string  `json:"queue"`
	OtherQueues []string `json:"otherQueues"`
	// After also replaces afterAny, with AfterAny.
	After    *[]After          `json:"after"`
	AfterAny bool              `json:"afterAny"`
	Slurm    *slurmspec.Update `json:"slurm"`
}

// Apply changes a stored job, and the demand that its submission has made of it. It holds the
// new values to the rules of a job file. New dependencies still lack their numbers.
func (j *Job) Apply(u *Update, d *model.Demand) error {
	c := &checker{}
	gang := j.Demand().Gang
	j.updateBatch(c, u)
	j.updateOptions(c, u)
	c.options(j)
	changed := j.Demand()
	if changed.Gang != gang {
		c.Failf("parallelism", "cannot be changed, because that many tasks of this job start together")
	}
	if err := c.Err(); err != nil {
		return err
	}
	d.MaxRunDuration = changed.MaxRunDuration
	d.Nice = changed.Nice
	d.Parallelism = changed.Parallelism
	d.BeginTime = changed.BeginTime
	if u.Priority != nil {
		d.Priority = changed.Priority
	}
	if u.Queue != nil {
		d.Queue = changed.Queue
		d.OtherQueues = changed.OtherQueues
	}
	if u.After != nil {
		d.After = changed.After
		d.AfterAny = changed.AfterAny
	}
	if u.Slurm != nil {
		d.Slurm = changed.Slurm
	}
	return nil
}

func (j *Job) updateBatch(c *checker, u *Update) {
	g := j.group()
	if u.Priority != nil {
		j.Batch.Priority = *u.Priority
		c.Between("priority", *u.Priority, 0, maxPriority)
	}
	if u.Parallelism != nil {
		g.Parallelism = *u.Parallelism
		c.parallelism(j)
	}
	switch limit := u.MaxRunDuration; {
	case limit == nil:
	case *limit == 0:
		g.TaskSpec.MaxRunDuration = nil
	default:
		g.TaskSpec.MaxRunDuration = durationpb.New(time.Duration(*limit))
		if !isInRange(g.GetTaskSpec().GetMaxRunDuration()) {
			c.Failf("maxRunDuration", "%v", syntax.ErrDurationRange)
		}
	}
}

func (j *Job) updateOptions(c *checker, u *Update) {
	if u.Nice != nil {
		j.ownOptions().Nice = *u.Nice
	}
	if u.BeginTime != nil {
		j.ownOptions().BeginTime = u.BeginTime.UTC()
	}
	if u.Queue != nil {
		j.ownOptions().Queue = *u.Queue
		j.ownOptions().OtherQueues = u.OtherQueues
		if _, isLabelled := j.Batch.GetLabels()[queueLabel]; isLabelled {
			j.Batch.Labels[queueLabel] = *u.Queue
		}
	} else if u.OtherQueues != nil {
		c.Failf("otherQueues", "goes only with queue")
	}
	if u.After != nil {
		j.ownOptions().After = *u.After
		j.ownOptions().AfterAny = u.AfterAny
	} else if u.AfterAny {
		c.Failf("afterAny", "goes only with after")
	}
	switch script := j.options().Slurm; {
	case u.Slurm == nil:
	case script == nil:
		c.Failf("slurm", "can be changed only in a job that sbatch has submitted")
	default:
		u.Slurm.Apply(&script.Job)
	}
}

// ownOptions is the job's candor object, which it makes if there is none.
func (j *Job) ownOptions() *Options {
	if j.Extras.Candor == nil {
		j.Extras.Candor = &Options{}
	}
	return j.Extras.Candor
}
