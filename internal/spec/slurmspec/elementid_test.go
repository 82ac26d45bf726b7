package slurmspec_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

func TestAnElementIsFoundByEitherOfItsIDs(t *testing.T) {
	for _, job := range []int64{1, 77, 7999, 8000, 99_999, 123_456_789} {
		for _, task := range []int{0, 30, 99_999} {
			documented := 1_000_000_000_000 + 100_000*job + int64(task)
			for _, id := range []int64{documented, slurmspec.ElementID(job, task), slurmspec.SpreadElementID(job, task)} {
				gotJob, gotTask, isElement := slurmspec.ElementOf(id)
				if gotJob != job || gotTask != task || !isElement {
					t.Errorf("%d is task %d of job %d (%v), want task %d of job %d", id, gotTask, gotJob, isElement, task, job)
				}
			}
		}
		if _, _, isElement := slurmspec.ElementOf(job); isElement {
			t.Errorf("job %d is taken for an element", job)
		}
	}
}

func TestJobsThatAreSubmittedTogetherDifferInTheirLastFourDigits(t *testing.T) {
	const ports = 10_000
	for _, c := range []struct{ jobs, elements int64 }{{2, 900}, {5, 900}, {20, 200}, {50, 50}, {100, 10}} {
		for first := int64(1); first < 120_000; first += 997 {
			var taken [ports]bool
			for job := first; job < first+c.jobs; job++ {
				taken[job%ports] = true
			}
			for job := first; job < first+c.jobs; job++ {
				for task := range int(c.elements) {
					port := slurmspec.SpreadElementID(job, task) % ports
					if taken[port] {
						t.Fatalf("among %d arrays of %d from job %d on, the digits %04d come twice", c.jobs, c.elements, first, port)
					}
					taken[port] = true
				}
			}
		}
	}
}
