package slurm

import (
	"cmp"
	"fmt"
	"os/user"
	"slices"
	"strings"
)

// queueView is one run of squeue.
type queueView struct {
	*session
	filter
	refs                                  []ref
	format, longFormat, sort              string
	all, hide, unfold, noHeader, long, me bool
	start, why, steps, noConvert          bool
	byPartition                           bool
	data                                  dataOptions
}

// bare stands in for the value of an option whose value is optional and was left out.
const bare = "ALL"

func squeue(s *session, args []string) error {
	v := &queueView{session: s}
	o := s.options()
	var jobs, steps, nodes string
	var iterate int
	o.VarP(&v.accounts, "account", "A", "only these accounts")
	o.BoolVarP(&v.all, "all", "a", false, "hidden partitions too")
	o.BoolVar(&v.hide, "hide", false, "no hidden partitions, even for an admin")
	o.BoolVarP(&v.unfold, "array", "r", false, "a line for each element of an array")
	o.BoolVar(&v.unfold, "array-unique", false, "the same")
	o.StringVarP(&v.format, "format", "o", "", "the columns, as in \"%.18i %j\"")
	o.StringVarP(&v.longFormat, "Format", "O", "", "the columns, as in \"JobID:10,Name,Why:\"")
	o.BoolVarP(&v.noHeader, "noheader", "h", false, "no header")
	o.IntVarP(&iterate, "iterate", "i", 0, "repeat after so many `seconds`")
	o.StringVarP(&jobs, "jobs", "j", "", "only these jobs")
	o.StringVarP(&steps, "steps", "s", "", "list steps")
	o.Lookup("jobs").NoOptDefVal = bare
	o.Lookup("steps").NoOptDefVal = bare
	o.BoolVarP(&v.long, "long", "l", false, "more columns")
	o.BoolVar(&v.me, "me", false, "only your jobs")
	o.VarP(&v.names, "name", "n", "only these names")
	o.StringVarP(&nodes, "nodelist", "w", "", "only jobs on these nodes")
	o.BoolVar(&v.noConvert, "noconvert", false, "memory in MiB")
	o.VarP(&v.partitions, "partition", "p", "only these partitions")
	o.VarP(&v.reservations, "reservation", "R", "only jobs that name this reservation")
	o.StringVarP(&v.sort, "sort", "S", "", "the order, as in \"P,t,-p\"")
	o.BoolVar(&v.start, "start", false, "when pending jobs are expected to start")
	o.VarP(&v.states, "states", "t", "only these states, or all")
	o.VarP(&v.users, "user", "u", "only these owners")
	o.BoolVar(&v.why, "why", false, "add the full reason why each job waits or failed")
	o.Bool("expand-patterns", false, "as without it: file names are always filled in")
	o.Bool("only-job-state", false, "only ids and states")
	o.BoolVarP(&v.byPartition, "priority", "P", false, "a line for each partition that a job waits in")
	v.data.addFlags(o)
	o.ignore(oneCluster, "clusters/M= federation local sibling")
	o.ignore("there are no licences", "licenses/L=")
	o.ignore("there is no QOS", "qos/q=")
	o.ignore("nothing more is logged", "verbose/v")
	o.aliases = map[string]string{"accounts": "account", "partitions": "partition", "users": "user", "names": "name", "nodes": "nodelist", "node": "nodelist", "cluster": "clusters"}
	err := o.fromEnvironment(`SQUEUE_ACCOUNT=account SQUEUE_ALL=all SQUEUE_ARRAY=array SQUEUE_ARRAY_UNIQUE=array SQUEUE_NAMES=name SQUEUE_FEDERATION=federation
		SQUEUE_LICENSES=licenses SQUEUE_LOCAL=local SQUEUE_PARTITION=partition SQUEUE_PRIORITY=priority SQUEUE_QOS=qos SQUEUE_SIBLING=sibling
		SQUEUE_SORT=sort SQUEUE_STATES=states SQUEUE_USERS=user SLURM_CLUSTERS=clusters`)
	if err != nil {
		return err
	}
	if err := o.parse(args); err != nil {
		return err
	}
	v.steps = steps != ""
	if v.format+v.longFormat == "" && !v.long && !v.start {
		if err := o.fromEnvironment("SQUEUE_FORMAT2=Format SQUEUE_FORMAT=format"); err != nil {
			return err
		}
	}
	if o.Changed("only-job-state") && v.format+v.longFormat == "" {
		v.format = "%.18i %.2t"
	}
	if err := v.readRefs(cmp.Or(steps, jobs), jobs, o.Args()); err != nil {
		return err
	}
	if err := v.readFilter(nodes); err != nil {
		return err
	}
	return s.repeat(iterate, func() error { return v.show(iterate > 0) })
}

// readRefs reads the ids that are given to -s or -j. If the option is bare, they are its operand, or those of -j.
func (v *queueView) readRefs(given, jobs string, operands []string) error {
	if given == bare {
		given = strings.TrimPrefix(jobs, bare)
		if len(operands) > 0 {
			given, operands = operands[0], operands[1:]
		}
	}
	if len(operands) > 0 {
		return fmt.Errorf("Unrecognized option: %s", operands[0])
	}
	refs, bad := parseRefs([]string{given})
	if bad != "" {
		return fmt.Errorf("Invalid job id: %s", bad)
	}
	v.refs = refs
	return nil
}

