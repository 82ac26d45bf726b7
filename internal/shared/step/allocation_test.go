package step

import (
	"context"
	"errors"
	"fmt"
	"math/rand"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/quick"
)

func node(cpus int, gpus ...int) Resources {
	return Resources{CPUs: cpus, MemoryMiB: 1000, Devices: Devices{"gpu": gpus}}
}

// describe writes each node's copies and, after a slash, its GPUs.
func describe(shares []Share) string {
	var words []string
	for _, s := range shares {
		word := fmt.Sprint(s.Tasks)
		if gpus := s.Devices["gpu"]; len(gpus) > 0 {
			word += fmt.Sprint("/", gpus)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestCopiesAreDealtOutOverWhatIsFree(t *testing.T) {
	free := []Resources{node(2, 0, 1), node(4, 1), node(0, 0, 1)}
	whole := []Resources{node(2, 0, 1), node(4, 0, 1), node(4, 0, 1)}
	gpus := func(d DeviceAsk) []DeviceAsk {
		d.Resource = "gpu"
		return []DeviceAsk{d}
	}
	for name, c := range map[string]struct {
		ask  Ask
		want string // empty if it does not fit
	}{
		"in turn, the freest first": {Ask{Tasks: 3}, "1 2 0"},
		"all that is free":          {Ask{Tasks: 3, CPUsPerTask: 2}, "1 2 0"},
		"on one node":               {Ask{Tasks: 2, MinNodes: 1, MaxNodes: 1}, "0 2 0"},
		"on a named node":           {Ask{Tasks: 2, Nodes: []int{0}}, "2 0 0"},
		"on a required node":        {Ask{Tasks: 1, Required: []int{0}}, "1 0 0"},
		"on a busy required node":   {Ask{Tasks: 2, Required: []int{2}}, ""},
		"packed":                    {Ask{Tasks: 4, Pack: true}, "0 4 0"},
		"packed on two":             {Ask{Tasks: 4, Pack: true, MinNodes: 2}, "1 3 0"},
		"as laid out":               {Ask{Tasks: 3, Layout: []int{2, 1, 0}}, "2 1 0"},
		"too many":                  {Ask{Tasks: 7}, ""},
		"overcommitted":             {Ask{Tasks: 20, Overcommit: true}, "10 10 0"},
		"overcommitted too far":     {Ask{Tasks: 2*MaxOvercommitted + 1, Overcommit: true}, ""},
		"too many for a node":       {Ask{Tasks: 3, TasksPerNode: 1}, ""},
		"on too many nodes":         {Ask{Tasks: 3, MinNodes: 3}, ""},
		"on unknown nodes":          {Ask{Tasks: 1, Nodes: []int{-1, 3}}, ""},
		"with negative memory":      {Ask{Tasks: 1, MemoryPerNode: -1}, ""},
		"with too much memory":      {Ask{Tasks: 1, MemoryPerNode: 1001}, ""},
		"as memory allows":          {Ask{Tasks: 5, MemoryPerCPU: 500}, ""},
		"a GPU each":                {Ask{Tasks: 3, Devices: gpus(DeviceAsk{PerTask: 1})}, "2/[0 1] 1/[1] 0"},
		"where the GPUs are":        {Ask{Tasks: 2, Devices: gpus(DeviceAsk{PerNode: 2})}, "2/[0 1] 0 0"},
		"all GPUs of its nodes":     {Ask{Tasks: 2, Devices: gpus(DeviceAsk{All: true})}, "2/[0 1] 0 0"},
		"GPUs in all":               {Ask{Tasks: 2, Devices: gpus(DeviceAsk{Total: 3})}, "1/[0 1] 1/[1] 0"},
		"one GPU in all":            {Ask{Tasks: 2, Devices: gpus(DeviceAsk{Total: 1})}, "2/[0] 0 0"},
		"too many GPUs":             {Ask{Tasks: 2, Devices: gpus(DeviceAsk{Total: 4})}, ""},
		"shared GPUs":               {Ask{Tasks: 4, Devices: gpus(DeviceAsk{TasksPerDevice: 2})}, "2/[0] 2/[1] 0"},
		"CPUs for each GPU":         {Ask{Tasks: 1, Devices: gpus(DeviceAsk{PerNode: 1, CPUs: 3})}, "0 1/[1] 0"},
	} {
		c.ask.CPUsPerTask = max(1, c.ask.CPUsPerTask)
		if c.ask.Nodes == nil {
			c.ask.Nodes = []int{0, 1, 2}
		}
		if got := describe(c.ask.distribute(whole, free)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestStepsNeverShareAndGiveAllBack(t *testing.T) {
	whole := []Resources{node(4, 0, 1, 2), node(4, 0, 1, 2)}
	holds := func(seed int64) bool {
		random := rand.New(rand.NewSource(seed))
		allocation := NewAllocation(whole)
		running := map[*Ask]*Grant{}
		var order []*Ask
		for range 50 {
			devices := DeviceAsk{Resource: "gpu", PerNode: random.Intn(2), PerTask: random.Intn(2), Total: random.Intn(4), CPUs: random.Intn(2)}
			ask := &Ask{Tasks: 1 + random.Intn(3), CPUsPerTask: 1, Nodes: []int{0, 1}, MemoryPerNode: random.Intn(600), Devices: []DeviceAsk{devices}}
			if grant, _ := allocation.tryTake(ask); grant != nil {
				running[ask] = grant
				order = append(order, ask)
			} else if len(order) > 0 {
				allocation.release(order[0], running[order[0]])
				delete(running, order[0])
				order = order[1:]
			}
			for i := range whole {
				sum := allocation.free[i].clone()
				for _, grant := range running {
					sum.add(grant.Shares[i].Resources)
				}
				if min(allocation.free[i].CPUs, allocation.free[i].MemoryMiB) < 0 || !reflect.DeepEqual(sum, whole[i]) {
					return false
				}
			}
		}
		return slices.Equal(whole[0].Devices["gpu"], []int{0, 1, 2})
	}
	if err := quick.Check(holds, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestAStepWaitsForAGPUUnlessItOverlaps(t *testing.T) {
	allocation := NewAllocation([]Resources{node(4, 0)})
	ask := Ask{Tasks: 1, CPUsPerTask: 1, Nodes: []int{0}, Devices: []DeviceAsk{{Resource: "gpu", PerNode: 1}}}
	neverWaits := func() { t.Error("a step has to wait") }
	_, release, err := allocation.Take(t.Context(), &ask, neverWaits)
	if err != nil {
		t.Fatal(err)
	}
	overlapping := ask
	overlapping.Overlap = true
	if _, _, err := allocation.Take(t.Context(), &overlapping, neverWaits); err != nil {
		t.Error(err)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	if _, _, err := allocation.Take(cancelled, &ask, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("a step whose client goes while it waits gets %v", err)
	}
	if grant, _, err := allocation.Take(t.Context(), &ask, release); err != nil || grant.Step != 2 {
		t.Errorf("the third step gets %+v, %v", grant, err)
	}
	if _, _, err := allocation.Take(t.Context(), &Ask{Tasks: 5, CPUsPerTask: 1, Nodes: []int{0}}, neverWaits); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a step that can never fit gets %v", err)
	}
}
