package e2e

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

func TestSacctmgrListsWhatAProjectsMemberMayUse(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Apply("projects: [{name: genomics, accounts: [lab_7]}, {name: optics, accounts: [secret_grant]}]\nquotas: [{project: genomics, metric: CPUS, limit: 3}]")
	s.NewToken("bob", "submitter", "genomics")
	s.NewToken("cy", "submitter", "optics")
	ada := s.Client
	ada.Token = s.NewToken("ada", "submitter", "genomics")
	ada.Project = "genomics"
	sh := slurmShell(ada)
	words := func(sh shell, line string) string { return strings.Join(strings.Fields(sh.run(line)), " ") }

	const snakemakesQuery = `sacctmgr -n -s list user "$USER" format=account%20`
	equal(t, "the accounts", words(sh, "export USER=ada_at_home; "+snakemakesQuery), "genomics lab_7")
	sh.run("sbatch --hold -A Grant_2 --wrap true")
	equal(t, "the accounts", words(sh, "export USER=ada SBATCH_ACCOUNT=new; "+snakemakesQuery), "genomics Grant_2 lab_7 new")
	equal(t, "the quota", words(sh, "sacctmgr show assoc account=genomics format=user,grptres -nP"), "|cpu=3 ada|")
	lacks(t, sh.run("sacctmgr -P show assoc"), "bob", "cy", "optics", "secret_grant")
	exits(t, sh.try("sacctmgr -i add account lab_8"), 1, "only reads", "cluster file")

	admin := slurmShell(s.Client)
	equal(t, "the users", words(admin, "sacctmgr -nP show user ada,bob,cy"), "ada|genomics|None bob|genomics|None cy|optics|None")
	admin.run("sbatch -W -o out --wrap 'sacctmgr -nP show cluster format=cluster,nodecount; sacctmgr -nP show qos format=name'")
	equal(t, "what a job is told", admin.dir.Lines("out"), []string{"candor|1", "normal"})
}

func TestScontrolShowsTheConfiguration(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Apply("queues: [{name: default, default: true, defaultMemoryMibPerCpu: 512, preemption: true}]")
	s.Token = s.NewToken("ada", "submitter", "default")
	contains(t, s.Do("scontrol", "show", "config"), "\nClusterName             = candor\n", "\nDefMemPerCPU            = 512\n",
		"\nPreemptMode             = REQUEUE\n", "\nSchedulerTimeSlice      = 1 sec\n", "\nAcctGatherNodeFreq      = 0 sec\n", " is UP\n")
}
