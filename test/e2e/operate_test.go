package e2e

import (
	"bytes"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/pgtest"
	"github.com/candor-batch/candor/test/rig"
)

func TestMetricsHaveWhatTheAlertsAskFor(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--log-level", "debug", "--log-json")
	s.Apply("quotas: [{metric: CPUS, limit: 200}]")
	s.Submit("runs", rig.Job("sleep 600"))
	s.Submit("waits", rig.Job("true", cpus(99)))
	s.Await("runs", model.JobRunning)
	s.Do("why", "waits")
	_, metrics := s.Call(http.MethodGet, "/metrics", "")
	contains(t, metrics, `candor_jobs_waiting{blocker="NEVER_FITS"} 1`, `candor_nodes{state="READY"} 1`, "candor_start_latency_seconds_count 1",
		`candor_quota_charged{location="local",metric="CPUS",pool="",project="default"} 1`)
	alerts, guide := string(rig.Must(os.ReadFile("../../deploy/alerts.yaml"))), string(rig.Must(os.ReadFile("../../docs/operations.md")))
	contains(t, metrics, regexp.MustCompile(`candor_\w+`).FindAllString(alerts, -1)...)
	contains(t, guide, regexp.MustCompile(`Candor[A-Z]\w+`).FindAllString(alerts, -1)...)

	exits(t, rig.Run(t, rig.Command("curl", "-sSi", "-H", "X-Request-Id: mine-1", s.Direct+"/healthz")), 0, "X-Request-Id: mine-1")
	rig.Eventually(t, "the log has the request", func() bool { return strings.Contains(s.Stderr(), `"request":"mine-1"`) })
	s.Do("node", "drain", "local", "--reason", "a loud fan")
	exits(t, s.Try("", "doctor"), 1, "fsync or synchronous_commit is off", "local: DRAINING, a loud fan", "the data folder has room")
	s.Token = s.NewToken("eve", "admin", "other")
	refused(t, s.Client, http.MethodGet, "/metrics", "", http.StatusForbidden)
}

func TestOldJobsAndLogsExpire(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--log-retention", "1s")
	s.Submit("old", rig.Job("echo hello", "taskCount: 2"))
	s.Submit("awaited", rig.Job("true"))
	s.Submit("later", rig.Job("true", "candor: {hold: true, after: {job: awaited}}"))
	s.Await("old", model.JobSucceeded)
	s.Await("awaited", model.JobSucceeded)
	const notice = "candor: earlier output was removed, because it was older than --log-retention\n"
	rig.Eventually(t, "the log is gone", func() bool { return s.Logs("old") == notice })
	exits(t, s.Try("", "logs", "old", "--task", "1"), 0, notice)
	s.Stop()
	s.Restart("--retention", "1s")
	rig.Eventually(t, "the job is gone", func() bool { return !strings.Contains(s.Do("jobs"), "old") })
	s.Stop()
	s.Restart()
	s.Do("release", "later")
	s.Await("later", model.JobSucceeded)
}

func TestABudgetForLogsHoldsAcrossARestore(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	refused(t, s.Client, http.MethodPost, "/candor/v1/cluster:apply", "projects: [{name: default, maxLogGib: -1}]", http.StatusBadRequest, "maxLogGib", "must be from 0.001")
	s.Apply("projects: [{name: default, maxLogGib: 0.001}]")
	s.Submit("large", rig.Job("head -c 3000000 /dev/urandom"))
	s.Await("large", model.JobSucceeded)
	log := s.Logs("large")
	const notice = "candor: output is cut here: the logs of project default have reached their budget of 0.001 GiB"
	equal(t, "the number of notices", strings.Count(log, notice), 1)
	s.Do("backup", f.File("backup.zip"))
	s.Stop()

	folder := t.TempDir()
	exits(t, rig.Run(t, rig.Command(rig.Program, "restore", f.File("backup.zip"), "--data-dir", folder)), 0)
	again := rig.StartIn(t, folder)
	equal(t, "the restored log is the same", again.Logs("large") == log, true)
	again.Submit("small", rig.Job("echo hello"))
	again.Await("small", model.JobSucceeded)
	contains(t, again.Logs("small"), notice)
}

