//go:build real

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func container(fields string) string {
	return runnables("{container: {imageUri: candor-test/busybox, " + fields + "}}")
}

func TestProjectsCannotReachEachOtherOrTheServer(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	s.Apply("projects: [{name: named, taskUser: nobody}]")
	ada := member(s.Client, "ada", "lab")
	eve := member(s.Client, "eve", "rival")
	ada.Submit("victim", rig.Job(fmt.Sprintf("echo private > own; echo private > %s; echo $(id -u) $$ $PWD $0 > %s; sleep 600", f.File("left"), f.File("where")),
		"environment: {variables: {KEY: private}}"))
	where := strings.Fields(f.AwaitLines("where", 1)[0])
	eve.Submit("snoop", rig.Job(fmt.Sprintf("id -u; cat %[2]s/own %[3]s %[4]s /proc/%[1]s/environ %[5]s/admin-token; kill %[1]s; grep NoNewPrivs /proc/self/status",
		where[1], where[2], where[3], f.File("left"), s.Folder)))
	eve.Await("snoop", model.JobSucceeded)
	contains(t, eve.Logs("snoop"), "70001\n", "Operation not permitted", "NoNewPrivs:\t1")
	lacks(t, eve.Logs("snoop"), "private", s.Token)
	equal(t, "the victim", []any{where[0], rig.Alive(where[1])}, []any{"70000", true})

	for id, setting := range map[string]string{
		"script": "runnables: [{script: {path: " + s.Folder.Path("admin-token") + "}}]",
		"log":    "logsPolicy: {destination: PATH, logsPath: /etc/candor-test.log}",
	} {
		eve.Submit(id, rig.Job("true", setting))
		eve.Await(id, model.JobFailed)
		contains(t, onlyFailure(t, eve, id).Message, "permission denied")
	}

	named := member(s.Client, "bob", "named")
	named.Submit("who", rig.Job("id -un"))
	named.Await("who", model.JobSucceeded)
	s.Submit("who", rig.Job("id -un; umask; grep NoNewPrivs /proc/self/status"))
	s.Await("who", model.JobSucceeded)
	equal(t, "users", named.Logs("who")+s.Logs("who"), "nobody\nroot\n0022\nNoNewPrivs:\t0\n")
}

func TestAMembersFirstJobFromAPrivateHomeFailsWithItsFix(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := member(s.Client, "ada", "lab")
	sh := slurmShell(ada)
	sh.run("mkdir -m 700 home; mkdir -m 755 readable")
	for i, says := range []string{"enter the folder " + sh.dir.File("home"), "write the file " + sh.dir.File("readable/slurm-2.out")} {
		exits(t, sh.try("cd "+[]string{"home", "readable"}[i]+"; sbatch -W --wrap 'echo result > file'"), 1)
		contains(t, strings.Join(strings.Fields(ada.Do("why", "--all", fmt.Sprint(i+1))), " "), "LAUNCH_FAILED", "user 70000 cannot "+says, "taskUser")
	}
}

func TestANodeChecksAContainerOnceItsVariablesAndLinksAreKnown(t *testing.T) {
	t.Parallel()
	f := rig.NewFolder(t)
	s := rig.Start(t, "--bucket", "reads="+f.Path)
	s.Apply("projects: [{name: lab, allow: {buckets: [reads], hostPaths: [" + f.Path + "]}}]")
	ada := member(s.Client, "ada", "lab")
	f.Write("data", "ACGT\n")
	if err := os.Symlink("/etc", f.File("link")); err != nil {
		t.Fatal(err)
	}
	ada.Submit("allowed", rig.Job("", "volumes: [{gcs: {remotePath: reads}, mountPath: /mnt/disks/in}]",
		container(`volumes: ["`+f.File("data")+`:/data", "/mnt/disks:/disks"], commands: [sh, -c, "id -u; cat /data /disks/in/data"]`)))
	ada.Await("allowed", model.JobSucceeded)
	equal(t, "the log", ada.Logs("allowed"), "70000\nACGT\nACGT\n")
	equal(t, "the data afterwards", f.Lines("data"), []string{"ACGT"})

	for id, fields := range map[string]string{
		"link": `volumes: ["` + f.File("link") + `:/host"]`, "path": `options: "-v $ROOT:/host"`, "network": `options: "--network $NETWORK"`,
	} {
		ada.Submit(id, rig.Job("", container(fields+", commands: [true]"), "environment: {variables: {ROOT: /, NETWORK: host}}"))
		ada.Await(id, model.JobFailed)
		contains(t, onlyFailure(t, ada, id).Message, "NOT_PERMITTED")
	}
}

func TestAnAgentThatCannotSwitchUsersTakesOnlyAdminsJobs(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	join := func(name string, flags ...string) {
		cmd := s.AgentCommand(name, append(flags, "--data-dir", rig.NewFolder(t).Path)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		rig.Launch(t, cmd)
		s.AwaitNode(name, model.NodeReady)
	}
	join("plain")
	ada := member(s.Client, "ada", "lab")
	ada.Submit("job", rig.Job("id -u"))
	contains(t, ada.AwaitBlockers("job", model.NotPermitted).Blockers[0].Fix, "--task-user")
	join("opted-in", "--task-user", "65534")
	ada.Await("job", model.JobSucceeded)
}

func TestAConfinedScriptsFilesFollowItsSubmittersUmask(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Token = s.NewToken("ada", "submitter", "default")
	sh := slurmShell(s.Client)
	for mask, want := range map[string]string{"022": "644\n644\n644\n", "077": "600\n600\n600\n"} {
		equal(t, "the modes", sh.run("rm -f *; umask "+mask+"; sbatch -Q -W -o out --wrap 'touch a; srun touch b'; stat -c %a out a b"), want)
	}
}
