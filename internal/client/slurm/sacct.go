package slurm

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// ledger is one run of sacct.
type ledger struct {
	*session
	columns                           []entry
	parsable, bare, noHeader, noSteps bool
	delimiter, units                  string
}

// entry is a field of sacct. A negative width aligns it to the left.
type entry struct {
	name   string
	width  int
	ofJob  func(*job) any
	ofStep func(*jobStep) any // nil for none
}

func sacct(s *session, args []string) error {
	var f filter
	l, o := &ledger{session: s}, s.options()
	o.VarP(&f.accounts, "accounts", "A", "only these projects")
	everyone := o.BoolP("allusers", "a", false, "everyone's jobs, as an admin gets")
	o.BoolVarP(&l.noSteps, "allocations", "X", false, "no steps")
	brief, long := o.BoolP("brief", "b", false, "only ids, states and exit codes"), o.BoolP("long", "l", false, "more columns")
	format, listFields := o.StringP("format", "o", "", "the columns, as in JobID,MaxRSS,NodeList%30"), o.BoolP("helpformat", "e", false, "list the columns")
	ids, nodes := o.StringP("jobs", "j", "", "only these jobs or steps"), o.StringP("nodelist", "N", "", "only jobs on these nodes")
	o.Var(&f.names, "name", "only these names")
	o.BoolVarP(&l.noHeader, "noheader", "n", false, "no header")
	o.BoolVarP(&l.parsable, "parsable", "p", false, "end each cell with |")
	o.BoolVarP(&l.bare, "parsable2", "P", false, "put | between cells")
	o.StringVar(&l.delimiter, "delimiter", "|", "in place of |")
	o.VarP(&f.partitions, "partition", "r", "only these partitions")
	o.VarP(&f.states, "state", "s", "only these states")
	from, to := o.StringP("starttime", "S", "", "no jobs that had ended before (default: midnight, without -j)"), o.StringP("endtime", "E", "", "no jobs submitted after")
	o.VarP(&f.users, "user", "u", "only these owners")
	o.StringVar(&l.units, "units", "K", "of MaxRSS: K, M, G or T")
	var data dataOptions
	data.addFlags(o)
	o.Bool("noconvert", false, "as without it")
	o.ignore(oneCluster, "allclusters/L clusters/M= federation local")
	o.ignore("a job has one record", "duplicates/D completion/c")
	o.aliases = map[string]string{"fields": "format", "uid": "user"}
	if err := cmp.Or(o.fromEnvironment("SACCT_FORMAT=format"), o.parse(args)); err != nil {
		return err
	}
	if *listFields {
		s.print("%s", strings.Join(mapped(l.entries(), func(e entry) string { return e.name }), " "))
		return nil
	}
	usual := "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
	if *brief {
		usual = "JobID,State,ExitCode"
	} else if *long {
		usual = "JobID,JobIDRaw,JobName,Partition,MaxRSS,TotalCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem,AllocTRES"
	}
	refs, bad := parseRefs([]string{*ids})
	if bad := cmp.Or(bad, f.readStates(), strings.Join(o.Args(), " ")); bad != "" {
		return fmt.Errorf("%q is neither a job's id nor a state", bad)
	} else if len(l.units) != 1 || !strings.ContainsAny(l.units, "KMGTkmgt") {
		return fmt.Errorf("--units is K, M, G or T, not %q", l.units)
	}
	q, until, err := l.window(refs, *from, *to)
	if err := cmp.Or(err, l.readFormat(cmp.Or(*format, usual))); err != nil {
		return err
	}
	if f.nodes, err = hostlist.Expand(*nodes, maxHosts); err != nil {
		return err
	}
	if err := l.chooseOwners(&f, *everyone || refs != nil); err != nil {
		return err
	}
	jobs, err := s.jobs(q)
	jobs = slices.DeleteFunc(f.keep(jobs), func(j *job) bool { return j.submitted().After(until) })
	if err == nil && data.wanted() {
		return data.write(s, "jobs", mapped(jobs, func(j *job) object {
			record := jobData(j)
			record["cpu_seconds"], record["max_rss_bytes"] = time.Duration(j.usage().CPUTime).Seconds(), j.usage().PeakMemoryBytes
			return record
		}))
	} else if err == nil {
		l.write(jobs, refs)
	}
	return err
}

func (l *ledger) chooseOwners(f *filter, everyone bool) (err error) {
	if f.users != nil || everyone {
		f.users, err = l.owners(f.users)
		return err
	}
	me, err := l.caller()
	if me.Role != "admin" {
		f.users = list{me.User}
	}
	return err
}

