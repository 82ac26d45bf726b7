package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestRunnablesRunInOrderUntilOneFails(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(`runnables:
  - script: {text: echo one}
  - {script: {text: echo two; exit 9}, ignoreExitStatus: true}
  - {script: {text: echo three; exit 3}, displayName: third}
  - script: {text: echo skipped}
  - {script: {text: echo always; exit 4}, alwaysRun: true}`)
	outcome := a.ends("EXIT_CODE", 3)
	equal(t, a.log(model.Stdout), "one\ntwo\nthree\nalways\n")
	equal(t, *outcome.Runnable, 2)
	equal(t, outcome.RunnableName, "third")
	equal(t, a.events, []string{
		"RUNNABLE_EVENT script at index #2 with display name [third] started.",
		"RUNNABLE_EVENT script at index #2 with display name [third] finished with exit code 3.",
	})
	contains(t, a.log(model.AgentLog), "Task task/job-uid-group0-0/0/0 runnable 1 exited with status 9\n")
}

func TestTheWaysToGiveAScript(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	path := filepath.Join(t.TempDir(), "no-execute-bit")
	check(t, os.WriteFile(path, []byte("#!/bin/sh -e\necho from a file\n"), 0o644))
	s.assign("runnables: [{script: {path: " + path + "}}]").prints("from a file\n")
	s.assign("runnables: [{script: {path: /bin/echo}}]").prints("\n")
	s.assign(script("#!/usr/bin/env bash\necho ${BASH_VERSION:+bash}")).prints("bash\n")
	s.assign(`runnables: [{script: {text: "echo 'echo made' >made"}}, {script: {path: made}}]`).prints("made\n")
	s.assign(script("cat; echo input is empty")).prints("input is empty\n")
}

func TestAFailureNamesItsCause(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	equal(t, s.assign(script("kill -USR1 $$")).ends("SIGNAL", 138).Signal, "SIGUSR1")
	for spec, detail := range map[string]string{
		script("#!/no/such/shell"):                                                           "run /no/such/shell: no such file",
		"runnables: [{script: {path: /no/such/file}}]":                                       "/no/such/file: no such file",
		"runnables: [{script: {path: /}}]":                                                   "is not a regular file",
		script("true") + "environment: {encryptedVariables: {keyName: k, cipherText: c}}":    "Cloud KMS",
		script("true") + "environment: {variables: {A: " + strings.Repeat("a", 1<<18) + "}}": "variables are too long",
	} {
		a := s.assign(spec)
		contains(t, a.ends("LAUNCH_FAILED", model.ExitOther).Detail, detail)
		contains(t, a.log(model.Notice), detail)
	}
	s.assign(script("echo the node is fine")).prints("the node is fine\n")
	equal(t, s.info().Fault, "")
	contains(t, s.assign("runnables: [{container: {imageUri: debian}}]").ends("NODE_FAULT", 0).Detail, "cannot reach the container engine")
}

func TestABackgroundRunnableServesTheForegroundAndEndsWithIt(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(`runnables:
  - {script: {text: echo $$; touch up; exec sleep 600}, background: true}
  - script: {text: "until [ -e up ]; do sleep 0.01; done"}`)
	a.ends("", 0)
	wantGone(t, a.pids())
}

func TestABackgroundRunnableThatFailsFailsItsTask(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	wait, open := gate(t)
	a := s.assign(`runnables:
  - {script: {text: exit 7}, background: true}
  - {script: {text: "` + wait + `"}, alwaysRun: true}`)
	a.awaitLog(model.AgentLog, "runnable 0 exited")
	open()
	equal(t, *a.ends("EXIT_CODE", 7).Runnable, 0)
}

func TestABarrierHoldsUntilTheServerReleasesIt(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(`runnables:
  - script: {text: echo before}
  - {barrier: {}, displayName: meet}
  - script: {text: echo between}
  - barrier: {}
  - script: {text: echo after}`)
	s.await("the first barrier", func() bool { return len(a.barriers) == 1 })
	equal(t, a.log(model.Stdout), "before\n")
	s.send(agentproto.FromServer{Release: []agentproto.Release{{Attempt: a.id, Through: 1}}})
	s.await("the second barrier", func() bool { return len(a.barriers) == 2 })
	a.stop(model.StopGang)
	a.ends("GANG_BROKEN", 0)
	equal(t, a.log(model.Stdout), "before\nbetween\n")
	equal(t, a.barriers, []int{1, 3})
	equal(t, a.events, []string{"BARRIER_REACHED_EVENT barrier at index #1 with display name [meet] reached."})
}

func TestEachTaskStartsInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	for _, text := range []string{"ls -A", "ls -A; touch left", "ls -A; mkdir d; touch d/f; chmod 500 d", `ls -A; echo "echo changed" >$0`} {
		s.assign(script(text)).prints("")
		s.assign(script(text)).prints("")
	}
	eventually(t, "the folders to go", func() bool {
		left, err := os.ReadDir(filepath.Join(n.config.DataDir, workDir))
		return err == nil && len(left) == 0
	})
}

func TestWithoutASandboxNoJobGetsAnotherJobsFolder(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	s.assign(script("chmod 777 ..")).prints("")
	s.assign(script("stat -c %a ..")).prints("700\n")
}

func TestAnAssignmentThatComesTwiceRunsOnce(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	wait, open := gate(t)
	var again assignment
	a := s.assign(script("echo once; "+wait), func(task *assignment) { again = *task })
	s.send(agentproto.FromServer{Assign: []assignment{again}})
	s.assign(script("true")).prints("") // Once this has run, the agent has read the repeated assignment.
	open()
	a.prints("once\n")
}
