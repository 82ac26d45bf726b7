package cli

import (
	"context"
	"regexp"
	"strconv"
	"time"

	"github.com/candor-batch/candor/openapi/client"
)

// longPoll is how long the server is asked to hold a request that has no news.
const longPoll = 30 * time.Second

// jobRef names a job.
type jobRef struct{ project, location, id string }

var (
	fullJobName = regexp.MustCompile(`^projects/([^/.]+)/locations/([^/.]+)/jobs/([^/.]+)$`)
	bareID      = regexp.MustCompile(`^[\w-]+$`)
)

func parseJobName(name string) (jobRef, error) {
	parts := fullJobName.FindStringSubmatch(name)
	if parts == nil {
		return jobRef{}, Usagef("%q is not a job; give its id, its number, or projects/P/locations/L/jobs/ID", name)
	}
	return jobRef{parts[1], parts[2], parts[3]}, nil
}

// findJob resolves a job's id, full name or number. No id begins with a digit, so
// a number is never mistaken for one.
func (a *app) findJob(ctx context.Context, arg string) (jobRef, error) {
	if number, err := strconv.ParseInt(arg, 10, 64); err == nil {
		job, err := client.Decode[client.JobSummary](a.api.GetJobSummary(ctx, number))
		if err != nil {
			return jobRef{}, err
		}
		return parseJobName(job.Name)
	}
	if bareID.MatchString(arg) {
		return jobRef{a.project, a.location, arg}, nil
	}
	return parseJobName(arg)
}

// poll returns the job when it finishes or the time limit is up. If a version is
// given, it also returns as soon as the job has a newer one.
func (a *app) poll(ctx context.Context, job jobRef, version *int64, limit time.Duration) (client.JobSummary, error) {
	return client.Decode[client.JobSummary](a.api.WaitForJob(ctx, job.project, job.location, job.id,
		&client.WaitForJobParams{Version: version, Timeout: seconds(limit)}))
}

func (a *app) explain(ctx context.Context, job jobRef) (client.Explanation, error) {
	return client.Decode[client.Explanation](a.api.ExplainJob(ctx, job.project, job.location, job.id))
}

func seconds(d time.Duration) *string {
	return new(strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s")
}

func finished(job client.JobSummary) bool {
	return job.State == client.JobStateSucceeded || job.State == client.JobStateFailed || job.State == client.JobStateCancelled
}