func (l *ledger) window(refs []ref, from, to string) (q query, until time.Time, err error) {
	q, until = query{refs: refs, steps: true}, l.now.Add(day)
	if from != "" {
		q.endedSince, err = parseMoment(from, l.now, false)
	} else if refs == nil {
		q.endedSince = midnight(l.now)
	}
	if to != "" && err == nil {
		until, err = parseMoment(to, l.now, false)
	}
	return q, until, err
}

var ledgerColumn = regexp.MustCompile(`^(\w+)(?:%(-?\d{1,4}))?$`)

func (l *ledger) readFormat(format string) error {
	all := l.entries()
	if strings.EqualFold(format, "all") {
		l.columns = all
		return nil
	}
	for _, text := range splitList(format) {
		parts, at := ledgerColumn.FindStringSubmatch(text), -1
		if parts != nil {
			at = slices.IndexFunc(all, func(e entry) bool { return abbreviates(parts[1], strings.ToLower(e.name), 1) })
		}
		if at < 0 {
			return fmt.Errorf("Invalid field requested: %q", text)
		}
		column := all[at]
		if width, _ := strconv.Atoi(parts[2]); width != 0 {
			column.width = width
		}
		l.columns = append(l.columns, column)
	}
	return nil
}

// entries have a name before the longer ones that begin with it.
func (l *ledger) entries() []entry {
	when := func(t time.Time) any { return l.clock.or(t, unknown) }
	reserved := func(d time.Duration, cpus int64) time.Duration { return d * time.Duration(cpus) }
	jobCPUs, stepCPUs := func(j *job) any { return j.cpus() }, func(s *jobStep) any { return s.cpus() }
	return append([]entry{
		{"JobID", -12, func(j *job) any { return j.id() }, func(s *jobStep) any { return s.id() }},
		{"JobIDRaw", -12, func(j *job) any { return j.rawID() }, func(s *jobStep) any { return fmt.Sprint(s.job.rawID(), ".", s.ID) }},
		{"JobName", 10, func(j *job) any { return j.name() }, func(s *jobStep) any { return s.Name }},
		{"Account", 10, func(j *job) any { return j.Project }, func(s *jobStep) any { return s.job.Project }},
		{"AllocCPUS", 10, jobCPUs, stepCPUs},
		{"AllocNodes", 10, func(j *job) any { return j.nodeCount() }, stepNodes},
		{"AllocTRES", 10, func(j *job) any { return j.tres() }, nil},
		{"Cluster", 10, func(*job) any { return model.ClusterName }, func(*jobStep) any { return model.ClusterName }},
		{"Comment", 14, func(j *job) any { return j.Slurm.Comment }, nil},
		{"CPUTime", 10, func(j *job) any { return fullSpan(reserved(j.elapsed(), j.cpus())) }, func(s *jobStep) any { return fullSpan(reserved(s.elapsed(), s.cpus())) }},
		{"CPUTimeRAW", 10, func(j *job) any { return int64(reserved(j.elapsed(), j.cpus()).Seconds()) }, func(s *jobStep) any { return int64(reserved(s.elapsed(), s.cpus()).Seconds()) }},
		{"Elapsed", 10, func(j *job) any { return fullSpan(j.elapsed()) }, func(s *jobStep) any { return fullSpan(s.elapsed()) }},
		{"ElapsedRaw", 10, func(j *job) any { return int64(j.elapsed().Seconds()) }, func(s *jobStep) any { return int64(s.elapsed().Seconds()) }},
		{"Eligible", 19, func(j *job) any { return when(j.eligible()) }, func(s *jobStep) any { return when(s.StartTime) }},
		{"End", 19, func(j *job) any { return when(j.end) }, func(s *jobStep) any { return when(s.EndTime) }},
		{"ExitCode", 8, jobExit, func(s *jobStep) any { return exitText(s.Outcome) }},
		{"Group", 9, func(j *job) any { return j.account().group }, nil},
		{"MaxRSS", 10, func(j *job) any { return l.size(j.usage().PeakMemoryBytes, l.noSteps) }, func(s *jobStep) any { return l.size(s.usage().PeakMemoryBytes, true) }},
		{"NCPUS", 10, jobCPUs, stepCPUs},
		{"NNodes", 8, func(j *job) any { return j.nodeCount() }, stepNodes},
		{"NodeList", 15, func(j *job) any { return cmp.Or(j.nodeList(), "None assigned") }, func(s *jobStep) any { return s.Nodes }},
		{"NTasks", 8, func(*job) any { return "" }, func(s *jobStep) any { return s.tasks() }},
		{"Partition", 10, func(j *job) any { return j.Queue }, nil},
		{"Priority", 10, func(j *job) any { return j.priority() }, nil},
		{"Reason", 22, func(j *job) any { return j.reason }, nil},
		{"ReqCPUS", 8, jobCPUs, stepCPUs},
		{"ReqMem", 10, func(j *job) any { return mebibytes(min(j.memory(), 1) * j.MemoryMiB * j.shares()) }, nil},
		{"ReqTRES", 10, func(j *job) any { return j.tres() }, nil},
		{"Start", 19, func(j *job) any { return when(j.start) }, func(s *jobStep) any { return when(s.StartTime) }},
		{"State", 10, func(j *job) any { return j.state }, func(s *jobStep) any { return s.state() }},
		{"Submit", 19, func(j *job) any { return when(j.submitted()) }, func(s *jobStep) any { return when(s.StartTime) }},
		{"Timelimit", 10, func(j *job) any { return limit(j.timeLimit(), fullSpan, unlimited) }, nil},
		{"TotalCPU", 10, func(j *job) any { return cpuTime(j.usage()) }, func(s *jobStep) any { return cpuTime(s.usage()) }},
		{"UID", 6, func(j *job) any { return j.account().uid }, nil},
		{"User", 9, func(j *job) any { return j.Owner }, nil},
		{"WorkDir", 20, func(j *job) any { return j.Slurm.WorkDir }, nil},
	}, mapped(unmeasured, func(name string) entry { return entry{name, 10, func(*job) any { return "" }, nil} })...)
}

