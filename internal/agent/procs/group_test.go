package procs

import (
	"slices"
	"sync"
	"testing"
	"time"
)

func TestGroupsWithoutCgroupsFindOnlyTheirOwnProcesses(t *testing.T) {
	tracker := Open(Config{Node: uint32(ownPID), Supervisor: uint32(ownPID)})
	defer tracker.Close()
	const script = "setsid sleep 60 & (setsid sleep 60 &); exec sleep 60"
	var groups []*Group
	for range 20 {
		g, err := tracker.NewGroup(Limits{})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := g.Start(Command{Args: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}}); err != nil {
			t.Fatal(err)
		}
		groups = append(groups, g)
	}
	hasSettled := func(g *Group) bool {
		members := g.Members()
		return len(members) == 3 && !slices.ContainsFunc(members, func(pid int) bool {
			stat, _ := statOf(pid)
			return stat.Comm != "sleep"
		})
	}
	for _, g := range groups {
		if !poll(time.Minute, func() bool { return hasSettled(g) }) {
			t.Errorf("a group has the processes %v, want its three", g.Members())
		}
	}

	endAll := func(groups []*Group) {
		var ending sync.WaitGroup
		for _, g := range groups {
			ending.Go(func() {
				if err := g.Terminate(nil); err != nil {
					t.Error(err)
				}
				g.Close()
			})
		}
		ending.Wait()
	}
	endAll(groups[1:])
	if left := tracker.scope.members(); len(left) != 3 {
		t.Errorf("the processes %v are left, want the three of one group", left)
	}
	endAll(groups[:1])
	if left := tracker.scope.members(); len(left) != 0 {
		t.Errorf("the processes %v are left", left)
	}
}
