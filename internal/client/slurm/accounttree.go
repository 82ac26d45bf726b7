package slurm

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

// association is an account, or a user within one, with all that was used under it. Below the
// root are the projects, and below each project the accounts that its jobs name in their label.
type association struct {
	account, user string
	parent        *association
	children      []*association // Users come first, and each kind is in the order of names.
	used          model.ResourceTime
}

// loadUse reads the records of use into a tree. It also returns the part that ran in pools.
func (s *session) loadUse(params client.GetUsageParams) (root *association, inPools model.ResourceTime, err error) {
	if err := s.connect(); err != nil {
		return nil, inPools, err
	}
	params.By = &[]string{string(model.ByProject), string(model.ByLabel(slurmspec.AccountLabel)), string(model.ByUser), string(model.ByPool)}
	report, err := client.Decode[model.UsageReport](s.api.GetUsage(s.ctx, &params))
	if err != nil {
		return nil, inPools, err
	}
	root = &association{account: rootAccount}
	for _, row := range report.Rows {
		account, user, pool := row.Subkeys[0], row.Subkeys[1], row.Subkeys[2]
		for a := root.member(row.Key, account, user); a != nil; a = a.parent {
			a.used.Add(row.ResourceTime)
		}
		if pool != "" {
			inPools.Add(row.ResourceTime)
		}
	}
	return root, inPools, nil
}

// member finds or adds a user's association below the root. The account is empty for the project's own.
func (a *association) member(project, account, user string) *association {
	parent := a.child(project, "")
	if account != "" && account != project {
		parent = parent.child(account, "")
	}
	return parent.child(parent.account, user)
}

func (a *association) child(account, user string) *association {
	wanted := &association{account: account, user: user, parent: a}
	at, found := slices.BinarySearchFunc(a.children, wanted, func(x, y *association) int {
		return cmp.Or(min(len(y.user), 1)-min(len(x.user), 1), cmp.Compare(x.account, y.account), cmp.Compare(x.user, y.user))
	})
	if !found {
		a.children = slices.Insert(a.children, at, wanted)
	}
	return a.children[at]
}

func (a *association) isUser() bool { return a.user != "" }

// all lists the association and all below it, each before its children.
func (a *association) all() []*association {
	all := []*association{a}
	for _, child := range a.children {
		all = append(all, child.all()...)
	}
	return all
}

// depthWithin counts the accounts above the association that are listed with it when some accounts are asked for.
// It is negative if the association is not listed. No accounts at all ask for the whole tree.
func (a *association) depthWithin(accounts list) int {
	depth := -1
	for above, steps := a, 0; above != nil; above, steps = above.parent, steps+1 {
		if accounts.hasFold(above.account) {
			depth = steps
		}
	}
	return depth
}

// tresSeconds is the amount of one of Slurm's trackable resources.
func tresSeconds(used model.ResourceTime, tres string) (seconds float64) {
	switch tres {
	case "cpu", "billing":
		return used.CPUSeconds
	case "mem":
		return used.MemoryMiBSeconds
	}
	for resource, amount := range used.DeviceSeconds {
		if list(tresOfDevice(resource)).hasFold(tres) {
			seconds += amount
		}
	}
	return seconds
}

// tresOfDevice lists the names under which a device counts, such as gres/gpu and gres/gpu:l4.
func tresOfDevice(resource string) []string {
	g := gresOf(resource, 0)
	if g.kind == "" {
		return []string{"gres/" + g.name}
	}
	return []string{"gres/" + g.name, "gres/" + g.name + ":" + g.kind}
}

// tresIn lists the trackable resources that Candor counts, with the devices of some amounts.
func tresIn(amounts ...model.ResourceTime) []string {
	var devices []string
	for _, amount := range amounts {
		for resource := range amount.DeviceSeconds {
			devices = append(devices, tresOfDevice(resource)...)
		}
	}
	slices.Sort(devices)
	return append([]string{"cpu", "mem", "billing"}, slices.Compact(devices)...)
}
