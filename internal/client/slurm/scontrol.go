package slurm

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/openapi/client"
)

const scontrolOperands = ` COMMAND

  show job|step|node|partition|reservation [NAME]
  show hostnames|hostlist|hostlistsorted [LIST]
  ping
  hold|release|requeue|requeuehold JOB...
  update JobId=JOB [TimeLimit=[+|-]TIME] [Priority=N] [Nice=N] [Partition=NAMES] [JobName=NAME]
    [Comment=TEXT] [ArrayTaskThrottle=N] [StartTime=TIME] [Dependency=LIST]
  update NodeName=NODES State=DRAIN|DOWN|RESUME|UNDRAIN [Reason=TEXT]`

// control is one run of scontrol.
type control struct {
	*session
	oneLine, all bool
	data         dataOptions
}

// abbreviates reports whether a word begins one of Slurm's keywords, with at least so many letters.
func abbreviates(word, keyword string, letters int) bool {
	return len(word) >= letters && strings.HasPrefix(keyword, strings.ToLower(word))
}

func scontrol(s *session, args []string) error {
	c := &control{session: s}
	o := s.options()
	o.BoolVarP(&c.oneLine, "oneliner", "o", false, "a line for each record")
	o.BoolVarP(&c.all, "all", "a", false, "hidden partitions too")
	o.CountP("details", "d", "as without it")
	c.data.addFlags(o)
	o.ignore(oneCluster, "clusters/M= federation local sibling")
	o.ignore("nothing more or less is logged", "verbose/v quiet/Q")
	if err := o.parse(args); err != nil {
		return err
	}
	if o.NArg() == 0 {
		return s.fail("scontrol: give a command; there is no interactive mode")
	}
	switch word, rest := o.Arg(0), o.Args()[1:]; {
	case abbreviates(word, "show", 3):
		return c.show(rest)
	case abbreviates(word, "ping", 3):
		return c.ping()
	case abbreviates(word, "hold", 4) || abbreviates(word, "uhold", 5):
		return c.changeJobs(word, rest, c.holder(true))
	case abbreviates(word, "release", 3):
		return c.changeJobs(word, rest, c.holder(false))
	case abbreviates(word, "requeue", 3):
		return c.changeJobs(word, rest, c.requeuer(false))
	case abbreviates(word, "requeuehold", 8):
		return c.changeJobs(word, rest, c.requeuer(true))
	case abbreviates(word, "update", 1) && slices.ContainsFunc(rest, isAboutJobs):
		return c.updateJobs(rest)
	case abbreviates(word, "update", 1):
		return c.updateNodes(rest)
	case slices.Contains(strings.Fields("create delete reconfigure reboot suspend resume shutdown top token notify listpids write setdebug"), word):
		return s.fail("scontrol: error: Candor does not support the command %s", word)
	default:
		return s.fail("invalid keyword: %s", word)
	}
}

func (c *control) ping() error {
	if err := c.connect(); err != nil {
		return err
	}
	host := c.host.Server().Hostname()
	_, err := client.Read(c.api.CheckReadiness(c.ctx))
	if err == nil {
		c.print("Slurmctld(primary) at %s is UP", host)
		return nil
	}
	c.print("Slurmctld(primary) at %s is DOWN", host)
	return exit(1)
}

// jobChange changes the jobs that a ref names. If it may not, it returns Slurm's words for the refusal.
type jobChange func(ref, []*job) (refusal string, err error)

// changeJobs applies a change to each job that is named. It goes on past one that cannot be changed.
func (c *control) changeJobs(keyword string, words []string, change jobChange) (result error) {
	if len(words) == 0 {
		return c.fail("too few arguments for keyword:%s", keyword)
	}
	for _, word := range splitList(strings.Join(words, ",")) {
		if key, value, isPair := strings.Cut(word, "="); isPair && abbreviates(key, "jobid", 3) {
			word = value
		}
		refusal, err := c.changeJob(word, change)
		if err != nil {
			return err
		}
		if refusal == "" {
			continue
		}
		result = c.fail("%s for job %s", refusal, word)
		if !abbreviates(keyword, "requeuehold", 3) {
			c.say("slurm_suspend error: %s", refusal)
		}
	}
	return result
}

