package agentapi

import (
	"fmt"
	"maps"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

// slurmJob is what all tasks of an sbatch job are told.
type slurmJob struct {
	agentproto.Slurm
	elements []int // the index of each task, in an array
}

func (a *API) slurmJob(stored *store.Job, job *jobspec.Job) *slurmJob {
	if stored.Demand.Slurm == nil {
		return nil
	}
	s := &slurmJob{Slurm: agentproto.Slurm{SlurmScript: *job.Extras.Candor.Slurm, Authority: a.Authority}}
	s.Variables = map[string]string{
		"CANDOR_URL": a.URL, "CANDOR_PROJECT": stored.Name.Project, "CANDOR_LOCATION": stored.Name.Location,
		"SLURM_JOB_ACCOUNT": stored.Name.Project, "SLURM_JOB_PARTITION": stored.Queue, "SLURM_JOB_USER": stored.Owner,
		"SLURM_JOB_ID": fmt.Sprint(stored.Number),
	}
	if s.elements, _ = indexes.Parse(s.Array); s.elements != nil { // no array gives none
		for name, value := range map[string]any{
			"JOB_ID": stored.Number, "TASK_COUNT": len(s.elements), "TASK_STEP": indexes.Step(s.elements),
			"TASK_MIN": s.elements[0], "TASK_MAX": s.elements[len(s.elements)-1],
		} {
			s.Variables["SLURM_ARRAY_"+name] = fmt.Sprint(value)
		}
	}
	return s
}

// slurmTask adds what belongs to one attempt.
func (a *API) slurmTask(s *slurmJob, to *agentproto.Assignment) *agentproto.Slurm {
	id, own := to.Attempt, s.Slurm
	own.Variables = maps.Clone(own.Variables)
	own.Variables["CANDOR_TOKEN"] = a.Guard.JobToken(id, to.JobUID, to.AssignTime)
	if s.elements != nil {
		own.Variables["SLURM_JOB_ID"] = fmt.Sprint(model.ElementID(id.Job, id.Task))
		own.Variables["SLURM_ARRAY_TASK_ID"] = fmt.Sprint(s.elements[id.Task])
	}
	// The key lets its holder run commands as the job, so it lasts for one attempt too, except
	// where the nodes of an allocation must share it.
	purpose := "srun " + to.JobUID
	if spansNodes := s.elements == nil && to.TaskCount > 1; !spansNodes {
		purpose += fmt.Sprintf(" %d %d", id.Task, id.Number)
	}
	own.StepSeed = a.Key.For(purpose)
	return &own
}
