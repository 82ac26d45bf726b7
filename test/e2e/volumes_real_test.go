//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/test/rig"
)

// ownBucketVolume has the options that Nextflow gives.
const ownBucketVolume = `volumes: [{gcs: {remotePath: candor-lab}, mountPath: /mnt/disks/b, mountOptions: ["-o rw", "-implicit-dirs"]}]`

// labMember returns a submitter of the project lab, who calls the server directly.
func labMember(s *rig.Server) rig.Client {
	member := s.Client
	member.URL = s.Direct
	member.Project = "lab"
	member.Token = s.NewToken("ada", "submitter", "lab")
	return member
}

func putObject(c rig.Client, name, content string) {
	c.T.Helper()
	status, body := c.Call(http.MethodPost, "/upload/storage/v1/b/candor-lab/o?uploadType=media&name="+name, content)
	if status != http.StatusOK {
		c.T.Fatalf("upload %s: %d %s", name, status, body)
	}
}

func getObject(c rig.Client, name string) string {
	c.T.Helper()
	_, body := c.Call(http.MethodGet, "/candor-lab/"+name, "")
	return body
}

func TestATaskAndAnEngineSeeTheSameBytesOnEveryNode(t *testing.T) {
	t.Parallel()
	storage := t.TempDir()
	for name, flags := range map[string]struct{ server, agent []string }{
		"the local node":  {},
		"a shared folder": {[]string{"--no-local-node", "--storage-dir", storage}, []string{"--storage-dir", storage}},
		"gcsfuse":         {[]string{"--no-local-node"}, []string{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.Start(t, flags.server...)
			if flags.agent != nil {
				s.Agent("n1", flags.agent...)
			}
			s.Apply("projects: [{name: lab, allow: {hostPaths: [/]}}]")
			ada := labMember(s)
			ada.Submit("first", rig.Job("", ownBucketVolume,
				runnables(`{container: {imageUri: candor-test/busybox, commands: [sh, -c, "echo new >/mnt/disks/b/first"]}}`)))
			ada.Await("first", model.JobSucceeded)
			equal(t, "what a container wrote to a bucket that had no folder yet", getObject(ada, "first"), "new\n")

			putObject(ada, "work/ab/in", "one")
			ada.Submit("job", rig.Job(`set -e; cd /mnt/disks/b/work/ab
				cat in; test ! -e go; echo ready >ready
				until test -e go; do sleep 0.05; done
				cat in; echo
				mkdir -p out/deep; echo 'echo ran' >out/deep/run; chmod +x out/deep/run; mv out moved; moved/deep/run
				echo a >log; echo b >>log; rm ready; head -c 20000000 /dev/zero >large; ls -A ../..
				ls `+storage+` `+s.Folder.Path(datadir.Buckets)+` 2>/dev/null || true
				exec 3>unclosed; echo last >&3`, ownBucketVolume))
			rig.Eventually(t, "the task is ready", func() bool { return getObject(ada, "work/ab/ready") == "ready\n" })
			putObject(ada, "work/ab/in", "two")
			putObject(ada, "work/ab/go", "")
			ada.Await("job", model.JobSucceeded)
			equal(t, "the log", ada.Logs("job"), "onetwo\nran\nfirst\nwork\n")
			equal(t, "the objects",
				[]any{getObject(ada, "work/ab/log"), getObject(ada, "work/ab/unclosed"), getObject(ada, "work/ab/moved/deep/run"), len(getObject(ada, "work/ab/large"))},
				[]any{"a\nb\n", "last\n", "echo ran\n", 20000000})
		})
	}
}

func TestFoldersThatTheAPIHasMadeActAsOnADiskUnderGCSFuse(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	ada := labMember(s)
	for name := range strings.FieldsSeq("removed/f removed/sub/f refilled/f renamed/f renamed/sub/f emptied/file outer/inner/sub/f") {
		putObject(ada, name, "")
	}
	ada.Submit("job", rig.Job(`set -e; cd /mnt/disks/b
		rm -r removed
		rm refilled/f; echo >refilled/new
		mv renamed moved
		mv emptied/file .; rmdir emptied
		mv outer/inner .; rmdir outer
		rm inner/sub/f
		head -c 3000000 /dev/zero >file; echo appended >>file
		echo $(find . | sort)`, ownBucketVolume))
	ada.Await("job", model.JobSucceeded)
	equal(t, "the files", ada.Logs("job"), ". ./file ./inner ./inner/sub ./moved ./moved/f ./moved/sub ./moved/sub/f ./refilled ./refilled/new\n")
}

