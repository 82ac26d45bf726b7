package step

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func TestCopiesAreDealtOutOverTheFreeCPUs(t *testing.T) {
	all := []int{0, 1, 2}
	free := []int{2, 4, 0}
	for name, c := range map[string]struct {
		ask  Ask
		want []int
	}{
		"in turn, the freest first": {Ask{Tasks: 3, CPUsPerTask: 1, Nodes: all}, []int{1, 2, 0}},
		"all that is free":          {Ask{Tasks: 3, CPUsPerTask: 2, Nodes: all}, []int{1, 2, 0}},
		"on one node":               {Ask{Tasks: 2, CPUsPerTask: 1, Nodes: all, NodeCount: 1}, []int{0, 2, 0}},
		"on a named node":           {Ask{Tasks: 2, CPUsPerTask: 1, Nodes: []int{0}}, []int{2, 0, 0}},
		"too many":                  {Ask{Tasks: 7, CPUsPerTask: 1, Nodes: all}, nil},
		"too many for a node":       {Ask{Tasks: 3, CPUsPerTask: 1, Nodes: all, TasksPerNode: 1}, nil},
		"on too many nodes":         {Ask{Tasks: 3, CPUsPerTask: 1, Nodes: all, NodeCount: 3}, nil},
		"on unknown nodes":          {Ask{Tasks: 1, CPUsPerTask: 1, Nodes: []int{-1, 3}}, nil},
		"without CPUs":              {Ask{Tasks: 1, Nodes: all}, nil},
	} {
		if got := c.ask.distribute(free); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAStepWaitsForCPUsUnlessItOverlaps(t *testing.T) {
	allocation := NewAllocation(1, 2)
	whole := Ask{Tasks: 2, CPUsPerTask: 1, Nodes: []int{0}}
	_, release, err := allocation.Take(t.Context(), &whole)
	if err != nil {
		t.Fatal(err)
	}
	grant, freed := allocation.tryTake(&whole)
	if grant != nil {
		t.Fatal("two steps hold the same CPUs")
	}
	overlapping := whole
	overlapping.Overlap = true
	if grant, _ := allocation.tryTake(&overlapping); grant == nil {
		t.Error("a step that overlaps has to wait")
	}
	release()
	<-freed
	if grant, _ := allocation.tryTake(&whole); grant == nil || grant.Step != 2 {
		t.Errorf("the third step gets %+v", grant)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := allocation.Take(cancelled, &whole); !errors.Is(err, context.Canceled) {
		t.Errorf("a step whose client has gone gets %v", err)
	}
	if _, _, err := allocation.Take(t.Context(), &Ask{Tasks: 3, CPUsPerTask: 1, Nodes: []int{0}}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a step that can never fit gets %v", err)
	}
}
