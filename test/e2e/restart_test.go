package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/store/pgtest"
	"github.com/candor-batch/candor/test/rig"
)

func TestAKilledServerLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	s, f := rig.StartEmbedded(t), rig.NewFolder(t)
	var want []string
	for i := range 200 {
		id, script := fmt.Sprintf("job-%03d", i), "echo $BATCH_JOB_ID >> "+f.File("runs")+"; echo done"
		if i%50 >= 46 { // these fill the node, so that each kill finds jobs running and waiting
			script += "; " + f.Gate(fmt.Sprint("gate-", i/50))
		}
		s.Submit(id, rig.Job(script))
		want = append(want, id)
	}
	for gate := range 4 {
		f.AwaitLines("runs", 50*gate+20) // amid the quick ones, or with the node full
		s.Kill()
		f.Open(fmt.Sprint("gate-", gate))
		s.Restart()
	}
	for _, id := range want {
		s.Await(id, model.JobSucceeded)
		equal(t, id+"'s log", s.Logs(id), "done\n")
	}
	equal(t, "runs", slices.Sorted(slices.Values(f.Lines("runs"))), want)
}

func TestACleanStopRequeuesWithoutARetry(t *testing.T) {
	t.Parallel()
	s, f := rig.StartEmbedded(t), rig.NewFolder(t)
	s.Submit("long", rig.Job("echo $$ >> "+f.File("pids")+"; "+f.Gate("go")))
	pid := f.AwaitLines("pids", 1)[0]
	postgres := strings.Fields(rig.Must(s.Folder.Read(datadir.Postgres + "/postmaster.pid")))[0]
	exits(t, s.Stop(), 0)
	equal(t, "the task or Postgres lives", rig.Alive(pid) || rig.Alive(postgres), false)
	f.Open("go")
	s.Restart()
	s.Await("long", model.JobSucceeded)
	equal(t, "attempts", endings(s.Client, "long"), []string{"0/0 0 NODE_SHUTDOWN", "0/0 0"})
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	serve := func(folder string, flags ...string) rig.Result {
		return rig.Run(t, rig.Command(rig.Program, append([]string{"serve", "--data-dir", folder, "--listen", "127.0.0.1:0"}, flags...)...))
	}
	database := pgtest.URL(t)
	s := rig.StartEmbedded(t, "--database-url", database)
	exits(t, serve(string(s.Folder)), 1, "another candor server", string(s.Folder))
	exits(t, serve(t.TempDir(), "--listen", strings.TrimPrefix(s.Direct, "http://")), 1, "address already in use", "--listen")
	exits(t, serve(t.TempDir(), "--node-lease", "0s"), 2, "--node-lease")
	exits(t, serve(t.TempDir(), "--database-url", pgtest.URL(t), "--bucket", "b=/nonexistent"), 1, "bucket b", "/nonexistent")
	exits(t, serve(t.TempDir(), "--database-url", pgtest.URL(t), "--task-user", "no-such-user"), 1, "local node", "no-such-user")

	missing := t.TempDir() + "/data"
	cmd := rig.Command(rig.Program, "serve", "--data-dir", missing)
	cmd.Env = append(cmd.Env, "CANDOR_POSTGRES_BIN=/nonexistent")
	exits(t, rig.Run(t, cmd), 1, "/nonexistent")
	if _, err := os.Stat(missing); err == nil {
		t.Error("a server without Postgres has made its folder")
	}

	s.Stop()
	conn := rig.Must(pgx.Connect(t.Context(), database))
	defer conn.Close(t.Context())
	rig.Must(conn.Exec(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)"))
	exits(t, serve(t.TempDir(), "--database-url", database), 1, "newer")
}

func TestLosingTheDatabasesConnectionsOnlyDelays(t *testing.T) {
	t.Parallel()
	database, f := pgtest.URL(t), rig.NewFolder(t)
	s := rig.StartEmbedded(t, "--database-url", database)
	s.Submit("array", rig.Job("echo $BATCH_TASK_INDEX >> "+f.File("runs")+"; sleep 0.01", "taskCount: 200"))
	conn := rig.Must(pgx.Connect(t.Context(), database))
	defer conn.Close(t.Context())
	for _, runs := range []int{10, 60, 110} {
		f.AwaitLines("runs", runs)
		rig.Must(conn.Exec(t.Context(), "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'candor'"))
	}
	exits(t, s.Try("", "wait", "array"), 0)
	equal(t, "runs", len(f.Lines("runs")), 200)
}

func TestAServerUnderNohupOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Stop()
	s.RestartUnder("nohup")
	s.Submit("long", rig.Job(f.Gate("go")))
	s.Await("long", model.JobRunning)
	s.Signal(syscall.SIGHUP)
	s.Submit("later", rig.Job("kill -HUP $$"))
	s.Await("later", model.JobFailed) // A task does not inherit the deafness.
	f.Open("go")
	s.Await("long", model.JobSucceeded)
	equal(t, "attempts", endings(s.Client, "long"), []string{"0/0 0"})
	equal(t, "the server has exited", s.Exited(), false)
}
