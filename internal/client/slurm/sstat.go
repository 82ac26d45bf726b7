package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

// statusView is one run of sstat.
type statusView struct {
	*session
	listing
	allSteps, keepUnits bool
	columns             []statusField
}

func sstat(s *session, args []string) error {
	v := &statusView{session: s}
	o := s.options()
	o.BoolVarP(&v.allSteps, "allsteps", "a", false, "all running steps of a job, and not only the first")
	format := o.StringP("format", "o", "", "the columns, as in JobID,MaxRSS,AveCPU%12")
	listFields := o.BoolP("helpformat", "e", false, "list the columns")
	ids := o.StringP("jobs", "j", "", "the jobs or steps, as in 7,8.0,9.batch")
	o.BoolVar(&v.keepUnits, "noconvert", false, "show all sizes in bytes")
	v.addFlags(o)
	o.ignore("nothing more is logged", "verbose/v")
	o.refuse("nodes do not report the ids of processes", "pidformat/i")
	o.aliases = map[string]string{"fields": "format"}
	if err := o.parse(args); err != nil {
		return err
	}
	if err := o.refusal(); err != nil {
		return err
	}
	if *listFields {
		s.print("%s", strings.Join(mapped(v.allFields(), func(f statusField) string { return f.name }), " "))
		return nil
	}
	refs, badID := parseRefs(append([]string{*ids}, o.Args()...))
	if badID != "" {
		return fmt.Errorf("Bad job/step specified: %s", badID)
	}
	if refs == nil {
		return errors.New("You didn't give me any jobs to stat.")
	}
	if err := v.readFormat(*format); err != nil {
		return err
	}
	return v.show(refs)
}

func (v *statusView) show(refs []ref) error {
	jobs, err := v.jobs(query{refs: refs, steps: true})
	if err != nil {
		return err
	}
	v.writeHeader(v.session, mapped(v.columns, func(f statusField) cell { return cell{f.name, f.width} }))
	for _, r := range refs {
		own := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return named([]*job{j}, []ref{r}) == nil })
		own = slices.DeleteFunc(own, func(j *job) bool { return j.state == pending })
		if len(own) == 0 {
			v.complain("couldn't get steps for job %d", r.number)
		}
		for _, j := range own {
			if err := v.showSteps(j, r.step); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *statusView) showSteps(j *job, id string) error {
	steps := slices.DeleteFunc(j.steps(), func(s *jobStep) bool {
		isWanted := s.ID == id || id == "" && (v.allSteps || s.ID != slurmspec.BatchStep)
		return s.Outcome != nil || !isWanted
	})
	switch {
	case len(steps) == 0 && id != "":
		v.complain("StepId=%s.%s not found running.", j.id(), id)
	case len(steps) == 0 && j.state != running:
		v.complain("no steps running for job %s", j.id())
	case len(steps) > 1 && !v.allSteps:
		number := func(s *jobStep) int {
			n, _ := strconv.Atoi(s.ID) // Other names come first.
			return n
		}
		steps = []*jobStep{slices.MinFunc(steps, func(a, b *jobStep) int { return cmp.Compare(number(a), number(b)) })}
	}
	statuses, err := v.awaitSamples(j, steps)
	for _, status := range statuses {
		v.writeRow(v.session, mapped(v.columns, func(f statusField) cell { return cell{f.value(status), f.width} }))
	}
	return err
}

const (
	// firstSamplesTimeout is the age by which a node has reported a step's first samples, if it takes any.
	firstSamplesTimeout = 8 * time.Second
	samplesInterval     = 500 * time.Millisecond
)

// awaitSamples returns what some steps have used so far. It waits a moment for those that have just begun.
func (v *statusView) awaitSamples(j *job, steps []*jobStep) ([]*stepStatus, error) {
	deadline := time.Now().Add(firstSamplesTimeout)
	for len(steps) > 0 {
		series, err := v.taskSeries(j)
		if err != nil {
			return nil, err
		}
		statuses := mapped(steps, func(s *jobStep) *stepStatus { return statusOf(s, series) })
		isEarly := slices.ContainsFunc(statuses, func(s *stepStatus) bool {
			return s.sampled < s.tasks() && time.Since(s.StartTime) < firstSamplesTimeout
		})
		if !isEarly || time.Now().After(deadline) || !sleep(v.ctx, samplesInterval) {
			return statuses, nil
		}
	}
	return nil, nil
}

// taskSeries returns the series Tasks of the job's running attempts, each merged into one row.
func (v *statusView) taskSeries(j *job) (all []model.Series, _ error) {
	for _, attempt := range j.attempts {
		params := &client.GetProfileParams{Task: &attempt.Task, Attempt: &attempt.Number, Points: new(1)}
		page, err := client.Decode[model.Profile](v.api.GetProfile(v.ctx, j.Project, j.Location, j.ID, params))
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(page.Series, func(s model.Series) bool { return s.Name != profile.Tasks || len(s.Rows) == 0 })...)
	}
	return all, nil
}
