package agent

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestARecallTakesBackOnlyPrefetchedAttemptsThatWait(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	text, open := counter(t)
	begun := s.assign(script(text), func(task *assignment) { task.Slots = 1 })
	begun.pids()

	frame := agentproto.FromServer{Recall: true}
	add := func(slots int) *attempt {
		task := newAssignment(t, script("echo ran"))
		task.Slots = slots
		frame.Assign = append(frame.Assign, task)
		a := &attempt{server: s, id: task.Attempt, streams: map[model.Stream][]byte{}}
		s.update(func() { s.attempts[a.id] = a })
		return a
	}
	prefetched, placed := add(1), add(0)
	s.send(frame)
	prefetched.ends("UNUSED", 0)
	placed.prints("ran\n")
	open()
	wantWholeCount(t, begun)
}
