//go:build real

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// exercise takes one long task through steps that random faults would seldom meet, because they are so short.
type exercise struct {
	name string
	// run reports whether it got through all steps, which any fault may prevent.
	run func(j *trackedJob, during disturber) bool
}

// disturber takes a step while a node suffers a fault.
type disturber func(node string, step func())

func (a *arena) exercises() []exercise {
	return []exercise{{"amended", a.amendTask}, {"entered", a.enterTask}, {"storing", a.storeOutputs}}
}

// disturbances are the faults after which a node has to connect again, or to wait for its connection.
var disturbances = slices.Concat(restarts, cuts, []string{"agent link loses replies", "agent link reset"})

const stageCompleted = "completed"

// longJob is a job whose task's lines last for a minute unless it is hurried, so that it outlives a fault.
func longJob(name string) *trackedJob {
	return &trackedJob{name: name, location: "local", beats: 1200, recorded: true}
}

func (a *arena) runExercise(x exercise, name string, during disturber) *trackedJob {
	j := longJob(name)
	defer a.hurry(j)
	if x.run(j, during) {
		a.typed.add(x.name, stageCompleted)
	}
	return j
}

// repeatExercise runs an exercise again and again while faults are injected.
func (a *arena) repeatExercise(injecting context.Context, x exercise, random *rand.Rand) (all []*trackedJob) {
	during := func(node string, step func()) {
		if injecting.Err() == nil {
			a.claimWhenFree(node)
			heal := a.begin(a.faultOn(node, disturbances[random.IntN(len(disturbances))]))
			defer heal()
		}
		step()
	}
	for injecting.Err() == nil {
		all = append(all, a.runExercise(x, fmt.Sprint(x.name, len(all)), during))
		select {
		case <-injecting.Done():
		case <-time.After(drillGap / 2):
		}
	}
	return all
}

// makeUpExercises is for when all faults and drills are over. It repeats the exercises that were spoilt every time.
func (a *arena) makeUpExercises() (all []*trackedJob) {
	undisturbed := func(_ string, step func()) { step() }
	for round := range calmRounds {
		for _, x := range a.exercises() {
			if a.typed.count(x.name, stageCompleted) == 0 {
				all = append(all, a.runExercise(x, fmt.Sprint(x.name, "-calm", round), undisturbed))
			}
		}
	}
	return all
}
