package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// unlimited is the limit from which an unused quota is not worth listing.
const unlimited = 1e9

// Quotas reads the quotas of the pools' clouds. Warnings say what could not be read.
func (f *Fleet) Quotas(ctx context.Context, pools []model.Pool) (quotas []model.QuotaStatus, warnings []string) {
	warnings = f.eachCloud(ctx, pools, []string{quota.GPUFamily, quota.VMFamily, quota.LocalSSDFamily}, func(survey *Survey, ledger *quota.Ledger, poolOf func(string) string) {
		status := func(key quota.Key, a quota.Account) model.QuotaStatus {
			return model.QuotaStatus{
				Project: survey.Project, Location: key.Region, Metric: key.Metric, Pool: poolOf(key.Region), Hard: true,
				InUse: float64(a.InUse()), ReservedIdle: float64(a.Idle), HeldByIdleVMs: float64(ledger.HeldBy(quota.HeldByIdleVM, key)),
			}
		}
		for key, a := range ledger.Accounts() {
			notGranted := a.Limit == 0 && strings.HasPrefix(key.Metric, "PREEMPTIBLE_")
			mayBind := a.Limit < unlimited && !notGranted
			if a.Charged() > 0 || mayBind {
				q := status(key, a)
				q.Limit = new(float64(a.Limit))
				q.Free = new(float64(max(0, a.Free())))
				quotas = append(quotas, q)
			}
		}
		unread := ledger.Unread()
		for _, key := range slices.SortedFunc(maps.Keys(unread), quota.CompareKeys) {
			if q := status(key, unread[key]); q.Pool != "" {
				q.Note = survey.whyUnread(key)
				quotas = append(quotas, q)
			}
		}
	})
	return quotas, warnings
}

// Reservations reads the reservations in the pools' locations.
func (f *Fleet) Reservations(ctx context.Context, pools []model.Pool) (reservations []model.ReservationStatus, warnings []string) {
	warnings = f.eachCloud(ctx, pools, nil, func(_ *Survey, ledger *quota.Ledger, poolOf func(string) string) {
		for reservation, tenants := range ledger.Reservations() {
			status := model.ReservationStatus{
				Name: reservation.Name, Project: reservation.Project, Location: reservation.Zone, Pool: poolOf(quota.RegionOf(reservation.Zone)),
				MachineType: reservation.Machine.Type, SpecificRequired: reservation.SpecificRequired, SharedWith: reservation.SharedWith,
				Size: reservation.Count, InUse: reservation.InUse, Jobs: []string{},
			}
			for _, tenant := range tenants {
				if tenant.Kind == quota.HeldByJob {
					status.Jobs = union(status.Jobs, []string{tenant.Name})
				}
			}
			slices.Sort(status.Jobs)
			if status.Pool != "" {
				reservations = append(reservations, status)
			}
		}
	})
	return reservations, warnings
}

// eachCloud surveys all accounts at once, and visits what is known of each. poolOf names the account's pool for a region.
func (f *Fleet) eachCloud(ctx context.Context, pools []model.Pool, families []string, visit func(_ *Survey, _ *quota.Ledger, poolOf func(string) string)) (warnings []string) {
	type account struct {
		pools   map[string]string // by region
		reading *reading
	}
	var accounts []account
	seen := map[model.CloudAccount]bool{}
	for _, pool := range pools {
		if seen[pool.CloudAccount()] {
			continue
		}
		seen[pool.CloudAccount()] = true
		scope := Scope{Families: families}
		byRegion := map[string]string{quota.Global: pool.Name}
		for _, other := range pools {
			if other.CloudAccount() == pool.CloudAccount() {
				scope.add(Scope{Regions: other.Locations})
				for _, region := range other.Locations {
					byRegion[region] = other.Name
				}
			}
		}
		accounts = append(accounts, account{byRegion, f.startReading(ctx, pool, scope)})
	}
	for _, a := range accounts {
		known, notes := a.reading.await(ctx)
		if known != nil {
			notes = slices.Concat(notes, union(slices.Compact(slices.Sorted(maps.Values(known.survey.Unread))), known.survey.Warnings))
			visit(known.survey, known.ledger, func(region string) string { return a.pools[region] })
		}
		for _, note := range notes {
			warnings = append(warnings, fmt.Sprintf("pool %s: %s", a.reading.pool, note))
		}
	}
	return warnings
}

// read takes a survey of its own, so that a caller neither waits for the loop nor shares its state.
// It also returns the account's machines that the survey shows or that are being ordered, by name.
func (f *Fleet) read(ctx context.Context, pool model.Pool, scope Scope) (*Survey, map[string]*store.Machine, error) {
	backend, err := f.backend(ctx, pool)
	if err != nil {
		return nil, nil, err
	}
	rows, err := f.options.Store.Machines(ctx)
	if err != nil {
		return nil, nil, err
	}
	survey, err := backend.Survey(ctx, scope)
	if err != nil {
		return nil, nil, err
	}
	machines := map[string]*store.Machine{}
	for i, m := range rows {
		if m.Pool.MachineKind() != model.MachineVM || m.Pool.CloudAccount() != pool.CloudAccount() {
			continue
		}
		_, shown := survey.Instances[Address{m.Zone, m.Name}]
		ordering := m.InstanceID == "" && !m.Deleting
		if shown || ordering {
			machines[m.Name] = &rows[i]
		}
	}
	return &survey, machines, nil
}

func (s *Survey) whyUnread(key quota.Key) string {
	if key.IsFamily() {
		return s.Unread[quota.FamilyOf(key.Metric)]
	}
	return s.Unread[key.Region]
}
