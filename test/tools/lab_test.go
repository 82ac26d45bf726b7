//go:build real || slow

package tools

import (
	"flag"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/test/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "3") // The tools mostly wait between their polls.
	os.Exit(rig.Main(m))
}

// lab is a cluster of the nodes n1 and n2, as the submitter ada meets it: she has a
// home folder, a token for the project genomics, and the links to Slurm's commands.
type lab struct {
	t     *testing.T
	admin *rig.Server
	home  rig.Folder
	env   []string
	ada   syscall.Credential
}

// newLab puts the programs of an environment of scripts/with-tools on ada's PATH, or only Debian's if it is "".
func newLab(t *testing.T, environment string) *lab {
	t.Parallel()
	account, err := user.Lookup("ada")
	if err != nil {
		t.Fatal("run this within scripts/with-tools:", err)
	}
	l := &lab{t: t, admin: rig.Start(t, "--no-local-node"), home: rig.NewFolder(t)}
	l.ada = syscall.Credential{Uid: uint32(rig.Must(strconv.Atoi(account.Uid))), Gid: uint32(rig.Must(strconv.Atoi(account.Gid)))}
	l.admin.Project = "genomics"
	l.admin.Agent("n1")
	l.admin.Agent("n2")
	t.Cleanup(l.explainFailure)
	if err := os.CopyFS(l.home.Path, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	l.admin.Do("slurm-links", l.home.File("bin"))
	path := l.home.File("bin") + ":/usr/bin:/bin"
	if environment != "" {
		path = filepath.Join("/run/env", environment, "bin") + ":" + path
	}
	const grant = `{"user": "ada", "unixUser": "ada", "role": "submitter", "project": "genomics"}`
	token := rig.Ask[struct{ Token string }](l.admin.Client, http.MethodPost, "/candor/v1/tokens", grant).Token
	l.env = []string{"PATH=" + path, "HOME=" + l.home.Path, "USER=ada", "LOGNAME=ada", "LANG=C.UTF-8"}
	for _, variable := range os.Environ() {
		if strings.Contains(variable, "_METADATA_") {
			l.env = append(l.env, variable)
		}
	}
	l.run("echo " + token + " | " + rig.Program + " login " + l.admin.Direct)
	return l
}

// explainFailure says what became of the jobs, since a tool often only waits for one that has failed.
func (l *lab) explainFailure() {
	if !l.t.Failed() {
		return
	}
	for _, args := range [][]string{{"sacct", "-a", "-o", "JobID%20,JobName%30,State,ExitCode"}, {"why", "1"}, {"logs", "1"}} {
		l.t.Log(l.admin.Try("", args...).Stdout)
	}
}

// start runs a command line as ada, in her home folder.
func (l *lab) start(line string) *rig.Process {
	cmd := rig.Command("/bin/bash", "-c", line)
	cmd.Dir = l.home.Path
	cmd.Env = l.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &l.ada}
	return rig.Launch(l.t, cmd)
}

// run runs a command line that must succeed, and returns the lines of its output.
func (l *lab) run(line string) []string {
	l.t.Helper()
	r := l.start(line).Wait()
	if r.Code != 0 {
		l.t.Fatalf("%s: exit code %d\n%s", line, r.Code, r.Stdout)
	}
	return strings.FieldsFunc(r.Stdout, func(r rune) bool { return r == '\n' })
}

// expect checks the lines that a command line prints.
func (l *lab) expect(line string, want ...string) {
	l.t.Helper()
	if diff := cmp.Diff(want, l.run(line)); diff != "" {
		l.t.Errorf("%s (-want +got):\n%s", line, diff)
	}
}

// expectJobs waits until no job is left, and then checks the distinct values that sacct gives for some fields.
func (l *lab) expectJobs(fields string, want ...string) {
	l.t.Helper()
	rig.Eventually(l.t, "no job is left", func() bool { return len(l.run("squeue -h")) == 0 })
	l.expect("sacct -nPX -S now-1hour -o "+fields+" | sort -u", want...)
}

// checkToil runs a workflow of one job that fans out to three and sums up their results.
func (l *lab) checkToil(flags string) {
	l.t.Helper()
	l.expect("mkdir work; python3 fan_out.py file:store --batchSystem slurm --workDir work --retryCount 0 "+flags, "sum 14 from 3 jobs")
	l.expectJobs("User,State", "ada|COMPLETED")
}
