package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// These exit codes of Slurm's scancel are the low bytes of its error numbers.
const (
	exitDenied     = 210
	exitNoSuchStep = 225
	exitPending    = 228
)

func scancel(s *session, args []string) error {
	var f filter
	var signals signalOptions
	o := s.options()
	o.VarP(&f.accounts, "account", "A", "only jobs of these projects")
	o.VarP(&f.names, "name", "n", "only jobs of these names")
	o.VarP(&f.partitions, "partition", "p", "only jobs of these partitions")
	o.VarP(&f.reservations, "reservation", "R", "only jobs that name this reservation")
	o.VarP(&f.states, "state", "t", "only jobs that are PENDING, or RUNNING")
	o.VarP(&f.users, "user", "u", "only jobs of these owners")
	nodes := o.StringP("nodelist", "w", "", "only jobs on these nodes")
	me := o.Bool("me", false, "only your jobs")
	quiet := o.BoolP("quiet", "Q", false, "a signal for a job that has ended is no error")
	o.StringVarP(&signals.name, "signal", "s", "", "send this signal to the job's steps, and do not cancel it")
	o.BoolVarP(&signals.batch, "batch", "b", false, "signal only the batch shell")
	o.BoolVarP(&signals.full, "full", "f", false, "signal all of the job's processes")
	o.ignore(oneCluster, "clusters/M= sibling=")
	o.ignore("nothing more is logged", "verbose/v")
	o.ignore("the server always passes it on", "ctld")
	o.refuse("there is no QOS and no wckey to choose jobs by", "qos/q= wckey=")
	o.refuse("there are no burst buffers", "hurry/H")
	o.refuse("it asks no questions; list the jobs with squeue first", "interactive/i")
	o.aliases = map[string]string{"jobname": "name", "states": "state"}
	err := o.fromEnvironment("SCANCEL_ACCOUNT=account SCANCEL_BATCH=batch SCANCEL_FULL=full " +
		"SCANCEL_NAME=name SCANCEL_PARTITION=partition SCANCEL_STATE=state SCANCEL_USER=user")
	if err != nil {
		return err
	}
	if err := o.parse(args); err != nil {
		return err
	}
	refs, bad := parseRefs(o.Args())
	badState := f.readStates()
	hasFilter := *me || *nodes != "" || len(slices.Concat(f.accounts, f.names, f.partitions, f.reservations, f.states, f.users)) > 0
	switch {
	case bad != "":
		return fmt.Errorf("Invalid job id %s", bad)
	case badState != "":
		return s.fail("Invalid job state specified: %s\nValid job states are PENDING, RUNNING, and SUSPENDED", badState)
	case refs == nil && !hasFilter:
		return errors.New("No job identification provided")
	}
	if err := signals.read(s, refs); err != nil {
		return err
	}
	caller, err := s.caller()
	if err != nil {
		return err
	}
	f.nodes, err = s.knownNodes(*nodes)
	if err != nil {
		return err
	}
	// A filter alone reaches only one's own jobs, as in Slurm, unless one is an admin.
	isOwnByDefault := f.users == nil && refs == nil && caller.Role != "admin"
	if *me || isOwnByDefault {
		f.users = list{caller.User}
	} else {
		f.users, err = s.owners(f.users)
		if err != nil {
			return err
		}
	}
	var result error
	var ofJobs []ref
	for _, r := range refs {
		if r.step == "" {
			ofJobs = append(ofJobs, r)
		} else {
			result = cmp.Or(s.signalStep(&signals, r, &f), result)
		}
	}
	if refs != nil && ofJobs == nil {
		return result
	}
	return cmp.Or(s.cancelOrSignal(&signals, ofJobs, &f, *quiet || hasFilter), result)
}

// cancelOrSignal acts on the live jobs that pass the filter. Unless it is quiet, it complains of a named job that cannot be signalled.
func (s *session) cancelOrSignal(o *signalOptions, refs []ref, f *filter, quiet bool) error {
	jobs, err := s.jobs(query{refs: refs})
	if err != nil {
		return err
	}
	var toCancel, toSignal []*job
	for _, j := range f.keep(jobs) {
		switch {
		case !j.isLive():
		case o.cancels(j):
			toCancel = append(toCancel, j)
		default:
			toSignal = append(toSignal, j)
		}
	}
	cancelErr := s.cancel(toCancel)
	tried, signalErr := s.signalJobs(o, toSignal)
	if o.signal != kill && !quiet {
		signalErr = cmp.Or(s.complainOfUnsignalled(refs, toSignal, tried), signalErr)
	}
	return cmp.Or(cancelErr, signalErr)
}

// byJob gathers the parts of each job, in the order in which the jobs first come.
func byJob(jobs []*job) (all [][]*job) {
	positions := map[int64]int{}
	for _, j := range jobs {
		at, isKnown := positions[j.Number]
		if !isKnown {
			at = len(all)
			positions[j.Number] = at
			all = append(all, nil)
		}
		all[at] = append(all[at], j)
	}
	return all
}

// cancel takes the waiting jobs first, so that none starts in the room that a cancelled job frees.
func (s *session) cancel(jobs []*job) (result error) {
	slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(len(a.Attempts), len(b.Attempts)) })
	for _, parts := range byJob(jobs) {
		number := parts[0].Number
		err := s.cancelParts(parts)
		if refusedAs(err, model.PermissionDenied) {
			s.complain("Kill job error on job id %d: Access/permission denied", number)
			result = exit(exitDenied)
		} else if err != nil && !refusedAs(err, model.NotFound) {
			return fmt.Errorf("Kill job error on job id %d: %w", number, err)
		}
	}
	return result
}

// cancelParts cancels some live parts of one job, or the job itself if they are all that it has.
func (s *session) cancelParts(parts []*job) error {
	j := parts[0]
	tasks := tasksOf(parts)
	liveTasks := 0
	for _, part := range s.split(nil, j.JobRecord, j.jobRequest) {
		if part.isLive() {
			liveTasks += part.members.Len()
		}
	}
	if tasks.Len() == liveTasks {
		_, err := client.Decode[struct{}](s.api.CancelJob(s.ctx, j.Project, j.Location, j.ID, client.CancelJobJSONRequestBody{}))
		return err
	}
	_, err := client.Decode[struct{}](s.api.CancelTasks(s.ctx, j.Project, j.Location, j.ID, client.CancelTasksRequest{Tasks: tasks.String()}))
	return err
}