func TestABackupIsRestoredIntoAnEmptyFolder(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Try("hunter2", "secret", "set", "key")
	s.Submit("done", rig.Job("echo hello"))
	s.Submit("runs", rig.Job(`echo "$KEY"; `+f.Gate("end"), "environment: {secretVariables: {KEY: projects/default/secrets/key/versions/1}}"))
	s.Await("done", model.JobSucceeded)
	s.Await("runs", model.JobRunning)
	token := s.NewToken("ada", "submitter", "")
	exits(t, s.Try("", "backup", f.File("keyless.zip")), 0, "lacks the key")
	exits(t, s.Try("", "backup", f.File("whole.zip"), "--data-dir", string(s.Folder)), 0, "has the key")
	s.Stop()

	folder := t.TempDir()
	restore := func(file string) rig.Result {
		return rig.Run(t, rig.Command(rig.Program, "restore", f.File(file), "--data-dir", folder))
	}
	exits(t, restore("keyless.zip"), 1, "1 secrets, and not their key")
	exits(t, restore("whole.zip"), 0)
	exits(t, restore("whole.zip"), 1, "is not empty")
	f.Open("end")
	again := rig.StartIn(t, folder)
	equal(t, "the key", rig.Must(again.Folder.Read(datadir.SecretKey)), rig.Must(s.Folder.Read(datadir.SecretKey)))
	again.Token = token
	again.Await("runs", model.JobSucceeded)
	contains(t, again.Logs("done")+again.Logs("runs"), "hello\n", "its last output may be missing", "hunter2\n")
	again.Submit("new", held)
	equal(t, "the next number", again.Summary("new").Number, 3)
}

func TestALogSaysWhatARestoreHasLeftOut(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	s.Agent("worker")
	s.Submit("long", rig.Job("echo before; "+f.Gate("backed-up")+"; echo lost; "+f.Gate("restored")+"; echo after"))
	s.Submit("quiet", rig.Job("echo before; "+f.Gate("restored")+"; echo after"))
	rig.Eventually(t, "both have printed", func() bool { return s.Logs("long")+s.Logs("quiet") == "before\nbefore\n" })
	s.Do("backup", f.File("backup.zip"))
	f.Open("backed-up")
	rig.Eventually(t, "the later line has arrived", func() bool { return s.Logs("long") == "before\nlost\n" })
	s.Stop()

	folder := t.TempDir()
	exits(t, rig.Run(t, rig.Command(rig.Program, "restore", f.File("backup.zip"), "--data-dir", folder)), 0)
	again := rig.StartIn(t, folder, "--no-local-node", "--listen", strings.TrimPrefix(s.Direct, "http://"))
	again.AwaitNode("worker", model.NodeReady)
	f.Open("restored")
	again.Await("long", model.JobSucceeded)
	again.Await("quiet", model.JobSucceeded)
	// If the line's acknowledgement was lost with the server, the agent has sent it again.
	if log := again.Logs("long"); log != "before\nlost\nafter\n" {
		equal(t, "the log", log, "before\ncandor: output is missing here: the database was restored to a moment before it was written\nafter\n")
	}
	equal(t, "a log without a gap", again.Logs("quiet"), "before\nafter\n")
}

func TestAFailedRestoreCanBeRepeated(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	s.Submit("kept", held)
	s.Do("backup", f.File("good.zip"))
	damaged := rig.Must(os.ReadFile(f.File("good.zip")))
	copy(damaged[bytes.Index(damaged, []byte("jobs.copy"))+len("jobs.copy"):], "\xff\xff\xff\xff")
	f.Write("damaged.zip", string(damaged))

	for _, flags := range [][]string{nil, {"--database-url", pgtest.URL(t)}} {
		folder := t.TempDir()
		equal(t, "a disk's own entry", os.Mkdir(folder+"/lost+found", 0o700), nil)
		restore := func(file string) rig.Result {
			return rig.Run(t, rig.Command(rig.Program, append([]string{"restore", f.File(file), "--data-dir", folder}, flags...)...))
		}
		exits(t, restore("damaged.zip"), 1, "restore jobs")
		exits(t, restore("good.zip"), 0)
		again := rig.StartIn(t, folder, append(flags, "--no-local-node")...)
		contains(t, again.Do("jobs"), "kept")
		lacks(t, again.Try("", "doctor").Stdout, "CANDOR_SECRET_KEY") // The backup had no key, so the new one is right.
	}
}

func TestSystemdNeverGivesUp(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"candor", "candor-agent"} {
		unit, service, _ := strings.Cut(string(rig.Must(os.ReadFile("../../deploy/systemd/"+name+".service"))), "[Service]")
		contains(t, unit, "\nStartLimitIntervalSec=0\n")
		contains(t, service, "\nRestart=always\n")
	}
}

func TestServersThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	var starts sync.WaitGroup
	for range 4 {
		starts.Go(func() {
			if s, err := store.Open(t.Context(), url); err != nil {
				t.Error(err)
			} else {
				s.Close()
			}
		})
	}
	starts.Wait()
}