// unmeasured are empty, as they are in a Slurm that does not gather them. A profile has most.
var unmeasured = strings.Fields(`AveCPU AveRSS AveVMSize AveDiskRead AveDiskWrite MaxVMSize MaxRSSNode MaxRSSTask MaxDiskRead MaxDiskWrite MaxPages
	MinCPU UserCPU SystemCPU ConsumedEnergy QOS WCKey Reservation DerivedExitCode`)

func stepNodes(s *jobStep) any {
	names, _ := hostlist.Expand(s.Nodes, maxHosts) // Candor has folded it
	return len(names)
}

// jobExit has no signal for a job that Candor ended: that is its steps'.
func jobExit(j *job) any {
	if j.state == cancelled || j.state == "TIMEOUT" {
		return "0:0"
	}
	return exitText(j.outcome)
}

func (j *job) usage() (total model.Usage) {
	for _, a := range j.attempts {
		if a.Outcome != nil {
			total.CPUTime += a.Outcome.Usage.CPUTime
			total.PeakMemoryBytes = max(total.PeakMemoryBytes, a.Outcome.Usage.PeakMemoryBytes)
		}
	}
	return total
}

func (s *jobStep) usage() model.Usage {
	if s.Outcome == nil {
		return model.Usage{}
	}
	return s.Outcome.Usage
}

func (l *ledger) size(bytes int64, shown bool) string {
	switch unit := strings.ToUpper(l.units); {
	case bytes == 0 || !shown:
		return ""
	case unit == "K":
		return fmt.Sprint(bytes>>10, "K")
	default:
		return fmt.Sprintf("%.2f%s", float64(bytes)/float64(int64(1)<<(10+10*strings.Index("KMGT", unit))), unit)
	}
}

func cpuTime(u model.Usage) string {
	if d := time.Duration(u.CPUTime); d > 0 && d < time.Hour {
		return fmt.Sprintf("%s.%03d", fullSpan(d)[3:], d.Milliseconds()%1000)
	}
	return fullSpan(time.Duration(u.CPUTime))
}

func (l *ledger) write(jobs []*job, refs []ref) {
	if !l.noHeader {
		l.row(func(e entry) any { return e.name })
		if !l.parsable && !l.bare {
			l.row(func(e entry) any { return strings.Repeat("-", max(e.width, -e.width)) })
		}
	}
	for _, j := range jobs {
		l.row(func(e entry) any { return e.ofJob(j) })
		for _, s := range j.steps() {
			isNamed := refs == nil || slices.ContainsFunc(refs, func(r ref) bool { return r.number == j.Number && (r.step == "" || r.step == s.ID) })
			if l.noSteps || !isNamed {
				continue
			}
			l.row(func(e entry) any {
				if e.ofStep == nil {
					return ""
				}
				return e.ofStep(s)
			})
		}
	}
}

func (l *ledger) row(value func(entry) any) {
	cells := mapped(l.columns, func(e entry) string {
		text := view.Escape(fmt.Sprint(value(e)))
		if l.parsable || l.bare { // a name must not shift the cells after it
			return strings.ReplaceAll(text, "|", `\x7c`)
		} else if runes, width := []rune(text), max(e.width, -e.width); len(runes) > width {
			text = string(runes[:width-1]) + "+"
		}
		return fmt.Sprintf("%*s", e.width, text)
	})
	switch {
	case l.bare:
		fmt.Fprintln(l.out, strings.Join(cells, l.delimiter))
	case l.parsable:
		fmt.Fprintln(l.out, strings.Join(cells, l.delimiter)+l.delimiter)
	default:
		fmt.Fprintln(l.out, strings.Join(cells, " ")+" ")
	}
}
