package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

// longPoll is how long the server is asked to hold a request that has no news.
const longPoll = 30 * time.Second

// jobRef names a job, or one of its tasks.
type jobRef struct {
	project, location, id string

	number  int64  // set if the job was named by its number, as an array always is
	task    *int   // the index of the one task that was named, or nil for the whole job
	peers   int    // how many tasks follow that one in its element, which then spans nodes
	element string // how that task was named, such as 77_30
}

// label is what a message calls the job or the task. It keeps to a number, because sbatch's users never see an id.
func (j jobRef) label() string {
	if j.element == "" && j.number != 0 {
		return fmt.Sprint("job ", j.number)
	}
	return cmp.Or(j.element, j.id)
}

// covers reports whether a task is the one that was named, or belongs to the element or job that was.
func (j jobRef) covers(task int) bool {
	return j.task == nil || *j.task <= task && task <= *j.task+j.peers
}

// spell is how a later command can name the job or the task, without the flags of this one.
func (j jobRef) spell() string {
	switch {
	case j.task != nil:
		return j.element
	case j.number != 0:
		return strconv.FormatInt(j.number, 10)
	case j.project == environmentProject() && j.location == environmentLocation():
		return j.id
	}
	return j.jobName().String()
}

func (j jobRef) jobName() model.JobName {
	return model.JobName{Project: j.project, Location: j.location, ID: j.id}
}

// withTaskFlag narrows the job to the task that --task names, if that flag was given.
func (j jobRef) withTaskFlag(cmd *cobra.Command, task int) (jobRef, error) {
	if !cmd.Flags().Changed("task") {
		return j, nil
	}
	if j.task != nil {
		return j, Usagef("%s is one task already; leave out --task", j.element)
	}
	j.task = &task
	return j, nil
}

var (
	fullJobName = lazyregexp.New(`^projects/([^/.]+)/locations/([^/.]+)/jobs/([^/.]+)$`)
	bareID      = lazyregexp.New(`^[\w-]+$`)
	elementID   = lazyregexp.New(`^(\d{1,18})_(\d{1,18})$`)
	uidForm     = lazyregexp.New(`^[a-z][a-z0-9-]{36}0$`)
)

func parseJobName(name string) (jobRef, error) {
	parts := fullJobName.FindStringSubmatch(name)
	if parts == nil {
		return jobRef{}, Usagef("%q is not a job; give its id, number or uid, projects/P/locations/L/jobs/ID, or one element such as 77_30", name)
	}
	return jobRef{project: parts[1], location: parts[2], id: parts[3]}, nil
}

// findJob resolves a job's id, full name, number or uid, or an element of an array. No id
// begins with a digit, so a number is never mistaken for one.
func (a *app) findJob(ctx context.Context, arg string) (jobRef, error) {
	if number, err := strconv.ParseInt(arg, 10, 64); err == nil {
		return a.findByNumber(ctx, number)
	}
	if parts := elementID.FindStringSubmatch(arg); parts != nil {
		number, _ := strconv.ParseInt(parts[1], 10, 64) // The pattern bounds both numbers.
		index, _ := strconv.Atoi(parts[2])
		return a.findElement(ctx, number, index)
	}
	byID := jobRef{project: a.project, location: a.location, id: arg}
	switch {
	case uidForm.MatchString(arg):
		return a.findByIDOrUID(ctx, byID)
	case bareID.MatchString(arg):
		return byID, nil
	}
	return parseJobName(arg)
}

// findByNumber also takes the number that an element of an array has as its SLURM_JOB_ID.
func (a *app) findByNumber(ctx context.Context, number int64) (jobRef, error) {
	array, task, isElement := slurmspec.ElementOf(number)
	if !isElement {
		job, _, err := a.numbered(ctx, number)
		return job, err
	}
	job, tasks, err := a.numbered(ctx, array)
	if refusedAs(err, "NOT_FOUND") || err == nil && task >= tasks {
		return jobRef{}, Usagef("job number %d was not found", number)
	}
	if err != nil {
		return jobRef{}, err
	}
	options, err := a.arrayOptions(ctx, job)
	return job.withElement(strconv.FormatInt(number, 10), task, options), err
}

// withElement narrows the job to the element that has a task. An element of several nodes goes by its first task, which runs the script.
func (j jobRef) withElement(name string, task int, options arrayOptions) jobRef {
	j.task = new(task - task%options.size())
	j.peers = options.size() - 1
	j.element = name
	return j
}

