package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestANodeIsDrainedResumedAndRemoved(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	agent := s.Agent("worker", "--label", "rack=7")
	contains(t, s.Do("nodes"), "worker", "READY", "0/2", "rack=7")
	exits(t, rig.Run(t, s.AgentCommand("worker")), 1, "another agent already has the name worker")
	exits(t, rig.Run(t, s.AgentCommand("other", "--token", s.NewToken("eve", "viewer", ""))), 1, "role")

	s.Submit("running", rig.Job(f.Gate("go")))
	s.Await("running", model.JobRunning)
	s.Do("node", "drain", "worker", "--reason", "new fan\x1b[2J")
	s.Submit("waiting", rig.Job("true"))
	s.AwaitBlockers("waiting", model.NodeUnavailable)
	contains(t, s.Do("why", "waiting"), `new fan\x1b[2J`, "candor node resume worker")
	exits(t, s.Try("", "node", "remove", "worker"), 2, "still holds tasks")
	f.Open("go")
	s.Await("running", model.JobSucceeded)
	s.AwaitNode("worker", model.NodeDrained)

	s.Do("node", "resume", "worker")
	s.Await("waiting", model.JobSucceeded)
	contains(t, s.Do("node", "describe", "worker"), "DRAINING", "DRAINED")
	s.Do("node", "remove", "worker")
	exits(t, agent.Wait(), 1, "an admin has removed this node")
}

// certificate writes one for this machine, and returns the flags that serve it.
func certificate(t *testing.T) (flags []string, file string) {
	key, f := rig.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), rig.NewFolder(t)
	self := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	write := func(name, kind string, der []byte) string {
		return f.Write(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	file = write("cert.pem", "CERTIFICATE", rig.Must(x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)))
	return []string{"--listen", "127.0.0.1:0", "--tls-cert", file, "--tls-key", write("key.pem", "PRIVATE KEY", rig.Must(x509.MarshalPKCS8PrivateKey(key)))}, file
}

func TestAnAgentJoinsOverTLS(t *testing.T) {
	flags, authority := certificate(t)
	s := rig.Start(t, append(flags, "--no-local-node")...)
	join := []string{"agent", "--server", s.Direct, "--token", s.Token, "--name", "secure", "--data-dir", t.TempDir()}
	exits(t, rig.Run(t, rig.Command(rig.Program, join...)), 1, "--ca-file")
	rig.Launch(t, rig.Command(rig.Program, append(join, "--ca-file", authority)...))
	t.Setenv("SSL_CERT_FILE", authority)
	s.URL = s.Direct
	exits(t, s.Try(rig.Job("true"), "submit", "--wait", "-"), 0)
}

// npus is a probe's answer for eight Ascend chips, of which some have a memory fault.
func npus(faulty ...int) string {
	devices := make([]string, 8)
	for i := range devices {
		devices[i] = fmt.Sprintf(`{"id": "Ascend910-%d", "resource": "huawei.com/Ascend910", "healthy": true}`, i)
	}
	for _, i := range faulty {
		devices[i] = strings.Replace(devices[i], "true", `false, "code": "0x80CD8008", "message": "L2BUFF multi-bit ECC error"`, 1)
	}
	return "[" + strings.Join(devices, ",") + "]"
}

func TestAFailedDeviceEndsItsTaskAndStaysAside(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	join := s.AgentCommand("npu", "--device-probe", "cat "+f.Write("probe", npus()))
	agent := rig.Launch(t, join)
	s.Submit("pair", rig.Job("echo $ASCEND_RT_VISIBLE_DEVICES >> "+f.File("given")+"; "+f.Gate("go"), "taskCount: 2", "candor: {devices: {huawei.com/Ascend910: 4}}"))
	contains(t, strings.Join(f.AwaitLines("given", 2), " "), "0,1,2,3", "4,5,6,7")

	f.Write("probe", "{nonsense")
	rig.Eventually(t, "the bad probe is reported", func() bool {
		return strings.Contains(fmt.Sprint(s.AwaitNode("npu", model.NodeReady).Warnings), "probe")
	})
	equal(t, "tasks after a bad probe", s.Summary("pair").Tasks.Running, 2)

	f.Write("probe", npus(4))
	rig.Eventually(t, "one task fails", func() bool { return s.Summary("pair").Tasks.Failed == 1 })
	f.Open("go")
	equal(t, "tasks", s.Await("pair", model.JobFailed).Tasks, model.TaskCounts{Succeeded: 1, Failed: 1})
	equal(t, "the cause", onlyFailure(t, s.Client, "pair").Cause, model.CauseDeviceFailed)
	exits(t, s.Try("", "device", "clear", "npu", "Ascend910-4"), 2, "0x80CD8008")

	agent.Stop()
	f.Write("probe", npus())
	rig.Launch(t, rig.Again(join))
	s.AwaitNode("npu", model.NodeReady)
	s.Submit("whole", rig.Job("true", "candor: {devices: {huawei.com/Ascend910: 8}}"))
	contains(t, s.Do("why", "whole"), "Ascend910-4", "0x80CD8008", "candor device clear npu Ascend910-4")
	s.Do("device", "clear", "npu", "Ascend910-4")
	s.Await("whole", model.JobSucceeded)
}

