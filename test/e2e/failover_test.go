package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	batch "cloud.google.com/go/batch/apiv1"
	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/api/option"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/pgtest"
	"github.com/candor-batch/candor/test/rig"
)

// pair is two servers with a node, and a client that knows both.
func pair(t testing.TB) (leader, other *rig.Server, both rig.Client) {
	leader = rig.Start(t, "--no-local-node")
	other = leader.Peer("--no-local-node")
	both = leader.Client
	both.URL, both.Token = leader.Direct+","+other.Direct, leader.NewToken("ops", "admin", "")
	leader.Agent("n1", "--cpus", "4", "--server", both.URL)
	return leader, other, both
}

func TestAnyServerAnswersAnyRequest(t *testing.T) {
	t.Parallel()
	first := rig.Start(t)
	second := first.Peer()
	second.Apply("queues: [{name: late}]")
	second.Submit("waits", rig.Job("true", cpus(99), "candor: {queue: late}"))
	contains(t, second.Do("why", "--all", "waits"), "NEVER_FITS")
	rig.Eventually(t, "both local nodes have joined", func() bool { return strings.Count(second.Do("nodes"), "READY") == 2 })
	exits(t, second.Try(rig.Job("echo hello"), "submit", "--wait", "-"), 0, "hello")
	contains(t, second.Try("", "doctor").Stdout, "the server at "+first.Direct+" schedules", "give all the same CANDOR_SECRET_KEY")

	ctx := withToken(t, second.Token)
	c := rig.Must(batch.NewClient(ctx, option.WithGRPCConn(dial(t, second, insecure.NewCredentials()))))
	rig.Must(rig.Must(c.CancelJob(ctx, &batchpb.CancelJobRequest{Name: "projects/default/locations/local/jobs/waits"})).Wait(ctx))
	second.Token = first.NewToken("eve", "viewer", "")
	refused(t, second.Client, http.MethodPost, "/candor/v1/nodes/local:resume", "", http.StatusForbidden)
}

func TestJobsGoOnWhenTheLeaderDoesNot(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP, "stopped": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			leader, other, both := pair(t)
			f := rig.NewFolder(t)
			leader.Submit("long", rig.Job("echo began >> "+f.File("long")+"; "+f.Gate("end")))
			leader.Submit("load", rig.Job("echo $BATCH_TASK_INDEX >> "+f.File("load")+"; sleep 0.02", "taskCount: 200"))
			f.AwaitLines("load", 10)
			leader.Signal(signal)
			if signal == syscall.SIGSTOP {
				both.URL = other.Direct
			}
			exits(t, both.Try(rig.Job("true"), "submit", "--wait", "-"), 0)
			leader.Signal(syscall.SIGCONT)
			if signal != syscall.SIGSTOP {
				leader.Wait()
				leader.Restart()
			}
			f.Open("end")
			for _, s := range []*rig.Server{leader, other} {
				s.Await("load", model.JobSucceeded)
				s.Await("long", model.JobSucceeded)
			}
			equal(t, "the runs", []int{len(f.Lines("long")), len(f.Lines("load"))}, []int{1, 200})
			rig.Eventually(t, "the first server follows", func() bool { return strings.Contains(leader.Try("", "doctor").Stdout, other.Direct+" schedules") })
		})
	}
}

func TestAServerThatFreezesBeforeItLeadsIsDeposed(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	database := rig.Must(store.Open(t.Context(), url))
	defer database.Close()
	defer rig.Must(database.Lead(t.Context())).Resign()
	s := rig.StartEmbedded(t, "--database-url", url)
	s.Submit("after", rig.Job("true"))
	s.Await("after", model.JobSucceeded)
}