func (v *queueView) readFilter(nodes string) (err error) {
	switch {
	case len(v.states) == 1 && strings.EqualFold(v.states[0], "all"):
		v.states = nil
	case v.states == nil && v.start:
		v.states = list{pending}
	case v.states == nil:
		v.states = list{pending, running, completing}
	}
	if bad := v.readStates(); bad != "" {
		var long []string
		for pair := range slices.Chunk(states, 2) {
			long = append(long, pair[0])
		}
		v.complain("Invalid job state specified: %s", bad)
		v.complain("Valid job states include: %s\n", strings.Join(long, ","))
		return exit(1)
	}
	v.nodes, err = v.knownNodes(nodes)
	if err != nil {
		return err
	}
	if v.me {
		me, err := v.caller()
		v.users = list{me.User}
		return err
	}
	v.users, err = v.owners(v.users)
	return err
}

func (v *queueView) load() ([]*job, error) {
	jobs, err := v.loadAll()
	if err != nil {
		return nil, err
	}
	if len(v.users) == 1 && !v.me {
		v.checkUser(v.users[0], jobs)
	}
	jobs = v.keep(jobs)
	showsHidden := v.all || v.refs != nil || v.partitions != nil
	if showsHidden || len(jobs) == 0 {
		return jobs, nil
	}
	hidden, err := v.hiddenPartitions(v.hide)
	return slices.DeleteFunc(jobs, func(j *job) bool { return slices.Contains(hidden, j.Queue) }), err
}

// loadAll loads the jobs before the filters. Only a single id must be known, as in Slurm.
func (v *queueView) loadAll() ([]*job, error) {
	wantsFinished := v.states == nil || slices.ContainsFunc(v.states, func(state string) bool { return !isLive(state) })
	if v.refs == nil && !wantsFinished {
		return v.jobs(query{steps: v.steps})
	}
	jobs, known, err := v.recentJobs(v.refs, v.steps)
	if err == nil && !known && len(v.refs) == 1 && !v.steps {
		return nil, v.fail("slurm_load_jobs error: Invalid job id specified")
	}
	return jobs, err
}

// inEachPartition gives a job a row for each partition that it waits in.
func (v *queueView) inEachPartition(jobs []*job) (rows []*job) {
	for _, j := range jobs {
		for _, name := range j.partitions() {
			row := *j
			row.partition = name
			if v.partitions.has(name) {
				rows = append(rows, &row)
			}
		}
	}
	return rows
}

// checkUser complains of a name that belongs to no account here, no owner of a job, and not to the caller.
func (v *queueView) checkUser(name string, jobs []*job) {
	if _, err := user.Lookup(name); err == nil {
		return
	}
	if slices.ContainsFunc(jobs, func(j *job) bool { return j.isOfAny(list{name}) }) {
		return
	}
	if me, err := v.caller(); err == nil && me.User != name {
		v.complain("Invalid user: %s\n", name)
	}
}

func (v *queueView) show(repeats bool) error {
	jobs, err := v.load()
	if err != nil {
		return err
	}
	if v.unfold && (!v.steps || v.data.wanted()) { // an element that has not started has no steps
		jobs = unfold(jobs)
	}
	if v.data.wanted() {
		return v.data.write(v.session, "jobs", mapped(jobs, jobData))
	}
	if (v.long || repeats) && !v.noHeader {
		v.printDate()
	}
	if v.steps {
		v.showSteps(jobs)
		return nil
	}
	return v.showJobs(jobs)
}

func (v *queueView) showJobs(jobs []*job) (err error) {
	if v.byPartition {
		jobs = v.inEachPartition(jobs)
	}
	f := v.jobFields(!v.noConvert)
	format := "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
	order := "P,t,-p"
	if v.start {
		format = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
		order = "S"
	} else if v.long {
		format = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	}
	t := chooseTable(v, f, format, allJobLetters, "job")
	if v.why {
		t[len(t)-1].suffix += " "
		t = append(t, column[job]{field: f.byName("why")})
	}
	if v.sort == "" && !v.start {
		newestFirst(jobs)
	}
	f.sort(jobs, cmp.Or(v.sort, order))
	showsWhy := slices.ContainsFunc(t, func(c column[job]) bool { return c.field != nil && c.names == "why" })
	if v.start || showsWhy {
		err = v.explain(jobs)
		f.sort(jobs, cmp.Or(v.sort, order)) // the estimated starts may change the order
	}
	t.writeAll(v.session, jobs, !v.noHeader)
	return err
}

// newestFirst orders jobs as Slurm does those of equal priority, and keeps the order of each array's elements.
// Only held jobs can have equal priorities, so it does nothing if there are none.
func newestFirst(jobs []*job) {
	if slices.ContainsFunc(jobs, func(j *job) bool { return j.priority() == 0 }) {
		slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(b.Number, a.Number) })
	}
}

// chooseTable is the format that the options ask for, or else the usual one.
func chooseTable[Row any](v *queueView, f fields[Row], usual, all, subject string) table[Row] {
	invalid := func(name string) { v.complain("Invalid %s format specification: %s", subject, name) }
	if v.longFormat != "" && v.format == "" {
		return append(table[Row]{{}}, f.long(v.longFormat, all, invalid)...)
	}
	return f.short(cmp.Or(v.format, usual), all, invalid)
}

func (v *queueView) showSteps(jobs []*job) {
	var steps []*jobStep
	for _, j := range jobs {
		for _, s := range j.steps() {
			if s.isNamedBy(v.refs) && s.Outcome == nil {
				steps = append(steps, s)
			}
		}
	}
	f := v.stepFields()
	f.sort(steps, cmp.Or(v.sort, "P")+",i")
	chooseTable(v, f, "%.15i %.8j %.9P %.8u %.9M %N", allStepLetters, "job step").writeAll(v.session, steps, !v.noHeader)
}