func TestGCSFuseKeepsToTheAllowedPartAndToItsOptions(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	if err := os.CopyFS(folder, fstest.MapFS{"lab/plain/file": {Data: []byte("data\n")}}); err != nil {
		t.Fatal(err)
	}
	s := rig.Start(t, "--no-local-node", "--bucket", "shared="+folder)
	s.Apply("projects: [{name: lab, allow: {buckets: [shared/lab]}}]")
	s.Agent("n1")
	ada := labMember(s)
	ada.Submit("job", rig.Job("cat /in/file; touch /in/x 2>/dev/null || echo read-only; echo done",
		`volumes: [{gcs: {remotePath: shared/lab}, mountPath: /in, mountOptions: ["-o ro", "-only-dir plain"]},
			{gcs: {remotePath: shared/lab/new}, mountPath: /out}]`, "logsPolicy: {destination: PATH, logsPath: /out/log}"))
	ada.Await("job", model.JobSucceeded)
	contains(t, string(rig.Must(os.ReadFile(folder+"/lab/new/log"))), "data\n", "read-only\n", "done\n")
}

func TestAWriteThatDoesNotReachTheServerFailsItsTask(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Apply("projects: [{name: lab, maxStorageGib: 0.001}]")
	s.Agent("n1")
	ada := labMember(s)
	ada.Submit("job", rig.Job("exec 3>/mnt/disks/b/large; printf %2000000s >&3", ownBucketVolume))
	ada.Await("job", model.JobFailed)
	failure := onlyFailure(t, ada, "job")
	equal(t, "the cause", failure.Cause, model.CauseOutputFailed)
	contains(t, failure.Message, "/mnt/disks/b", "maxStorageGib")
}

func TestGCSFuseOutlastsARestartOfTheServerAndSavesACancelledTasksFile(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	ada := labMember(s)
	ada.Submit("job", rig.Job(`cd /mnt/disks/b; echo first >ready
		until test -e go; do sleep 0.05; done
		{ echo checkpoint; echo second >ready; exec sleep 600; } >open`, ownBucketVolume))
	rig.Eventually(t, "the task is ready", func() bool { return getObject(ada, "ready") == "first\n" })
	s.Kill()
	s.Restart()
	putObject(ada, "go", "")
	rig.Eventually(t, "the task has gone on", func() bool { return getObject(ada, "ready") == "second\n" })
	ada.Post(ada.JobPath("job")+":cancel", "")
	ada.Await("job", model.JobCancelled)
	equal(t, "the file that was open", getObject(ada, "open"), "checkpoint\n")
}

func TestWhySaysWhatANodeLacksForTheServersBucket(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node", "--bucket", "reads="+t.TempDir())
	early := t.TempDir()
	if err := os.Symlink("/bin/false", early+"/gcsfuse"); err != nil {
		t.Fatal(err)
	}
	agent := s.AgentCommand("n1")
	agent.Env = append(agent.Env, "PATH="+early+":"+os.Getenv("PATH"))
	rig.Launch(t, agent)
	s.AwaitNode("n1", model.NodeReady)
	for bucket, flag := range map[string]string{"reads": "--bucket reads=FOLDER", "candor-default": "--storage-dir FOLDER"} {
		s.Submit(bucket, rig.Job("true", "volumes: [{gcs: {remotePath: "+bucket+"}, mountPath: /in}]"))
		s.AwaitBlockers(bucket, model.NeverFits)
		contains(t, strings.Join(strings.Fields(s.Do("why", bucket)), " "), "the server's bucket "+bucket, "install version 3 or later", flag)
	}
}

func TestAVMMountsTheServersBucket(t *testing.T) {
	t.Parallel()
	programs := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(rig.Must(exec.LookPath("gcsfuse"))))))
	defer programs.Close()
	install := fmt.Sprintf("#!/bin/sh\ncurl -sfo /usr/bin/gcsfuse %s/gcsfuse && chmod +x /usr/bin/gcsfuse", programs.URL)
	p := startPool(t, fmt.Sprintf("templates: [{name: fuse, machineType: e2-small, metadata: {startup-script: %q}}]", install), true)
	admin := p.Client
	admin.URL = p.Direct
	putObject(admin, "in", "reads")
	p.Submit("job", rig.Job("cd /mnt/disks/b; tr a-z A-Z <in >out", ownBucketVolume, "allocationPolicy: {instances: [{instanceTemplate: fuse}]}"))
	p.Await("job", model.JobSucceeded)
	equal(t, "the result", getObject(admin, "out"), "READS")
}

func TestAPrivateServerSaysThatItsBucketGoesWithIt(t *testing.T) {
	t.Parallel()
	run := func(flags ...string) rig.Result {
		cmd := rig.Command(rig.Program, append([]string{"run", "-"}, flags...)...)
		cmd.Stdin = strings.NewReader(rig.Job("echo result >/out/file", "volumes: [{gcs: {remotePath: candor-default}, mountPath: /out}]"))
		return rig.Run(t, cmd)
	}
	exits(t, run(), 0, "--bucket candor-default=DIR")
	kept := t.TempDir()
	lacks(t, run("--bucket", "candor-default="+kept).Stderr, "=DIR")
	equal(t, "the file", string(rig.Must(os.ReadFile(kept+"/file"))), "result\n")
}