// wired is a server that reaches its database over a wire.
func wired(t *testing.T) (*rig.Server, *rig.Wire) {
	config := rig.Must(pgconn.ParseConfig(pgtest.URL(t)))
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	wire := rig.NewWire(t, network, address)
	return rig.StartEmbedded(t, "--database-url", fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable&connect_timeout=3", config.User, wire.Address, config.Database)), wire
}

func TestASilentPostgresHoldsNoRequest(t *testing.T) {
	t.Parallel()
	s, wire := wired(t)
	wire.Cut.Store(true)
	var status atomic.Int64
	go func() {
		code, _ := s.Call(http.MethodPost, s.Parent()+"/jobs", rig.Job("true"))
		status.Store(int64(code))
	}()
	rig.Eventually(t, "the submission gets 503", func() bool { return status.Load() == http.StatusServiceUnavailable })
	rig.Eventually(t, "the server leads no more", func() bool { return strings.Contains(s.Stderr(), "the engine starts again") })
	wire.Cut.Store(false)
	rig.Eventually(t, "it is ready", func() bool { return s.Try("", "doctor", "--ready").Code == 0 })
	s.Submit("after", rig.Job("true"))
	s.Await("after", model.JobSucceeded)
}

func TestMetricsSayThatPostgresIsAway(t *testing.T) {
	t.Parallel()
	s, wire := wired(t)
	scraper, revoked := s.Client, s.Client
	scraper.Token, revoked.Token = s.NewToken("prometheus", "viewer", ""), s.NewToken("eve", "viewer", "")
	rig.Eventually(t, "the second token works", answers(revoked, "/metrics", http.StatusOK))
	s.Peer("--no-local-node").Do("token", "revoke", "2")
	rig.Eventually(t, "it is revoked", answers(revoked, "/metrics", http.StatusUnauthorized))
	rig.Eventually(t, "the first works", answers(scraper, "/metrics", http.StatusOK))
	wire.Deaf.Store(true)
	rig.Eventually(t, "it cannot be looked up", answers(scraper, "/candor/v1/version", http.StatusServiceUnavailable))
	_, metrics := scraper.Call(http.MethodGet, "/metrics", "")
	contains(t, metrics, "candor_database_up 0")
	refused(t, revoked, http.MethodGet, "/metrics", "", http.StatusServiceUnavailable)
	wire.Deaf.Store(false)
}

func TestTheDoctorReportsALeaderOutOfReach(t *testing.T) {
	t.Parallel()
	second := rig.Start(t, "--no-local-node", "--peer-url", "http://"+rig.Address()+":1").Peer("--no-local-node")
	exits(t, second.Try("", "doctor"), 1, "the data folder has room", "the server that schedules cannot be reached")
}

func TestJobsGoOnWhenPostgresComesBack(t *testing.T) {
	t.Parallel()
	s, f := rig.StartEmbedded(t), rig.NewFolder(t)
	s.Submit("load", rig.Job("echo $BATCH_TASK_INDEX >> "+f.File("load")+"; sleep 0.02", "taskCount: 200"))
	f.AwaitLines("load", 10)
	postmaster := rig.Must(strconv.Atoi(strings.Fields(string(rig.Must(os.ReadFile(string(s.Folder) + "/postgres/postmaster.pid"))))[0]))
	equal(t, "the kill", syscall.Kill(postmaster, syscall.SIGQUIT), nil)
	rig.Eventually(t, "/readyz says why it is not ready", func() bool {
		status, body := s.Call(http.MethodGet, "/readyz", "")
		return status == http.StatusServiceUnavailable && strings.Contains(body, "the database cannot be reached: ")
	})
	rig.Eventually(t, "the job is there again", func() bool {
		status, body := s.Call(http.MethodGet, s.JobPath("load"), "")
		if status != http.StatusOK && status != http.StatusServiceUnavailable {
			t.Fatal(status, body)
		}
		return strings.Contains(body, `"state":"SUCCEEDED"`)
	})
	equal(t, "the runs", len(f.Lines("load")), 200)
}

// BenchmarkFailover is the time from the leader's end to the end of a job that is submitted after it.
func BenchmarkFailover(b *testing.B) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		b.Run(fmt.Sprint(signal), func(b *testing.B) {
			var total time.Duration
			for b.Loop() {
				leader, other, _ := pair(b)
				began := time.Now()
				leader.Signal(signal)
				other.Submit("after", rig.Job("true"))
				other.Await("after", model.JobSucceeded)
				total += time.Since(began)
				leader.Signal(syscall.SIGCONT)
			}
			b.ReportMetric(total.Seconds()/float64(b.N), "s/failover")
		})
	}
}
