package slurm

import (
	"cmp"
	"fmt"
	"os/user"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// reportRow is what the cluster, an account or a user has had of one resource.
type reportRow struct {
	account, user, tres string
	used                model.ResourceTime
}

func (r *useReport) clusterRows() []reportRow { return []reportRow{{used: r.root.used}} }

// accountRows follows the tree. As in Slurm, naming users leaves out the sums of accounts.
func (r *useReport) accountRows() (rows []reportRow) {
	for _, a := range r.root.all() {
		depth := a.depthWithin(r.accounts)
		if depth < 0 || !r.users.has(a.user) || a.used.CPUSeconds == 0 {
			continue
		}
		row := reportRow{account: a.account, user: a.user, used: a.used}
		if r.drawsTree {
			row.account = strings.Repeat(" ", depth) + a.account
		}
		rows = append(rows, row)
	}
	return rows
}

// userRows has a row for each user and account, with the most of the first resource first.
func (r *useReport) userRows() (rows []reportRow) {
	for _, a := range r.root.all() {
		if a.isUser() && a.depthWithin(r.accounts) >= 0 && r.users.has(a.user) && a.used.CPUSeconds > 0 {
			rows = append(rows, reportRow{account: a.account, user: a.user, used: a.used})
		}
	}
	r.sortByUse(rows)
	if r.groupsUsers {
		rows = groupedByUser(rows)
		r.sortByUse(rows)
	}
	return rows
}

func (r *useReport) sortByUse(rows []reportRow) {
	slices.SortStableFunc(rows, func(a, b reportRow) int {
		return cmp.Compare(tresSeconds(b.used, r.orderBy), tresSeconds(a.used, r.orderBy))
	})
}

func groupedByUser(rows []reportRow) (grouped []reportRow) {
	positions := map[string]int{}
	for _, row := range rows {
		at, known := positions[row.user]
		if known {
			grouped[at].account += ", " + row.account
		} else {
			at = len(grouped)
			positions[row.user] = at
			grouped = append(grouped, reportRow{account: row.account, user: row.user})
		}
		grouped[at].used.Add(row.used)
	}
	return grouped
}

func (r *useReport) topRows() []reportRow {
	rows := r.userRows()
	return rows[:min(len(rows), r.topCount)]
}

// timeFormat is a value of -t.
type timeFormat struct {
	name, words string
	seconds     float64 // in its unit, or 0 if it shows only the percentage
	hasPercent  bool
}

var timeFormats = []timeFormat{
	{"seconds", "Seconds", 1, false},
	{"minutes", "Minutes", 60, false},
	{"hours", "Hours", 3600, false},
	{"percent", "Percentage of Total", 0, true},
	{"secper", "Seconds/Percentage of Total", 1, true},
	{"minper", "Minutes/Percentage of Total", 60, true},
	{"hourper", "Hours/Percentage of Total", 3600, true},
}

func (f timeFormat) text(seconds, total float64) string {
	percent := fmt.Sprintf("%.2f%%", 100*fraction(seconds, total))
	switch {
	case f.seconds == 0:
		return percent
	case f.hasPercent:
		return fmt.Sprintf("%.0f(%s)", seconds/f.seconds, percent)
	}
	return fmt.Sprintf("%.0f", seconds/f.seconds)
}

// width is that of a column whose largest value is given. As in Slurm, it would fit that in seconds.
func (f timeFormat) width(most float64) int {
	width := max(8, len(fmt.Sprintf("%.0f", most)))
	if f.seconds > 0 && f.hasPercent {
		width += len("(100.00%)")
	}
	return width
}

// fraction is 0 of a whole that is 0.
func fraction(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}

// reported is all that the cluster had of a resource. Nodes that have been removed count only for what ran on them.
func (r *useReport) reported(row reportRow) float64 {
	return max(tresSeconds(r.capacity.Total, row.tres), tresSeconds(r.root.used, row.tres)+r.down(row))
}

func (r *useReport) down(row reportRow) float64 { return tresSeconds(r.capacity.Down, row.tres) }

// fields lists the columns of the report, sized for some rows.
func (r *useReport) fields(rows []reportRow) []tableField[reportRow] {
	type field = tableField[reportRow]
	amount := func(name, header string, seconds func(reportRow) float64) field {
		most := slices.Max(append(mapped(rows, seconds), 0))
		return field{name, header, r.unit.width(most), func(row reportRow) string { return r.unit.text(seconds(row), r.reported(row)) }}
	}
	used := func(row reportRow) float64 { return tresSeconds(row.used, row.tres) }
	none := func(reportRow) float64 { return 0 }
	all := []field{
		{"Cluster", "Cluster", 9, func(reportRow) string { return slurmspec.ClusterName }},
		{"TresName", "TRES Name", 14, func(row reportRow) string { return row.tres }},
		{"TresCount", "TRES Count", 10, r.averageCount},
	}
	if r.kind == utilization {
		return append(all,
			amount("Allocated", "Allocated", used), amount("Down", "Down", r.down),
			amount("Idle", "Idle", func(row reportRow) float64 { return max(0, r.reported(row)-used(row)-r.down(row)) }),
			amount("Planned", "Planned", none), amount("PlannedDown", "PLND Down", none), amount("OverCommitted", "Over Comm", none),
			amount("Reported", "Reported", r.reported), amount("Reserved", "Planned", none))
	}
	accountWidth := 15
	if r.drawsTree {
		accountWidth = -20
	}
	return append(all,
		field{"Accounts", "Account", accountWidth, func(row reportRow) string { return row.account }},
		field{"Login", "Login", 9, func(row reportRow) string { return row.user }},
		field{"Proper", "Proper Name", 15, func(row reportRow) string { return properName(row.user) }},
		amount("Used", "Used", used), amount("Energy", "Energy", none))
}

// averageCount is how much of a resource the cluster had on average, in the part of the period that has passed.
func (r *useReport) averageCount(row reportRow) string {
	period := min(r.end.Sub(r.start), r.now.Sub(r.start))
	return fmt.Sprintf("%.0f", fraction(r.reported(row), max(0, period.Seconds())))
}

// properName is the full name of this machine's user with a login, if there is one.
func properName(login string) string {
	if account, err := user.Lookup(login); err == nil {
		return account.Name
	}
	return ""
}
