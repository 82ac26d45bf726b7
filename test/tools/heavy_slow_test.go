//go:build slow

package tools

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/test/rig"
)

const cromwell = "cromwell -Dconfig.file=cromwell.conf run "

func TestCromwellScattersAndGathers(t *testing.T) {
	l := newLab(t, "engines")
	l.run(cromwell + "squares.wdl --metadata-output result.json")
	l.expect(`python -c 'import json; print(json.load(open("result.json"))["outputs"])'`, "{'squares.total': 14}")
	l.expectJobs("User,NCPUS,State", "ada|1|COMPLETED")
}

// A killed script leaves no return code, so Cromwell learns of its end only when `squeue -j` fails.
func TestCromwellNoticesAJobThatDiedSilently(t *testing.T) {
	l := newLab(t, "engines")
	workflow := l.start(cromwell + "endless.wdl")
	l.home.AwaitLines("started", 1)
	l.run("scancel --full --signal KILL 1")
	l.admin.Try("", "wait", "1")

	// The job's end is moved back, in place of waiting for MinJobAge.
	database := rig.Must(pgx.Connect(t.Context(), l.admin.Database()))
	defer database.Close(t.Context())
	rig.Must(database.Exec(t.Context(), `UPDATE job_states SET end_time = end_time - interval '1 hour'`))

	if r := workflow.Wait(); r.Code == 0 || !strings.Contains(r.Stdout, "exited with return code 79") {
		t.Errorf("Cromwell did not find the job dead, and has the exit code %d:\n%s", r.Code, r.Stdout)
	}
}

func TestLightningTrainsOnTwoNodes(t *testing.T) {
	l := newLab(t, "engines")
	l.run("sbatch --wait --nodes 2 --ntasks-per-node 2 --output train.out --wrap 'srun python train.py' || { cat train.out; false; }")
	// The ranks each see a quarter of the data, so they agree on the mean of all of it only by exchanging gradients.
	l.expect("cat rank-*", "0/4 on n1: 3.5", "1/4 on n1: 3.5", "2/4 on n2: 3.5", "3/4 on n2: 3.5")
}

func TestToil9RunsAWorkflow(t *testing.T) {
	newLab(t, "toil").checkToil("--caching false --slurmTime 10:00")
}
