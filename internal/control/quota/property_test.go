package quota_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
)

var seeds = flag.Int("seeds", 1000, "how many random projects to try")

func pick[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

// randomSurvey is of a project that is within its limits.
func randomSurvey(r *rand.Rand) quota.Survey {
	s := quota.Survey{Project: "ours", Listed: []string{"ours"}, Readings: map[quota.Key]quota.Reading{}}
	reserved := map[string]int64{}
	for i := range r.IntN(4) {
		count := 1 + r.IntN(3)
		added := reservation(fmt.Sprint("r", i), pick(r, zoneA, zoneB), pick(r, e2, n2), count, r.IntN(count+1))
		s.Reservations = append(s.Reservations, added)
		reserved[added.Machine.Type] += int64(count) * added.Machine.VCPUs
	}
	for key, usage := range map[quota.Key]int64{
		{Region: region, Metric: "CPUS"}:                   reserved[e2.Type],
		{Region: region, Metric: "N2_CPUS"}:                reserved[n2.Type],
		{Region: quota.Global, Metric: "CPUS_ALL_REGIONS"}: reserved[e2.Type] + reserved[n2.Type],
	} {
		s.Readings[key] = quota.Reading{Usage: usage}
	}
	for key := range quota.NewLedger(s).Accounts() { // They come in a fixed order, unlike those of a map.
		usage := s.Readings[key].Usage + r.Int64N(8)
		s.Readings[key] = quota.Reading{Limit: usage + r.Int64N(30), Usage: usage}
	}
	return s
}

func randomAsk(r *rand.Rand) quota.Ask {
	slots := 1 + r.IntN(6)
	wanted := pick(r, "", "", "", model.NoReservation, "r0")
	a := ask(slots, pick(r, 1, 1, slots), pick(r, []quota.Machine{e2}, []quota.Machine{n2}, []quota.Machine{e2, n2})...)
	for i := range a.Options {
		a.Options[i].Machine.Reservation = wanted
		a.Options[i].Slots = 1 + r.IntN(2)
	}
	a.OneZone = r.IntN(4) == 0
	return a
}

// The tests of provisioner/gce also hold decisions to the stand-in's own arithmetic.
func TestGrantsNeverPassALimitAndShortfallsHaveAReason(t *testing.T) {
	var served, refused int
	for seed := range *seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		ledger := quota.NewLedger(randomSurvey(r))
		for range 4 {
			a := randomAsk(r)
			before := maps.Collect(ledger.Accounts())
			d := ledger.Decide(a)
			fail := func(what string) { t.Fatalf("seed %d: %s: %+v gets %s", seed, what, a, outline(a, d)) }
			if !maps.Equal(before, maps.Collect(ledger.Accounts())) {
				fail("deciding changes the ledger")
			}

			slots := 0
			for _, g := range d.Grants {
				option := a.Options[g.Option]
				slots += g.Count * option.Slots
				for range g.Count {
					ledger.Take(quota.Holder{}, option.Machine, g.Zone)
				}
				if a.OneZone && g.Zone != d.Grants[0].Zone {
					fail("it spans zones")
				}
			}
			for key, account := range ledger.Accounts() {
				if account.Free() < 0 || account.Idle < 0 {
					fail(fmt.Sprintf("%s is at %+v", key.Metric, account))
				}
			}
			hasReason := len(d.Shortfalls)+len(d.Denials) > 0
			switch {
			case slots > 0 && slots < a.AtOnce:
				fail("a gang gets a part")
			case slots > a.Slots+1: // A VM holds at most two tasks.
				fail("a VM is spare")
			case hasReason != (slots < a.Slots):
				fail("the reasons do not match the grants")
			case hasReason:
				refused++
			default:
				served++
			}
		}
	}
	if served == 0 || refused == 0 {
		t.Errorf("the projects are too alike: %d asks served, %d refused", served, refused)
	}
}
