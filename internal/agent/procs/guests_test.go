package procs

import "testing"

func TestGuestsHaveMarksOfTheirOwnUpToALimit(t *testing.T) {
	g := &Group{mark: supervisorMark(1).withGroup(2)}
	marks := map[mark]bool{}
	for range MaxGuests {
		p := &Process{}
		if err := g.markAsGuestLocked(p); err != nil {
			t.Fatal(err)
		}
		if marks[p.mark] || p.mark.group() != g.mark || p.mark == g.mark.withRunnable(NoRunnable) {
			t.Fatalf("the mark %x is taken, or not the group's", p.mark)
		}
		marks[p.mark] = true
		g.processes = append(g.processes, p)
	}
	if g.markAsGuestLocked(&Process{}) == nil {
		t.Error("a guest over the limit is accepted")
	}
	g.processes = g.processes[1:]
	if err := g.markAsGuestLocked(&Process{}); err != nil {
		t.Errorf("the mark of a guest that has left is not free: %v", err)
	}
}
