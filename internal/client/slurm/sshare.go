package slurm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

// shareView is one run of sshare.
type shareView struct {
	*session
	listing
	accounts, users, format                          list
	everyone, onlyUsers, long, withPartition, isHelp bool

	root      *association
	standings [][]float64                          // of all users, from the lowest
	toRun     map[*association]*model.ResourceTime // what running jobs will hold until their limits
}

func sshare(s *session, args []string) error {
	v := &shareView{session: s, toRun: map[*association]*model.ResourceTime{}}
	o := s.options()
	v.addFlags(o)
	o.VarP(&v.accounts, "accounts", "A", "only these accounts, and those below them")
	o.BoolVarP(&v.everyone, "all", "a", false, "all users, and not only the caller")
	o.VarP(&v.format, "format", "o", "the columns, as in Account%30,User,RawUsage")
	o.BoolVarP(&v.isHelp, "helpformat", "e", false, "list the columns")
	o.BoolVarP(&v.long, "long", "l", false, "more columns")
	o.BoolVarP(&v.withPartition, "partition", "m", false, "add the column Partition, which is empty")
	o.VarP(&v.users, "users", "u", "only these users")
	o.BoolVarP(&v.onlyUsers, "Users", "U", false, "no rows for accounts")
	o.BoolP("verbose", "v", false, "as without it")
	o.ignore(oneCluster, "clusters/M=")
	if err := o.parse(args); err != nil {
		return err
	}
	if o.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", o.Arg(0))
	}
	if v.isHelp {
		s.print("%s", strings.Join(mapped(v.fields(), func(f tableField[*association]) string { return f.name }), " "))
		return nil
	}
	fields, err := chooseFields(v.fields(), v.chooseFormat())
	if err != nil {
		return err
	}
	if err := v.load(); err != nil {
		return err
	}
	if slices.ContainsFunc(fields, func(f tableField[*association]) bool { return f.name == "TRESRunMins" }) {
		if err := v.loadRunning(); err != nil {
			return err
		}
	}
	v.rank()
	writeTable(s, &v.listing, fields, slices.DeleteFunc(v.root.all(), func(a *association) bool { return !v.shows(a) }))
	return nil
}

func (v *shareView) chooseFormat() list {
	if v.format != nil {
		return v.format
	}
	format := list{"Account", "User"}
	if v.withPartition {
		format = append(format, "Partition")
	}
	if v.long {
		return append(format, "RawShares", "NormShares", "RawUsage", "NormUsage", "EffectvUsage", "FairShare", "LevelFS", "GrpTRESMins", "TRESRunMins")
	}
	return append(format, "RawShares", "NormShares", "RawUsage", "EffectvUsage", "FairShare")
}

// load reads the recent use, and adds the accounts and members of projects that have none.
func (v *shareView) load() (err error) {
	v.root, _, err = v.loadUse(client.GetUsageParams{Decay: new(true)})
	if err != nil {
		return err
	}
	d, err := v.loadDirectory()
	if err != nil {
		return err
	}
	for _, p := range d.projects {
		for _, m := range p.Members {
			for _, account := range append(p.Accounts, "") {
				v.root.member(p.Name, account, m.User)
			}
		}
	}
	if v.users != nil || v.everyone {
		v.users, err = v.owners(v.users)
		return err
	}
	me, err := v.caller()
	v.users = list{me.User}
	return err
}

func (v *shareView) loadRunning() error {
	jobs, err := v.jobs(query{})
	for _, j := range jobs {
		if j.state != running {
			continue
		}
		holds := model.Resources{CPUMilli: 1000 * j.cpus(), MemoryMiB: j.MemoryMiB * j.shares()}
		for _, g := range j.devices() {
			holds.Set(g.resource, g.count*j.shares())
		}
		left := holds.Over(max(0, j.timeLimit()-j.elapsed()).Seconds())
		for a := v.root.member(j.Project, j.Slurm.Account, cmp.Or(j.tokenUser, j.Owner)); a != nil; a = a.parent {
			v.toRun[a] = cmp.Or(v.toRun[a], &model.ResourceTime{})
			v.toRun[a].Add(left)
		}
	}
	return err
}

