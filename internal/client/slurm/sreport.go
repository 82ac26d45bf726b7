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
	"github.com/candor-batch/candor/openapi/client"
)

const sreportOperands = ` REPORT [start=TIME] [end=TIME] [users=LIST] [accounts=LIST] [format=FIELD[%WIDTH],...] [tree] [group] [topcount=N]

  REPORT is cluster Utilization, cluster AccountUtilizationByUser, cluster UserUtilizationByAccount or user TopUsage.
  The period is yesterday, unless start and end say otherwise.`

// useReport is one run of sreport.
type useReport struct {
	*session
	listing
	kind                            *reportKind
	unit                            timeFormat
	start, end                      time.Time
	tres, accounts, users, format   list
	drawsTree, groupsUsers, isQuiet bool
	topCount                        int

	orderBy  string // the first of the chosen resources
	root     *association
	capacity model.Capacity
}

// reportKind is one of the reports.
type reportKind struct {
	subject, name string
	letters       int // how few of them may stand for the name
	title         string
	format        string
	rows          func(*useReport) []reportRow
}

var (
	utilization = &reportKind{"cluster", "utilization", 2, "Cluster Utilization", "Cluster,TresName,Allocated,Down,PlannedDown,Idle,Planned,Reported", (*useReport).clusterRows}
	topUsage    = &reportKind{"user", "topusage", 1, "Top %d Users", "Cluster,Login,Proper,Accounts,TresName,Used,Energy", (*useReport).topRows}
	reportKinds = []*reportKind{
		utilization, topUsage,
		{"cluster", "accountutilizationbyuser", 1, "Cluster/Account/User Utilization", "Cluster,Accounts,Login,Proper,TresName,Used,Energy", (*useReport).accountRows},
		{"cluster", "userutilizationbyaccount", 5, "Cluster/User/Account Utilization", "Cluster,Login,Proper,Accounts,TresName,Used,Energy", (*useReport).userRows},
	}
)

func sreport(s *session, args []string) error {
	r := &useReport{session: s, topCount: 10}
	o := s.options()
	r.addFlags(o)
	unit := o.StringP("time", "t", "minutes", "the unit: Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer")
	o.VarP(&r.tres, "tres", "T", "the resources, as in cpu,mem,gres/gpu, or all")
	o.BoolVarP(&r.isQuiet, "quiet", "Q", false, "no warnings")
	o.BoolP("verbose", "v", false, "as without it")
	o.BoolP("all_clusters", "a", false, "as without it")
	o.ignore(oneCluster, "cluster/M= federation local")
	if err := o.fromEnvironment("SREPORT_TRES=tres"); err != nil {
		return err
	}
	if err := o.parse(args); err != nil {
		return err
	}
	at := slices.IndexFunc(timeFormats, func(f timeFormat) bool { return abbreviates(*unit, f.name, 1) })
	if at < 0 {
		return s.fail("unknown time format %s", *unit)
	}
	r.unit = timeFormats[at]
	if err := r.read(o.Args()); err != nil {
		return s.fail("%v", err)
	}
	if err := r.load(); err != nil {
		return err
	}
	return r.write()
}

// read takes the name of the report, and its conditions.
func (r *useReport) read(words []string) error {
	at := slices.IndexFunc(reportKinds, func(k *reportKind) bool {
		return len(words) >= 2 && abbreviates(words[0], k.subject, 1) && abbreviates(words[1], k.name, k.letters)
	})
	if at < 0 {
		return fmt.Errorf("Not valid report %s\nCandor has cluster Utilization, cluster AccountUtilizationByUser, cluster UserUtilizationByAccount and user TopUsage",
			strings.Join(words[:min(len(words), 2)], " "))
	}
	r.kind = reportKinds[at]
	for _, word := range words[2:] {
		if err := r.readCondition(word); err != nil {
			return err
		}
	}
	today := midnight(r.now)
	r.start = cmp.Or(r.start, today.AddDate(0, 0, -1))
	if r.end.IsZero() {
		r.end = today
		if !r.start.Before(today) { // Slurm's default end would come before this start.
			r.end = r.now
		}
	}
	if !r.end.After(r.start) {
		return errors.New("sreport: error: the end of the period must be after its start")
	}
	return nil
}