// numbered returns the job of a number, and how many tasks it has.
func (a *app) numbered(ctx context.Context, number int64) (job jobRef, tasks int, err error) {
	summary, err := client.Decode[client.JobSummary](a.api.GetJobSummary(ctx, number))
	if err != nil {
		return jobRef{}, 0, err
	}
	job, err = parseJobName(summary.Name)
	job.number = number
	return job, view.Total(summary.Tasks), err
}

func (a *app) findElement(ctx context.Context, number int64, index int) (jobRef, error) {
	job, tasks, err := a.numbered(ctx, number)
	if err != nil {
		return jobRef{}, err
	}
	options, err := a.arrayOptions(ctx, job)
	if err != nil {
		return jobRef{}, err
	}
	position, err := positionOfElement(number, options.Slurm, tasks/options.size(), index)
	return job.withElement(fmt.Sprintf("%d_%d", number, index), position*options.size(), options), err
}

// arrayOptions are the fields of a job that say what its elements are.
type arrayOptions struct {
	Slurm    *slurmspec.Job // It is nil unless the job is from sbatch.
	GangSize int
}

// size is how many tasks each element has.
func (o arrayOptions) size() int { return max(1, o.GangSize) }

func (a *app) arrayOptions(ctx context.Context, job jobRef) (arrayOptions, error) {
	type stored struct{ Candor arrayOptions }
	spec, err := client.Decode[stored](a.api.GetJob(ctx, job.project, job.location, job.id))
	return spec.Candor, err
}

// elementNames gives each task's name, such as 77_30, if the job is an array of sbatch's that was named by its number.
func (a *app) elementNames(ctx context.Context, job jobRef) (names []string, err error) {
	if job.number == 0 {
		return nil, nil
	}
	options, err := a.arrayOptions(ctx, job)
	if err != nil || options.Slurm == nil {
		return nil, err
	}
	elements, _ := indexes.Parse(options.Slurm.Array) // A job that is no array has none.
	for _, index := range elements {
		name := fmt.Sprintf("%d_%d", job.number, index)
		names = append(names, slices.Repeat([]string{name}, options.size())...)
	}
	return names, nil
}

// positionOfElement counts the elements before one. An array of sbatch's has indexes of its own.
// The elements of any other job are its tasks or gangs, as squeue shows them.
func positionOfElement(number int64, sbatch *slurmspec.Job, count, index int) (int, error) {
	elements := indexes.Range(0, count)
	if sbatch != nil && sbatch.Array == "" {
		return 0, Usagef("job %d is not an array, so it has no element %d; name it as %[1]d", number, index)
	}
	if sbatch != nil {
		elements, _ = indexes.ParseSet(sbatch.Array) // The server has checked it.
	}
	position, exists := elements.Position(index)
	if !exists {
		return 0, Usagef("job %d has no element %d; its elements are %s", number, index, view.Indexes(elements))
	}
	return position, nil
}

// findByIDOrUID resolves a word that may be either. A job that has it as its id wins.
func (a *app) findByIDOrUID(ctx context.Context, byID jobRef) (jobRef, error) {
	_, err := a.poll(ctx, byID, nil, 0)
	if !refusedAs(err, "NOT_FOUND") && !refusedAs(err, "PERMISSION_DENIED") {
		return byID, err
	}
	params := &client.ListJobSummariesParams{Filter: new("uid=" + strconv.Quote(byID.id))}
	page, listErr := client.Decode[client.JobSummaryPage](a.api.ListJobSummaries(ctx, "-", "-", params))
	switch {
	case listErr != nil:
		return jobRef{}, listErr
	case len(page.Jobs) == 0:
		return jobRef{}, err
	}
	return parseJobName(page.Jobs[0].Name)
}

// poll returns the job when it finishes or the time limit is up. If a version is
// given, it also returns as soon as the job has a newer one.
func (a *app) poll(ctx context.Context, job jobRef, version *int64, limit time.Duration) (client.JobSummary, error) {
	return client.Decode[client.JobSummary](a.api.WaitForJob(ctx, job.project, job.location, job.id,
		&client.WaitForJobParams{Version: version, Timeout: seconds(limit)}))
}

func (a *app) explain(ctx context.Context, job jobRef) (client.Explanation, error) {
	if job.task != nil {
		return client.Decode[client.Explanation](a.api.ExplainTask(ctx, job.project, job.location, job.id, *job.task))
	}
	return client.Decode[client.Explanation](a.api.ExplainJob(ctx, job.project, job.location, job.id))
}

func seconds(d time.Duration) *string {
	return new(strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s")
}

func finished(job client.JobSummary) bool {
	return job.State == client.JobStateSucceeded || job.State == client.JobStateFailed || job.State == client.JobStateCancelled
}
