package explain_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

var seeds = flag.Int("seeds", 200, "how many random clusters to explain")

func pick[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func randomCluster(r *rand.Rand) *cluster {
	c := newCluster()
	for range r.IntN(4) {
		n := c.join()
		n.State = pick(r, model.NodeReady, model.NodeReady, model.NodeDrained, model.NodeLost)
		n.Info.Labels = map[string]string{"rack": pick(r, "1", "2")}
		n.Devices = []model.Device{{DeviceReport: model.DeviceReport{ID: "npu0", Resource: "npu", Healthy: r.IntN(3) > 0}}}
	}
	c.config.Queues[0].Limits = pick(r, nil, map[string]float64{"cpus": 5})
	c.config.Queues[0].State = pick(r, model.QueueUp, model.QueueUp, model.QueueUp, model.QueueDown)
	c.config.Quotas = pick(r, nil, []model.Quota{{Project: "default", Location: "local", Metric: "CPUS", Limit: 6}})
	c.config.Reservations = pick(r, nil, nil, []model.Reservation{
		{Name: "r", Project: pick(r, "default", "other"), Location: "local", Nodes: "n0", SpecificRequired: r.IntN(2) == 0},
	})
	return c
}

// randomJob has "secret" in its name if it belongs to the project "other".
func randomJob(r *rand.Rand, number int) *sched.Job {
	j := pick(r, newJob("default", fmt.Sprint("job", number), 1), newJob("other", fmt.Sprint("secret", number), 1))
	d := &j.Demand
	d.PerTask.CPUMilli = pick[int64](r, 500, 1000, 3000, 4000, 9000)
	d.Priority = pick(r, 0, 0, 9)
	d.MaxRunDuration = pick(r, 0, model.Duration(time.Hour))
	makeGang(j, pick(r, 1, 1, 2, 5))
	switch r.IntN(12) {
	case 0:
		j.Held = true
	case 1:
		d.PerTask.Set("npu", 1)
	case 2:
		d.TopologyKey = "rack"
	case 3:
		d.NodeSelector = map[string]string{"rack": "2"}
	case 4:
		d.Reservation = pick(r, "r", model.NoReservation)
	case 5:
		d.TasksPerNode = 1
	case 6:
		d.ExcludeNodes = []string{"n0"}
	}
	return j
}

// botched finds a failed format verb, a gap where a word is missing, or a code in place of words.
var botched = regexp.MustCompile(`%!|  | [,;.]|^\s|\s$|^[A-Z_]*$`)

func checkBlockers(t *testing.T, seed int, blockers []model.Blocker, seen map[model.Code]bool) {
	t.Helper()
	for _, b := range blockers {
		seen[b.Code] = true
		if botched.MatchString(b.Message) || b.SlurmReason == "" {
			t.Errorf("seed %d: a blocker is badly worded: %+v", seed, b)
		}
		if !b.WaitingHelps && (b.Fix == "" || b.ClearedBy == model.ByTime) {
			t.Errorf("seed %d: nobody is told what to do about %+v", seed, b)
		}
		checkBlockers(t, seed, b.Causes, seen)
	}
}

func TestEveryWaitIsWordedWholeAndNamesNoOtherProjectsJob(t *testing.T) {
	seen := map[model.Code]bool{}
	namedToAdmins := 0
	for seed := range *seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		c := randomCluster(r)
		var jobs []*sched.Job
		for number := range 10 {
			jobs = append(jobs, randomJob(r, number))
			c.submit(jobs[number])
		}
		for _, j := range jobs {
			if j.Name.Project != "default" {
				continue
			}
			checkBlockers(t, seed, c.why(j).Blockers, seen)
			if namesASecret(t, c.why(j)) {
				t.Errorf("seed %d: a user is told %+v", seed, c.why(j))
			}
			admin := c.subject(j)
			admin.SeesAll = true
			if namesASecret(t, admin.Wait(c.Explain(j, now), nil, nil)) {
				namedToAdmins++
			}
		}
	}
	if len(seen) < 12 || namedToAdmins == 0 {
		t.Errorf("the clusters are too alike: %d waits involve another project, and the codes are %v", namedToAdmins, seen)
	}
}

func namesASecret(t *testing.T, wait explain.Wait) bool {
	text, err := json.Marshal(wait)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Contains(string(text), "secret")
}
