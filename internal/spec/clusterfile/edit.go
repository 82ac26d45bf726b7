package clusterfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// Edit makes one small change, and holds the changed entry to the rules of a cluster file.
// Its arguments are not changed.
func Edit(current model.ClusterConfig, edit model.ClusterEdit) (model.ClusterConfig, model.ClusterEditResult, error) {
	e := editor{current: current}
	e.owners = map[claim]string{}
	if err := e.edit(edit); err != nil {
		return current, model.ClusterEditResult{}, err
	}
	if err := e.Err(); err != nil {
		return current, model.ClusterEditResult{}, err
	}
	edited, changes, err := Merge(current, e.file)
	if err != nil {
		return current, model.ClusterEditResult{}, err
	}
	return edited, model.ClusterEditResult{ConfigChange: changes[0], Message: e.message}, nil
}

// editor turns an edit into a cluster file that has the one entry as it is afterwards.
type editor struct {
	checker
	current, file model.ClusterConfig
	message       string
}

func (e *editor) edit(edit model.ClusterEdit) error {
	var steps []func() error
	add := func(isGiven bool, step func() error) {
		if isGiven {
			steps = append(steps, step)
		}
	}
	add(edit.OpenQueue != "", func() error { return e.openQueue(edit.OpenQueue) })
	add(edit.CloseQueue != "", func() error { return e.closeQueue(edit.CloseQueue) })
	add(edit.SetQueue != nil, func() error { return e.setQueue(*edit.SetQueue) })
	add(edit.SetQuota != nil, func() error { return e.setQuota(*edit.SetQuota) })
	add(edit.ShareReservation != nil, func() error { return e.shareReservation(*edit.ShareReservation) })
	add(edit.Allow != nil, func() error { return e.allow(*edit.Allow) })
	if len(steps) != 1 {
		return model.InvalidArgument.Errorf("an edit has exactly one of openQueue, closeQueue, setQueue, setQuota, shareReservation and allow")
	}
	return steps[0]()
}

func (e *editor) setQuota(edit model.QuotaEdit) error {
	q := model.Quota{Project: edit.Project, Location: edit.Location, Metric: canonicalMetric(edit.Metric)}
	if at := slices.IndexFunc(e.current.Quotas, func(old model.Quota) bool { return quotaIdentity(old) == quotaIdentity(q) }); at >= 0 {
		q = e.current.Quotas[at]
	}
	q.Limit = edit.Limit
	e.quota("quota", q)
	e.file.Quotas = []model.Quota{q}
	e.message = fmt.Sprintf("project %s has a quota of %s %s in %s", q.Project, model.FormatAmount(q.Limit), q.Metric, q.Location)
	return nil
}

func (e *editor) shareReservation(edit model.ReservationEdit) error {
	r, err := find("reservation", e.current.Reservations, func(r model.Reservation) string { return r.Name }, edit.Name)
	if err != nil {
		return err
	}
	e.Required("project", edit.Project, jobspec.ScopeForm)
	e.message = fmt.Sprintf("project %s may use reservation %s", edit.Project, r.Name)
	if edit.Project == r.Project {
		e.message += ", which is its own"
	} else {
		r.SharedWith = e.withEntry("sharedWith", r.SharedWith, edit.Project)
	}
	e.file.Reservations = []model.Reservation{r}
	return nil
}

// maxAllowedBytes bounds an entry that an edit adds to a project's allow. No path is longer.
const maxAllowedBytes = 4096

func (e *editor) allow(edit model.AllowEdit) error {
	p := e.current.Project(edit.Project)
	e.Required("project", p.Name, jobspec.ScopeForm)
	fields := allowFields(&p.Allow)
	at := slices.IndexFunc(fields, func(f allowField) bool { return syntax.Fold(f.name) == syntax.Fold(edit.List) })
	if at < 0 {
		return model.InvalidArgument.Errorf("allow has no field %s; choose %s", syntax.Quote(edit.List), syntax.OneOf(model.AllowFields()))
	}
	f := fields[at]
	path := "allow." + f.name
	switch {
	case f.isOn != nil && edit.Value != "":
		e.Failf(path, "is a switch, so it takes no value")
	case f.isOn != nil:
		*f.isOn = true
		e.message = fmt.Sprintf("project %s is allowed %s", p.Name, f.name)
	case len(edit.Value) > maxAllowedBytes:
		e.Failf(path, "the value is longer than the limit of %d bytes", maxAllowedBytes)
	case edit.Value == "":
		e.Failf(path, "needs a value: %s", f.form.Words)
	default:
		e.Optional(path, edit.Value, plainForm)
		e.Optional(path, edit.Value, f.form)
		*f.entries = e.withEntry(path, *f.entries, edit.Value)
		e.message = fmt.Sprintf("project %s has %s in %s", p.Name, edit.Value, path)
	}
	e.file.Projects = []model.Project{p}
	return nil
}

// withEntry returns a list that has an entry, and does not change its argument.
func (e *editor) withEntry(at string, list []string, entry string) []string {
	if slices.Contains(list, entry) {
		return list
	}
	if len(list) >= maxItems {
		e.Failf(at, "%v", tooMany(len(list)+1))
	}
	return append(slices.Clone(list), entry)
}

// find returns the entry of a name, or an error that names the entries which there are.
func find[T any](kind string, entries []T, nameOf func(T) string, name string) (found T, err error) {
	var names []string
	for _, entry := range entries {
		if nameOf(entry) == name {
			return entry, nil
		}
		names = append(names, nameOf(entry))
	}
	return found, model.NotFound.Errorf("%s %s is not in the cluster file, which has %s", kind, syntax.Quote(name), listNames(names))
}

// listNames lists the first few names in order, and counts the rest.
func listNames(names []string) string {
	const most = 20
	names = slices.Sorted(slices.Values(names))
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return joinAnd(names)
}

func joinAnd(parts []string) string {
	last := len(parts) - 1
	if last == 0 {
		return parts[0]
	}
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}