func TestAKilledSupervisorFailsOnlyTheTasksThatHadBegun(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	data := t.TempDir()
	command := s.AgentCommand("worker", "--data-dir", data)
	agent := rig.Launch(t, command)
	s.Submit("begun", rig.Job("echo up; sleep 600"))
	rig.Eventually(t, "the first task prints", func() bool { return s.Logs("begun") != "" })
	agent.Signal(syscall.SIGSTOP)
	s.Submit("unbegun", rig.Job("echo ran >> "+f.File("runs")))
	s.Await("unbegun", model.JobScheduled)
	agent.Kill()
	equal(t, "killing the supervisor", syscall.Kill(rig.Supervisors(data)[0], syscall.SIGKILL), nil)
	rig.Launch(t, rig.Again(command))

	s.Await("unbegun", model.JobSucceeded)
	equal(t, "attempts", endings(s.Client, "unbegun"), []string{"0/0 0 NODE_FAULT", "0/0 0"})
	equal(t, "runs", f.Lines("runs"), []string{"ran"})
	s.Await("begun", model.JobFailed)
	equal(t, "the log", s.Logs("begun"), "up\ncandor: the node's supervisor died while the task ran; its last output may be missing\n")
}

func TestATaskThatNoNodeCanLaunchIsRequeuedOnlySoOften(t *testing.T) {
	t.Parallel()
	s, dir := rig.Start(t, "--no-local-node"), t.TempDir()
	s.Agent("broken", "--data-dir", dir)
	equal(t, "breaking the node", errors.Join(os.Remove(dir+"/work"), os.WriteFile(dir+"/work", nil, 0o600)), nil)
	s.Submit("job", rig.Job("true"))
	paused := s.AwaitBlockers("job", model.NodeUnavailable)
	contains(t, paused.Summary, "3 tasks in a row could not be launched")
	equal(t, "waiting helps", paused.Blockers[0].WaitingHelps, true)
	rig.Eventually(t, "the job gives up", func() bool {
		s.Do("node", "resume", "broken")
		return s.Summary("job").State == model.JobFailed
	})
	equal(t, "attempts", endings(s.Client, "job"), append(slices.Repeat([]string{"0/0 0 NODE_FAULT"}, 10), "0/0 50000 LAUNCH_FAILED"))
	contains(t, onlyFailure(t, s.Client, "job").Message, "11 times", "make the task's folder")
}

func TestALockOnTheLogsCostsNoNodeItsLease(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node", "--node-lease", "4s"), rig.NewFolder(t)
	s.Agent("busy")
	s.Submit("chatty", rig.Job("until [ -e "+f.File("go")+" ]; do echo x; sleep 0.05; done"))
	rig.Eventually(t, "the task prints", func() bool { return s.Logs("chatty") != "" })
	witness := s.Agent("witness")

	db := rig.Must(pgx.Connect(t.Context(), s.Database()))
	defer func() { _ = db.Close(t.Context()) }()
	rig.Must(db.Exec(t.Context(), `BEGIN; LOCK logs`))
	rig.Eventually(t, "output waits for the lock", func() bool {
		var waits bool
		err := db.QueryRow(t.Context(), `SELECT count(*) > 0 FROM pg_locks WHERE relation = 'logs'::regclass AND NOT granted`).Scan(&waits)
		return err == nil && waits
	})
	// Once a node that fell silent later is lost, a whole lease has passed.
	witness.Kill()
	s.AwaitNode("witness", model.NodeLost)
	rig.Must(db.Exec(t.Context(), `COMMIT`))

	f.Open("go")
	s.Await("chatty", model.JobSucceeded)
	equal(t, "attempts", endings(s.Client, "chatty"), []string{"0/0 0"})
}
