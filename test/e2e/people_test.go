package e2e

import (
	"net/http"
	"strings"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// person is a submitter of the project lab whose token has a Unix user.
func person(admin rig.Client, user, unixUser string) rig.Client {
	c := admin
	c.Token = strings.TrimSpace(admin.Do("token", "create", "--user", user, "--role", "submitter", "--project", "lab", "--unix-user", unixUser))
	c.Project = "lab"
	return c
}

func TestOnlySheOrAnAdminStopsTheJobOfAUnixUser(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	ada := person(s.Client, "ada@lab", "ada")
	bob := person(s.Client, "bob@lab", "bob")
	contains(t, s.Do("token", "list")+s.Do("audit"), "UNIX-USER", "with the Unix user ada")
	ada.Submit("hers", rig.Job("true", "taskCount: 2"))

	own := "/candor" + ada.JobPath("hers")
	for _, path := range []string{ada.JobPath("hers") + ":cancel", own + ":hold", own + ":release", own + ":retry"} {
		refused(t, bob, http.MethodPost, path, "", http.StatusForbidden, "Unix user ada")
	}
	refused(t, bob, http.MethodDelete, ada.JobPath("hers"), "", http.StatusForbidden, "Unix user ada")
	exits(t, bob.Try("", "cancel", "1_0"), 2, "Unix user ada")
	exits(t, bob.Try("", "cancel", "--filter", "queue=default"), 1, "Unix user ada")
	exits(t, bob.Try("", "update", "hers", "--nice", "1"), 2, "Unix user ada")
	exits(t, bob.Try("", "signal", "hers", "KILL"), 2, "Unix user ada")

	service := batchpb.NewBatchServiceClient(dial(t, s, insecure.NewCredentials()))
	name := strings.TrimPrefix(ada.JobPath("hers"), "/v1/")
	_, cancelErr := service.CancelJob(withToken(t, bob.Token), &batchpb.CancelJobRequest{Name: name})
	_, deleteErr := service.DeleteJob(withToken(t, bob.Token), &batchpb.DeleteJobRequest{Name: name})
	equal(t, "the codes over gRPC", []codes.Code{status.Code(cancelErr), status.Code(deleteErr)}, []codes.Code{codes.PermissionDenied, codes.PermissionDenied})

	sh := slurmShell(bob)
	equal(t, "what bob finds", sh.run("squeue -h -o %u; squeue -h --me"), "ada\n")
	equal(t, "her jobs", slurmShell(ada).run("for who in --me -uada -uada@lab -u$(id -un); do squeue -h $who -o %j; done"), strings.Repeat("hers\n", 4))
	ada.Do("cancel", "hers")
}

func TestALoginServesEveryCommand(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	ada := member(s.Client, "ada", "lab")
	sh := slurmShell(ada)
	sh.env = append(sh.env, "CANDOR_PROJECT=", "XDG_CONFIG_HOME="+sh.dir.Path)
	sh.dir.Write("job.json", rig.Job("true"))
	candor := rig.Program
	sh.run("sbatch -H -J by-variable --wrap true")

	sh.env = append(sh.env, "CANDOR_URL=", "CANDOR_TOKEN=")
	sh.run("echo " + ada.Token + " | " + candor + " login " + ada.URL)
	sh.run("sbatch -H -J by-login --wrap true && " + candor + " submit --name file job.json")
	equal(t, "the jobs", sh.run("squeue -h -o '%j %a' | sort"), "by-login lab\nby-variable lab\nfile lab\n")
	exits(t, sh.try(candor+" logout && "+candor+" jobs --url "+ada.URL), 2, "candor login")
}

func TestAQueueCapsPrioritiesAndSizesJobsThatGiveNoMemory(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Do("queue", "set", "default", "--max-priority", "50", "--default-memory-mib-per-cpu", "300")
	ada := member(s.Client, "ada", "lab")
	ada.Submit("eager", rig.Job("true", "priority: 99", "candor: {hold: true}"))
	equal(t, "the priority", ada.Summary("eager").Priority, 50)
	contains(t, ada.Events("eager"), "lowered from 99 to 50")
	s.Do("queue", "set", "default", "--max-priority", "10")
	equal(t, "the priority under a lower cap", ada.Summary("eager").Priority, 10)
	contains(t, ada.Do("describe", "eager"), "lowered from 50 to 10")
	exits(t, s.Try("", "queue", "set", "default", "--max-priority", "100"), 2, "maxPriority")

	sh := slurmShell(s.Client)
	said := sh.run(`sbatch -Q -W -c 2 -o out --wrap 'echo $SLURM_MEM_PER_CPU; squeue -h -j $SLURM_JOB_ID -o %m'; cat out`)
	equal(t, "the memory", said, "300\n300M\n")
	equal(t, "the defaults", rig.Get[model.JobSummary](s.Client, "/candor/v1/jobs/2").Defaults, model.Defaults{Memory: true})

	const note = "The priority is lowered from 99 to 10, the maxPriority of queue default.\n"
	eager := rig.Job("true", "priority: 99", "candor: {hold: true}")
	equal(t, "what submit prints", ada.Try(eager, "submit", "--name", "told", "-"), rig.Result{Stdout: "told\n", Stderr: note})
	equal(t, "what sbatch prints", slurmShell(ada).try("sbatch -H --parsable --priority 99 --wrap true"),
		rig.Result{Stdout: "4\n", Stderr: "sbatch: Warning: " + note})
}
