package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// accountingView is one run of sacct.
type accountingView struct {
	*session
	filter
	listing
	ids, nodeList, from, to, format   string
	everyone, brief, long, listFields bool
	noSteps, allRuns                  bool
	units                             string
	data                              dataOptions
	columns                           []accountingField
}

func (v *accountingView) addFlags(o *options) {
	o.VarP(&v.accounts, "accounts", "A", "only these accounts")
	o.BoolVarP(&v.everyone, "allusers", "a", false, "everyone's jobs, as an admin gets")
	o.BoolVarP(&v.noSteps, "allocations", "X", false, "no steps")
	o.BoolVarP(&v.brief, "brief", "b", false, "only ids, states and exit codes")
	o.BoolVarP(&v.allRuns, "duplicates", "D", false, "earlier runs too, and those of deleted jobs")
	o.BoolVarP(&v.long, "long", "l", false, "more columns")
	o.StringVarP(&v.format, "format", "o", "", "the columns, as in JobID,MaxRSS,NodeList%30")
	o.BoolVarP(&v.listFields, "helpformat", "e", false, "list the columns")
	o.StringVarP(&v.ids, "jobs", "j", "", "only these jobs or steps")
	o.StringVarP(&v.nodeList, "nodelist", "N", "", "only jobs on these nodes")
	o.Var(&v.names, "name", "only these names")
	v.listing.addFlags(o)
	o.StringVar(&v.delimiter, "delimiter", "|", "in place of |")
	o.VarP(&v.partitions, "partition", "r", "only these partitions")
	o.VarP(&v.states, "state", "s", "only these states")
	o.StringVarP(&v.from, "starttime", "S", "", "no jobs that had ended before (default: midnight, without -j)")
	o.StringVarP(&v.to, "endtime", "E", "", "no jobs submitted after")
	o.VarP(&v.users, "user", "u", "only these owners")
	o.StringVar(&v.units, "units", "K", "of MaxRSS: K, M, G or T")
	v.data.addFlags(o)
	o.Bool("noconvert", false, "as without it")
	o.ignore(oneCluster, "allclusters/L clusters/M= federation local")
	o.ignore("there is one source of records", "completion/c")
	o.aliases = map[string]string{"fields": "format", "uid": "user"}
}

func sacct(s *session, args []string) error {
	v := &accountingView{session: s}
	o := s.options()
	v.addFlags(o)
	if err := o.fromEnvironment("SACCT_FORMAT=format"); err != nil {
		return err
	}
	if err := o.parse(args); err != nil {
		return err
	}
	if v.listFields {
		s.print("%s", strings.Join(mapped(v.allFields(), func(e accountingField) string { return e.name }), " "))
		return nil
	}
	refs, badID := parseRefs([]string{v.ids})
	badState := v.readStates()
	operands := strings.Join(o.Args(), " ")
	if bad := cmp.Or(badID, badState, operands); bad != "" {
		return fmt.Errorf("%q is neither a job's id nor a state", bad)
	}
	if len(v.units) != 1 || !strings.ContainsAny(v.units, "KMGTkmgt") {
		return fmt.Errorf("--units is K, M, G or T, not %q", v.units)
	}
	return v.show(refs)
}

func (v *accountingView) show(refs []ref) error {
	q, until, err := v.window(refs)
	if err != nil {
		return err
	}
	if err := v.readFormat(v.chooseFormat()); err != nil {
		return err
	}
	v.nodes, err = hostlist.Expand(v.nodeList, maxHosts)
	if err != nil {
		return err
	}
	if err := v.chooseOwners(v.everyone || refs != nil); err != nil {
		return err
	}
	jobs, err := v.jobs(q)
	if err != nil {
		return err
	}
	if v.allRuns {
		jobs, err = v.withEarlierRuns(jobs, q)
		if err != nil {
			return err
		}
	}
	jobs = slices.DeleteFunc(v.keep(jobs), func(j *job) bool { return j.submitted().After(until) })
	if v.data.wanted() {
		return v.data.write(v.session, "jobs", mapped(jobs, jobDataWithUsage))
	}
	v.write(jobs, refs)
	return nil
}

func jobDataWithUsage(j *job) object {
	data := jobData(j)
	usage := j.usage()
	data["cpu_seconds"] = time.Duration(usage.CPUTime).Seconds()
	data["max_rss_bytes"] = usage.PeakMemoryBytes
	return data
}

func (v *accountingView) chooseFormat() string {
	switch {
	case v.format != "":
		return v.format
	case v.brief:
		return "JobID,State,ExitCode"
	case v.long:
		return "JobID,JobIDRaw,JobName,Partition,MaxRSS,TotalCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem,AllocTRES"
	}
	return "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
}

// chooseOwners limits the listing to the caller's own jobs, unless others are asked for or the caller is an admin.
func (v *accountingView) chooseOwners(everyone bool) (err error) {
	if v.users != nil || everyone {
		v.users, err = v.owners(v.users)
		return err
	}
	me, err := v.caller()
	if me.Role != "admin" {
		v.users = list{me.User}
	}
	return err
}

// window reads -S and -E. The query leaves out jobs that had ended before the start, and until is the last time of submission.
func (v *accountingView) window(refs []ref) (q query, until time.Time, err error) {
	q = query{refs: refs, steps: !v.noSteps}
	if v.from != "" {
		q.endedSince, err = parseMoment(v.from, v.now, false)
		if err != nil {
			return q, until, err
		}
	} else if refs == nil {
		q.endedSince = midnight(v.now)
	}
	if v.to == "" {
		return q, v.now.Add(day), nil
	}
	until, err = parseMoment(v.to, v.now, false)
	return q, until, err
}

func (v *accountingView) write(jobs []*job, refs []ref) {
	cells := func(value func(accountingField) any) []cell {
		return mapped(v.columns, func(e accountingField) cell { return cell{fmt.Sprint(value(e)), e.width} })
	}
	v.writeHeader(v.session, cells(func(e accountingField) any { return e.name }))
	for _, j := range jobs {
		v.writeRow(v.session, cells(func(e accountingField) any { return e.ofJob(j) }))
		if v.noSteps {
			continue
		}
		for _, s := range j.steps() {
			if !s.isNamedBy(refs) {
				continue
			}
			v.writeRow(v.session, cells(func(e accountingField) any {
				if e.ofStep == nil {
					return ""
				}
				return e.ofStep(s)
			}))
		}
	}
}