func (v *shareView) shows(a *association) bool {
	if a.depthWithin(v.accounts) < 0 {
		return false
	}
	if a.isUser() {
		return v.users.has(a.user)
	}
	return !v.onlyUsers
}

// normShares is the association's part of its parent. All have equal shares.
func (a *association) normShares() float64 {
	if a.parent == nil {
		return 0
	}
	return 1 / float64(len(a.parent.children))
}

// effectiveUsage is the association's part of its parent's use.
func (a *association) effectiveUsage() float64 {
	if a.parent == nil {
		return 1
	}
	return fraction(a.used.CPUSeconds, a.parent.used.CPUSeconds)
}

// levelFS is above 1 for an association that has used less than its share, and infinite for one that has used nothing.
func (a *association) levelFS() float64 { return a.normShares() / a.effectiveUsage() }

// standing is the levelFS of the association's accounts from the top down, and then its own.
// It is padded to the tree's depth, so that those who have used nothing are equal at any depth.
func (a *association) standing() []float64 {
	var levels []float64
	for ; a.parent != nil; a = a.parent {
		levels = slices.Insert(levels, 0, a.levelFS())
	}
	return append(levels, math.Inf(1))[:3]
}

func (v *shareView) rank() {
	for _, a := range v.root.all() {
		if a.isUser() {
			v.standings = append(v.standings, a.standing())
		}
	}
	slices.SortFunc(v.standings, slices.Compare)
}

// fairShare is the part of all users whose standing is no better than this one's.
func (v *shareView) fairShare(a *association) string {
	if !a.isUser() {
		return ""
	}
	own := a.standing()
	noBetter := sort.Search(len(v.standings), func(i int) bool { return slices.Compare(v.standings[i], own) > 0 })
	return sixDecimals(float64(noBetter) / float64(len(v.standings)))
}

func sixDecimals(x float64) string {
	if math.IsInf(x, 1) {
		return "inf"
	}
	return strconv.FormatFloat(x, 'f', 6, 64)
}

// tresMinutes lists an amount as in cpu=90,mem=1800,billing=90.
func tresMinutes(amount model.ResourceTime) string {
	return strings.Join(mapped(tresIn(amount), func(tres string) string { return fmt.Sprintf("%s=%.0f", tres, tresSeconds(amount, tres)/60) }), ",")
}

func (v *shareView) fields() []tableField[*association] {
	type text = func(*association) string
	field := func(name string, width int, value text) tableField[*association] {
		return tableField[*association]{name, name, width, value}
	}
	fixed := func(value string) text { return func(*association) string { return value } }
	number := func(value func(*association) float64) text {
		return func(a *association) string { return sixDecimals(value(a)) }
	}
	belowRoot := func(value text) text {
		return func(a *association) string {
			if a.parent == nil {
				return ""
			}
			return value(a)
		}
	}
	return []tableField[*association]{
		field("Account", -20, v.indentedAccount),
		field("Cluster", 10, fixed(slurmspec.ClusterName)),
		field("EffectvUsage", 13, number((*association).effectiveUsage)),
		field("FairShare", 10, v.fairShare),
		field("GrpTRESMins", 30, fixed("")),
		field("GrpTRESRaw", 30, func(a *association) string { return tresMinutes(a.used) }),
		field("ID", 6, fixed("")),
		field("LevelFS", 10, belowRoot(number((*association).levelFS))),
		field("NormShares", 11, number((*association).normShares)),
		field("NormUsage", 11, belowRoot(number(func(a *association) float64 { return fraction(a.used.CPUSeconds, v.root.used.CPUSeconds) }))),
		field("Partition", 12, fixed("")),
		field("RawShares", 10, belowRoot(fixed("1"))),
		field("RawUsage", 11, func(a *association) string { return fmt.Sprintf("%.0f", a.used.CPUSeconds) }),
		field("TRESRunMins", 30, func(a *association) string { return tresMinutes(*cmp.Or(v.toRun[a], &model.ResourceTime{})) }),
		field("User", 10, func(a *association) string { return a.user }),
	}
}

func (v *shareView) indentedAccount(a *association) string {
	if v.onlyUsers {
		return a.account
	}
	return strings.Repeat(" ", a.depthWithin(v.accounts)) + a.account
}
