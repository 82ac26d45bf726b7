package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// exitDenied is the exit code of Slurm's scancel when access is denied: the low byte of its error number.
const exitDenied = 210

func scancel(s *session, args []string) error {
	var f filter
	o := s.options()
	o.VarP(&f.accounts, "account", "A", "only jobs of these projects")
	o.VarP(&f.names, "name", "n", "only jobs of these names")
	o.VarP(&f.partitions, "partition", "p", "only jobs of these partitions")
	o.VarP(&f.reservations, "reservation", "R", "only jobs that name this reservation")
	o.VarP(&f.states, "state", "t", "only jobs that are PENDING, or RUNNING")
	o.VarP(&f.users, "user", "u", "only jobs of these owners")
	nodes := o.StringP("nodelist", "w", "", "only jobs on these nodes")
	me := o.Bool("me", false, "only your jobs")
	o.BoolP("quiet", "Q", false, "as without it: a job that has ended is no error")
	o.BoolP("full", "f", false, "as without it: all of a job's processes are ended")
	o.ignore(oneCluster, "clusters/M= sibling=")
	o.ignore("nothing more is logged", "verbose/v")
	o.unsupported = "batch/b hurry/H interactive/i qos/q signal/s wckey ctld"
	o.aliases = map[string]string{"jobname": "name", "states": "state"}
	err := o.fromEnvironment("SCANCEL_ACCOUNT=account SCANCEL_NAME=name SCANCEL_PARTITION=partition SCANCEL_STATE=state SCANCEL_USER=user")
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
	case slices.ContainsFunc(refs, func(r ref) bool { return r.step != "" }):
		return errors.New("Candor does not cancel one step; end its srun, or cancel the job")
	case refs == nil && !hasFilter:
		return errors.New("No job identification provided")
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
	jobs, err := s.jobs(query{refs: refs})
	if err != nil {
		return err
	}
	return s.cancel(slices.DeleteFunc(f.keep(jobs), func(j *job) bool { return !j.isLive() }))
}

// cancel takes the waiting jobs first, so that none starts in the room that a cancelled job frees.
func (s *session) cancel(jobs []*job) (result error) {
	var numbers []int64
	parts := map[int64][]*job{}
	slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(len(a.Attempts), len(b.Attempts)) })
	for _, j := range jobs {
		if parts[j.Number] == nil {
			numbers = append(numbers, j.Number)
		}
		parts[j.Number] = append(parts[j.Number], j)
	}
	for _, number := range numbers {
		err := s.cancelParts(parts[number])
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
