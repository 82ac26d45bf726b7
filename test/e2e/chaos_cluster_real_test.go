//go:build real

package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/localdb"
	"github.com/candor-batch/candor/test/fakecompute"
	"github.com/candor-batch/candor/test/rig"
)

// arena is a whole installation. Each of its connections goes through a rig.Wire that
// can be cut, and its disks can be filled.
type arena struct {
	t       *testing.T
	records rig.Folder // where tasks note what they do
	disk    string     // the tmpfs that holds Postgres's data
	spools  string     // the tmpfs that holds the agents' data
	buckets string     // the tmpfs that both servers keep objects on
	cloud   *fakecompute.Server
	// database is the URL of Postgres itself, which no wire cuts.
	database string
	// copyOfProgram is what agents are upgraded to, and from there back again.
	copyOfProgram string

	servers    []*rig.Server
	agents     []*rig.Process
	commands   []*exec.Cmd   // the command that starts each agent
	toDatabase []*rig.Wire   // from each server
	toServers  [][]*rig.Wire // from each agent
	clients    []*rig.Wire   // to each server
	token      string

	busy   sync.Map // the targets that a fault has taken
	cutOff sync.Map // since when an agent has been partitioned or frozen, by target
	fullTo sync.Map // until when a disk was full, by folder
	typed  tally
}

// lease is the servers' --node-lease.
const lease = 3 * time.Second

const diskSize = "size=4g"

func tmpfs(t *testing.T) string {
	dir := rig.NewFolder(t).Path
	equal(t, "mounting a tmpfs", syscall.Mount("tmpfs", dir, "tmpfs", 0, diskSize), nil)
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

// newArena starts an installation. The settings are added to the database's URL.
func newArena(t *testing.T, settings string) *arena {
	a := &arena{t: t, records: rig.NewFolder(t), disk: tmpfs(t), spools: tmpfs(t), copyOfProgram: rig.CopyOfProgram(t)}
	a.buckets = tmpfs(t)
	db := rig.Must(localdb.Start(t.Context(), a.disk+"/postgres", localdb.Options{Revive: true, ExitWithCaller: true}))
	t.Cleanup(func() { _ = db.Stop() })
	a.database = db.URL()
	socket := rig.Must(pgconn.ParseConfig(a.database)).Host + "/.s.PGSQL.5432"
	a.cloud = rig.Must(fakecompute.New(rig.Must(fakecompute.ReadWorld(strings.NewReader("quotas: [{region: us-central1, metric: CPUS, limit: 8}]"))), fakecompute.Options{Boot: true}))
	api := httptest.NewServer(a.cloud)
	t.Cleanup(api.Close)
	t.Cleanup(a.cloud.Close)

	for range 2 {
		folder := t.TempDir()
		wire := rig.NewWire(t, "unix", socket)
		equal(t, "sharing the key", os.WriteFile(folder+"/secret-key", []byte("the same on both"), 0o600), nil)
		s := rig.StartIn(t, folder, "--no-local-node", "--node-lease", lease.String(), "--cloud-poll", "300ms", "--setup-timeout", "20s",
			"--storage-dir", a.buckets, "--database-url", "postgres://candor@"+wire.Address+"/candor?sslmode=disable"+settings)
		a.servers = append(a.servers, s)
		a.toDatabase = append(a.toDatabase, wire)
		a.clients = append(a.clients, wireTo(t, s))
	}
	first := a.servers[0]
	a.token = first.NewToken("chaos", "admin", "")
	first.Apply(fmt.Sprintf("{quotas: [{metric: CPUS, limit: 10}], pools: [{name: cloud, locations: [%s], idleTimeout: %s, gce: {project: ours, endpoint: %q}}]}",
		region, chaosIdleTimeout, api.URL))
	for i := range 3 {
		name := nodeName(i)
		wires := []*rig.Wire{wireTo(t, a.servers[0]), wireTo(t, a.servers[1])}
		command := first.AgentCommand(name, "--cpus", "4", "--data-dir", a.spools+"/"+name, "--server", "http://"+wires[0].Address+",http://"+wires[1].Address)
		a.toServers = append(a.toServers, wires)
		a.commands = append(a.commands, command)
		a.agents = append(a.agents, rig.Launch(t, command))
		first.AwaitNode(name, model.NodeReady)
	}
	return a
}

func (a *arena) otherProgram(program string) string {
	if program == rig.Program {
		return a.copyOfProgram
	}
	return rig.Program
}

func nodeName(agent int) string { return fmt.Sprint("n", agent) }

func wireTo(t *testing.T, s *rig.Server) *rig.Wire {
	return rig.NewWire(t, "tcp", strings.TrimPrefix(s.Direct, "http://"))
}

func childrenOf(pid int) (all []int) {
	for _, word := range strings.Fields(string(rig.Must(exec.Command("sh", "-c", fmt.Sprint("ps -o pid= --ppid ", pid, " || true")).Output()))) {
		all = append(all, rig.Must(strconv.Atoi(word)))
	}
	return all
}

// killPostgres ends all of Postgres's processes at once. It is started again a second later.
func (a *arena) killPostgres() (wasUp bool) {
	text, _ := os.ReadFile(a.disk + "/postgres/postmaster.pid") // The file is missing while Postgres starts.
	first, _, _ := strings.Cut(string(text), "\n")
	if first == "" || !rig.Alive(first) {
		return false
	}
	postmaster := rig.Must(strconv.Atoi(first))
	_ = syscall.Kill(postmaster, syscall.SIGSTOP)
	for _, pid := range append(childrenOf(postmaster), postmaster) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	return true
}

// fill makes a tmpfs full by shrinking it to what it holds.
func (a *arena) fill(dir string) healFunc {
	a.fullTo.Store(dir, time.Now().Add(time.Hour))
	for range 100 { // The remount fails if the contents have grown since they were measured.
		var stat syscall.Statfs_t
		_ = syscall.Statfs(dir, &stat)
		err := syscall.Mount("", dir, "", syscall.MS_REMOUNT, fmt.Sprint("nr_blocks=", max(1, stat.Blocks-stat.Bfree)))
		if err == nil {
			return healBy(func() {
				equal(a.t, "growing the tmpfs", syscall.Mount("", dir, "", syscall.MS_REMOUNT, diskSize), nil)
				a.fullTo.Store(dir, time.Now())
			})
		}
	}
	a.fullTo.Store(dir, time.Now())
	return nothingToHeal(false)
}

// wasFullSince reports whether the disk of the buckets or of Postgres has been full at some moment since then.
func (a *arena) wasFullSince(then time.Time) bool {
	for dir, end := range a.fullTo.Range {
		if dir != a.spools && end.(time.Time).After(then) {
			return true
		}
	}
	return false
}
