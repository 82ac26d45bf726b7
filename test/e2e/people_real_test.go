//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

const (
	rootsEntry = "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n"
	adasEntry  = "ada:x:61500:61500::/home/ada:/bin/dash\n"
)

// nodeWithUsers joins a node that has an /etc/passwd of its own, and returns that file's path. Ada is in the group 61600 there.
func nodeWithUsers(t *testing.T, s *rig.Server, name, entries string) (passwd string) {
	t.Helper()
	etc := rig.NewFolder(t)
	passwd = etc.Write("passwd", rootsEntry+entries)
	group := etc.Write("group", "root:x:0:\nada:x:61500:\ngenomes:x:61600:ada\n")
	const script = `mount --bind "$0" /etc/passwd && mount --bind "$1" /etc/group && shift && exec "$@"`
	rig.Launch(t, rig.Command("unshare", append([]string{"--mount", "--propagation=slave", "sh", "-c", script, passwd, group}, s.AgentCommand(name).Args...)...))
	s.AwaitNode(name, model.NodeReady)
	return passwd
}

// nodeWithDirectory joins a node whose getent and id know ada, as they would from LDAP. Its agent
// stays in the mount namespace of the container engine, which has to see what it binds.
func nodeWithDirectory(t *testing.T, s *rig.Server) {
	t.Helper()
	bin := rig.NewFolder(t)
	bin.Write("getent", "#!/bin/sh\necho "+adasEntry)
	bin.Write("id", "#!/bin/sh\necho 61500 61600\n")
	shell{t, bin, nil}.run("chmod +x getent id")
	agent := s.AgentCommand("n1")
	agent.Env = append(agent.Env, "PATH="+bin.Path+":"+os.Getenv("PATH"))
	rig.Launch(t, agent)
	s.AwaitNode("n1", model.NodeReady)
}

func TestTheJobsOfAUnixUserRunAsThatUser(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	nodeWithUsers(t, s, "n1", adasEntry)
	ada := person(s.Client, "ada@lab", "ada")
	const who = `echo $(id -un) $(id -G) $USER $HOME $SHELL $(umask)`
	const her = "ada 61500 61600 ada /home/ada /bin/dash "

	var script string
	for _, dir := range []string{"/tmp", "/dev/shm"} {
		file := rig.Must(os.CreateTemp(dir, "candor-test-"))
		t.Cleanup(func() { _ = os.Remove(file.Name()) })
		if err := file.Close(); err != nil {
			t.Fatal(err)
		}
		script += fmt.Sprintf("; test -e %[1]s && ! test -r %[1]s && echo %s", file.Name(), dir)
	}
	ada.Submit("file", rig.Job(who+script))
	ada.Await("file", model.JobSucceeded)
	equal(t, "the log", ada.Logs("file"), her+"0022\n/tmp\n/dev/shm\n")

	sh := slurmShell(ada)
	sh.dir.Write("job.sh", "#!/bin/sh\n"+who+" $SLURM_JOB_USER\n")
	for _, export := range []string{"ALL", "NONE"} {
		said := sh.run("umask 027; HOME=/root USER=root sbatch -Q -W --export=" + export + " -o %u.out job.sh; cat ada.out; stat -c '%u %a' ada.out; rm ada.out")
		equal(t, "the output with --export="+export, said, her+"0027 ada\n61500 640\n")
	}
	said := sh.run(`sbatch -Q -W -o outer --wrap "sbatch -Q -W -o inner --wrap 'srun id -G'"; cat inner`)
	equal(t, "the groups in a job that her job has submitted", said, "61500 61600\n")
}

func TestAJobWaitsForANodeThatHasItsUnixUser(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	passwd := nodeWithUsers(t, s, "n1", "toor:x:0:0::/root:/bin/sh\n")
	ada := person(s.Client, "ada", "ada")
	toor := person(s.Client, "eve", "toor")
	ada.Submit("hers", rig.Job("id -un"))
	toor.Submit("roots", rig.Job("id -u"))
	for id, says := range map[string]string{"hers": "the Unix user ada, and no node has that (n1: there is no such user)", "roots": "root's id"} {
		rig.Eventually(t, "the blocker says "+says, func() bool {
			return strings.Contains(ada.AwaitBlockers(id, model.NotPermitted).Blockers[0].Message, says)
		})
	}

	// The file is written in place, because a new one would not be the one that is mounted.
	if err := os.WriteFile(passwd, []byte(rootsEntry+adasEntry), 0o644); err != nil {
		t.Fatal(err)
	}
	ada.Await("hers", model.JobSucceeded)
	equal(t, "the attempts", []int{len(ada.Attempts("hers")), len(ada.Attempts("roots"))}, []int{1, 0})
}

func TestAContainerOfAUnixUserHasHerRightsAndNoMore(t *testing.T) {
	t.Parallel()
	f := rig.NewFolder(t)
	s := rig.Start(t, "--no-local-node")
	nodeWithDirectory(t, s)
	s.Apply("projects: [{name: lab, allow: {privileged: true, containerRoot: true, hostPaths: [" + f.Path + "]}}]")
	ada := person(s.Client, "ada", "ada")
	shell{t, f, nil}.run("mkdir -p closed/open group; echo ACGT > group/data; chmod 700 closed; chgrp 61600 group; chmod 750 group")

	ada.Submit("group", rig.Job("", container(`volumes: ["`+f.File("group")+`:/in"], commands: [sh, -c, "id -u; id -G; cat /in/data"]`)))
	ada.Await("group", model.JobSucceeded)
	equal(t, "the log", ada.Logs("group"), "61500\n61500 61600\nACGT\n")

	ada.Submit("closed", rig.Job("", container(`volumes: ["`+f.File("closed/open")+`:/in"], commands: [true]`)))
	ada.Submit("variable", rig.Job("", container(`options: "--network $NET", commands: [true]`), "environment: {variables: {NET: host}}"))
	for id, says := range map[string]string{"closed": "user ada cannot reach it", "variable": "NOT_PERMITTED"} {
		ada.Await(id, model.JobFailed)
		contains(t, onlyFailure(t, ada, id).Message, says)
	}
	for _, flag := range []string{"--user 0", "--privileged", "--group-add 0"} {
		refused(t, ada, http.MethodPost, ada.Parent()+"/jobs", rig.Job("", container(`options: "`+flag+`"`)), http.StatusForbidden, "Unix user ada")
	}
}
