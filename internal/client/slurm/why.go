package slurm

import (
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// maxExplained bounds the explanations that one listing asks the scheduler for.
const maxExplained = 200

// explain gives the jobs that wait or have failed their full reasons and estimated starts.
func (v *queueView) explain(jobs []*job) error {
	found := map[int64]model.Explanation{}
	for i, j := range jobs {
		if !j.showsReason() {
			continue
		}
		if _, known := found[j.Number]; !known {
			if len(found) == maxExplained {
				v.warn("only the first %d jobs are looked into, and not the %d rows after them; name those with -j", maxExplained, len(jobs)-i)
				return nil
			}
			e, err := client.Decode[model.Explanation](v.api.ExplainJob(v.ctx, j.Project, j.Location, j.ID))
			if err != nil && !refusedAs(err, model.NotFound) {
				return v.loadFailure("jobs", err)
			}
			found[j.Number] = e
		}
		e := found[j.Number]
		j.why = fullReason(j, e)
		if j.state == pending && e.Estimate != nil {
			j.start = e.Estimate.StartTime
		}
	}
	return nil
}

// fullReason puts an explanation on one line.
func fullReason(j *job, e model.Explanation) string {
	if j.state != pending || len(e.Blockers) == 0 {
		return e.Summary
	}
	return blockersOnALine(e.Blockers)
}

func blockersOnALine(blockers []model.Blocker) string {
	var parts []string
	for _, b := range blockers {
		text := b.Message
		for cause := b; len(cause.Causes) > 0; {
			cause = cause.Causes[0]
			text += ": " + cause.Message
		}
		if b.Fix != "" {
			text += " (fix: " + b.Fix + ")"
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}