// changeJob returns an error only if the job could not be loaded.
func (c *control) changeJob(id string, change jobChange) (refusal string, err error) {
	const noSuchJob = "Invalid job id specified"
	refs, _ := parseRefs([]string{id})
	if refs == nil {
		return noSuchJob, nil
	}
	jobs, err := c.jobs(query{refs: refs})
	if err != nil {
		return "", err
	}
	if len(jobs) == 0 {
		return noSuchJob, nil
	}
	refusal, failure := change(refs[0], jobs)
	if refusedAs(failure, model.PermissionDenied) {
		refusal = "Access/permission denied"
	} else if failure != nil {
		refusal = failure.Error()
	}
	return refusal, nil
}

// holder is the change that holds a job, or that releases it.
func (c *control) holder(held bool) jobChange {
	return func(r ref, jobs []*job) (string, error) {
		j := jobs[0]
		call := c.api.ReleaseJob
		switch {
		case j.State.Finished():
			return "Job has already finished", nil
		case !r.isWhole():
			return "Only a whole array can be held or released", nil
		case held:
			call = c.api.HoldJob
		}
		_, err := client.Decode[struct{}](call(c.ctx, j.Project, j.Location, j.ID))
		return "", err
	}
}

// requeuer is the change that starts a job again, at once or when it is released.
func (c *control) requeuer(hold bool) jobChange {
	return func(r ref, jobs []*job) (string, error) {
		j := jobs[0]
		request := client.RequeueRequest{Hold: hold}
		switch {
		case j.Slurm.NoRequeue:
			return "Requested operation is presently disabled", nil
		case !slices.ContainsFunc(jobs, func(j *job) bool { return j.state != pending }):
			return "Job is pending execution", nil
		case !r.isWhole() && hold:
			return "Only a whole array can be held or released", nil
		case !r.isWhole():
			request.Tasks = tasksOf(jobs).String()
		}
		if os.Getenv("SLURM_JOB_ID") != "" { // The requeue may stop this very process, whose caller needs its exit code.
			signal.Ignore(syscall.SIGTERM)
		}
		_, err := client.Decode[struct{}](c.api.RequeueJob(c.ctx, j.Project, j.Location, j.ID, request))
		return "", err
	}
}

func (c *control) updateNodes(words []string) error {
	var names, state, reason string
	for _, word := range words {
		switch key, value, _ := strings.Cut(word, "="); {
		case abbreviates(key, "nodename", 4):
			names = value
		case abbreviates(key, "state", 1):
			state = strings.ToLower(value)
			if !slices.ContainsFunc([]string{"drain", "down", "resume", "undrain", "idle"}, func(known string) bool { return abbreviates(state, known, 3) }) {
				return c.fail("Invalid input: %s\nRequest aborted\nValid states are: DRAIN DOWN RESUME UNDRAIN IDLE", word)
			}
		case abbreviates(key, "reason", 1):
			reason = strings.Trim(value, `"`)
		default:
			return c.fail("Update of this parameter is not supported: %s\nRequest aborted", word)
		}
	}
	drains := strings.HasPrefix(state, "d")
	if names == "" || state+reason == "" {
		return c.fail("No changes specified: give NodeName, and State or Reason")
	}
	if drains && reason == "" {
		return c.fail("You must specify a reason when DOWNING or DRAINING a node. Request denied")
	}
	all, err := c.cluster()
	if err != nil {
		return err
	}
	hosts, err := hostlist.Expand(names, maxHosts)
	if err != nil || slices.ContainsFunc(hosts, func(name string) bool { return all.node(name) == nil }) {
		return c.fail("slurm_update error: Invalid node name specified")
	}
	for _, name := range hosts {
		if refusal := c.updateNode(all.node(name), state, reason); refusal != "" {
			return c.fail("slurm_update error: %s", refusal)
		}
	}
	return nil
}

func (c *control) updateNode(n *node, state, reason string) (refusal string) {
	var err error
	isOut := n.isDrained() || n.Down
	changesOnlyReason := state == "" && isOut
	switch {
	case strings.HasPrefix(state, "d") || changesOnlyReason:
		down := strings.HasPrefix(state, "do") || changesOnlyReason && n.Down
		_, err = client.Decode[struct{}](c.api.DrainNode(c.ctx, n.Name, client.DrainRequest{Reason: cmp.Or(reason, n.Reason), Down: down}))
	case !isOut && !strings.HasPrefix(state, "i"):
		return "Invalid node state specified"
	default:
		_, err = client.Decode[struct{}](c.api.ResumeNode(c.ctx, n.Name))
	}
	if refusedAs(err, model.PermissionDenied) {
		return "Invalid user id"
	}
	if err != nil {
		return err.Error()
	}
	return ""
}