func (r *useReport) readCondition(word string) (err error) {
	key, value, isPair := strings.Cut(word, "=")
	values := splitList(value)
	switch {
	case !isPair && abbreviates(word, "tree", 4):
		r.drawsTree = true
	case !isPair && abbreviates(word, "group", 5):
		r.groupsUsers = true
	case !isPair && abbreviates(word, "all_clusters", 4):
	case !isPair:
		r.users = append(r.users, splitList(word)...)
	case abbreviates(key, "accounts", 1):
		r.accounts = append(r.accounts, values...)
	case abbreviates(key, "users", 1):
		r.users = append(r.users, values...)
	case abbreviates(key, "format", 1):
		r.format = append(r.format, values...)
	case abbreviates(key, "start", 1):
		r.start, err = parseMoment(value, r.now, false)
	case abbreviates(key, "end", 1):
		r.end, err = parseMoment(value, r.now, false)
	case abbreviates(key, "clusters", 1):
		r.warn("%s has no effect: %s", key, oneCluster)
	case abbreviates(key, "topcount", 1):
		r.topCount, err = strconv.Atoi(value)
		if err != nil || r.topCount < 0 {
			return fmt.Errorf("TopCount is a whole number, not %q", value)
		}
	default:
		return fmt.Errorf(" Unknown condition: %s", word)
	}
	return err
}

func (r *useReport) load() (err error) {
	since, until := r.start.UTC(), r.end.UTC()
	var inPools model.ResourceTime
	r.root, inPools, err = r.loadUse(client.GetUsageParams{Since: &since, Until: &until})
	if err != nil {
		return err
	}
	r.capacity, err = client.Decode[model.Capacity](r.api.GetCapacity(r.ctx, &client.GetCapacityParams{Since: &since, Until: &until}))
	if err != nil {
		return err
	}
	r.capacity.Total.Add(inPools) // A pool's machines exist only to run these tasks.
	me, err := r.caller()
	if err != nil {
		return err
	}
	if r.kind == utilization && me.Project != "" && !r.isQuiet {
		r.warn("this token sees only the project %s, so the use of other projects counts as idle", me.Project)
	}
	r.users, err = r.owners(r.users)
	return err
}

// chosenTres is the resources of -T, or else the CPUs.
func (r *useReport) chosenTres() (chosen []string, err error) {
	for _, name := range r.tres {
		switch name = strings.ToLower(name); {
		case name == "all":
			chosen = append(chosen, tresIn(r.root.used, r.capacity.Total)...)
		case slices.Contains(tresIn(), name) || strings.HasPrefix(name, "gres/"):
			chosen = append(chosen, name)
		case !r.isQuiet:
			r.warn("Candor does not count the TRES %s", name)
		}
	}
	switch {
	case r.tres == nil:
		return []string{"cpu"}, nil
	case chosen == nil:
		return nil, r.fail("sreport: fatal: No valid TRES given")
	}
	return chosen, nil
}

func (r *useReport) write() error {
	tres, err := r.chosenTres()
	if err != nil {
		return err
	}
	r.orderBy = tres[0]
	var rows []reportRow
	for _, row := range r.kind.rows(r) {
		for _, name := range tres {
			row.tres = name
			rows = append(rows, row)
		}
	}
	fields, err := chooseFields(r.fields(rows), r.chooseFormat())
	if err != nil {
		return err
	}
	if !r.noHeader {
		r.writeTitle()
	}
	writeTable(r.session, &r.listing, fields, rows)
	return nil
}

// chooseFormat has a column for the resource's name only with -T, and one for energy only without.
func (r *useReport) chooseFormat() list {
	if r.format != nil {
		return r.format
	}
	unwanted := "Energy"
	if r.tres == nil {
		unwanted = "TresName"
	}
	return slices.DeleteFunc(splitList(r.kind.format), func(name string) bool { return name == unwanted })
}

func (r *useReport) writeTitle() {
	title := r.kind.title
	if r.kind == topUsage {
		title = fmt.Sprintf(title, r.topCount)
	}
	title += " " + r.start.Format(dateLayout) + " - " + r.end.Add(-time.Second).Format(dateLayout)
	if r.kind != utilization {
		title += fmt.Sprintf(" (%d secs)", r.end.Unix()-r.start.Unix())
	}
	measure := "TRES "
	if r.unit.seconds == 0 {
		measure = ""
	} else if r.tres == nil {
		measure = "CPU "
	}
	rule := strings.Repeat("-", 80)
	for _, line := range []string{rule, title, "Usage reported in " + measure + r.unit.words, rule} {
		r.print("%s", line)
	}
}
