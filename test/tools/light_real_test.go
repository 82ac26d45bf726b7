//go:build real

package tools

import (
	"strings"
	"testing"
)

func TestSubmititRunsAnArray(t *testing.T) {
	l := newLab(t, "tools")
	l.expect("python submit.py array", "1_0 ada 0", "1_1 ada 1", "1_2 ada 4", "1_3 ada 9", "1_4 failed: four is refused")
	l.expectJobs("JobID,State", "1_0|COMPLETED", "1_1|COMPLETED", "1_2|COMPLETED", "1_3|COMPLETED", "1_4|FAILED")
}

func TestSubmititCheckpointsAtTheTimeLimit(t *testing.T) {
	l := newLab(t, "tools")
	l.expect("python submit.py checkpoint", "resumed at step 7 after 1 restart")
	l.expect("grep -ho 'this job is timed-out' logs/*.out", "this job is timed-out")
	l.expectJobs("JobID,State", "1|COMPLETED")
}

func TestDaskScalesUpComputesAndScalesDown(t *testing.T) {
	l := newLab(t, "tools")
	l.expect("python scale.py", "sum 328350", "workers in the jobs 1 2")
	l.expectJobs("JobName,NCPUS", "dask-worker|1")
}

func TestParslRunsWithItsProvidersDefaults(t *testing.T) {
	l := newLab(t, "tools")
	l.expect("python apps.py", "sum 30 in job 1")
	// By default, Parsl asks for whole nodes.
	l.expectJobs("JobID,AllocCPUS", "1|2")
}

func TestSnakemakeRunsWithAnAccount(t *testing.T) {
	l := newLab(t, "")
	const snakemake = "snakemake --slurm --jobs 2 --default-resources slurm_account=lab_7 mem_mb=200 disk_mb=1 runtime=10"
	if r := l.start(snakemake).Wait(); r.Code == 0 || !strings.Contains(r.Stderr, "lab_7 appears to be invalid") {
		t.Errorf("Snakemake took an account that nothing has named:\n%s", r.Stderr)
	}
	l.admin.Apply("projects: [{name: genomics, accounts: [lab_7]}]")
	l.run(snakemake)
	l.expect("cat a.txt b.txt", "a ada lab_7", "b ada lab_7")
	l.expectJobs("Account,State", "lab_7|COMPLETED")
}

func TestDebiansToilRunsAWorkflow(t *testing.T) {
	newLab(t, "").checkToil("--disableCaching")
}
