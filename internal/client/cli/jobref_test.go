package cli

import (
	"testing"

	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

func TestAnElementIsFoundByItsArrayIndex(t *testing.T) {
	array := func(list string) *slurmspec.Job { return &slurmspec.Job{Array: list} }
	const scattered = "1000,1002,1005,1009,1014,1020,1027,1035,1044,1054,1065,1077,1090,1104,1119,1135,1152,1170"
	for _, c := range []struct {
		sbatch             *slurmspec.Job
		tasks, index, want int
		refusal            string
	}{
		{sbatch: array("10-50:10"), tasks: 5, index: 30, want: 2},
		{sbatch: array("1,7-9"), tasks: 4, index: 7, want: 1},
		{tasks: 40, index: 30, want: 30},
		{sbatch: array("10-50:10"), tasks: 5, index: 2, refusal: "job 77 has no element 2; its elements are 10,20,30,40,50"},
		{tasks: 4, index: 4, refusal: "job 77 has no element 4; its elements are 0-3"},
		{sbatch: array(""), tasks: 2, index: 1, refusal: "job 77 is not an array, so it has no element 1; name it as 77"},
		{sbatch: array(scattered), tasks: 18, refusal: "job 77 has no element 0; its elements are " + scattered[:49] + " and 8 more"},
	} {
		task, err := positionOfElement(77, c.sbatch, c.tasks, c.index)
		refusal := ""
		if err != nil {
			refusal = err.Error()
		}
		if task != c.want || refusal != c.refusal {
			t.Errorf("%+v: got task %d and %q", c, task, refusal)
		}
	}
}
