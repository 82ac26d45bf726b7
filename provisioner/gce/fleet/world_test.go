package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/store"
)

const region, zoneA, zoneB = "r1", "r1-a", "r1-b"

var testPool = model.Pool{Name: "cloud", Locations: []string{region}, GCE: &model.GCEPool{Project: "ours"}}

// world is a reconciler between an engine, a store and a cloud that live in memory. It runs on
// the fake clock of testing/synctest, so an hour passes in milliseconds.
//
// The test holds mu except while it lets time pass, and so may read and change every field.
type world struct {
	t  *testing.T
	mu sync.Mutex
	*provisioner.Reconciler
	stop func()

	// The engine's state.
	pools     []model.Pool
	needs     []poolapi.Need
	nodes     map[string]poolapi.NodeUse
	changed   chan struct{}
	limit     int   // how many slots Candor's own limits allow all jobs together
	deniedJob int64 // this job has a queue of its own, which is full
	grants    map[int64]int
	stalls    map[int64]*poolapi.Stall
	blockers  map[int64][]model.Blocker
	events    map[int64][]string
	failures  map[int64]poolapi.Failure
	outcomes  map[string]model.Outcome // of the nodes that are gone
	// beforeCommit and afterCommit, if set, can make a commit fail.
	beforeCommit, afterCommit func(poolapi.Update) error

	// The store's state.
	rows   map[string]store.Machine
	setups map[string]store.Setup

	cloud   fakeCloud
	backend Backend // the cloud, or what a test has put in front of it
}

// inWorld runs a test in a new world, whose cloud has quota for 100 VMs.
func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, pools: []model.Pool{testPool}, nodes: map[string]poolapi.NodeUse{}, changed: make(chan struct{}, 1),
			limit: math.MaxInt, grants: map[int64]int{}, stalls: map[int64]*poolapi.Stall{},
			blockers: map[int64][]model.Blocker{}, events: map[int64][]string{}, failures: map[int64]poolapi.Failure{},
			outcomes: map[string]model.Outcome{}, rows: map[string]store.Machine{}, setups: map[string]store.Setup{},
		}
		w.cloud = newFakeCloud(w)
		w.backend = &w.cloud
		w.mu.Lock()
		w.start()
		defer func() {
			w.mu.Unlock()
			w.stop()
			w.cloud.inFlight.Wait()
		}()
		test(w)
	})
}

func (w *world) start() {
	options := provisioner.Options{Store: fakeStore{w: w}, AgentProgram: "/dev/null", Key: []byte("key"), Logger: slog.New(slog.DiscardHandler), SetupTimeout: time.Hour}
	vms := New(options, func(context.Context, model.Pool, string) (Backend, error) { return w.backend, nil })
	vms.program = func() (string, error) { return "sha256", nil }
	w.Reconciler = provisioner.New(options, vms)
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	reconciler := w.Reconciler
	running.Go(func() { _ = reconciler.Run(ctx, fakeEngine{w}) }) // It returns the context's error.
	w.stop = func() {
		cancel()
		running.Wait()
	}
}

// unlocked lets the reconciler at the world while a function runs.
func (w *world) unlocked(f func()) {
	w.mu.Unlock()
	defer w.mu.Lock()
	f()
}

// crash replaces the reconciler with one that knows only what is committed.
func (w *world) crash() {
	w.unlocked(w.stop)
	w.start()
}

// notify tells the reconciler that the engine's state has changed.
func (w *world) notify() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// advance lets time pass on the fake clock.
func (w *world) advance(d time.Duration) {
	w.notify()
	w.unlocked(func() {
		time.Sleep(d)
		synctest.Wait()
	})
}

// settle lets enough time pass for a plan, a survey, and a few orders or deletions.
func (w *world) settle() { w.advance(30 * time.Second) }

// submit adds a job, and returns its need for the test to change.
func (w *world) submit(job int64, tasks int) *poolapi.Need {
	name := model.JobName{Project: "p", Location: region, ID: fmt.Sprint("job", job)}
	w.needs = append(w.needs, poolapi.Need{Job: job, Name: name, UID: name.ID, Demand: &model.Demand{Pool: testPool.Name}, Tasks: tasks, AtOnce: 1})
	return &w.needs[len(w.needs)-1]
}

// end takes a job's need away, and its tasks off their nodes.
func (w *world) end(job int64) {
	w.needs = slices.DeleteFunc(w.needs, func(need poolapi.Need) bool { return need.Job == job })
	for name, node := range w.nodes {
		if node.Job == job {
			node.Tasks = 0
			w.nodes[name] = node
		}
	}
}

// join makes a VM's agent join, and gives it some tasks.
func (w *world) join(name string, tasks int) {
	w.nodes[name] = poolapi.NodeUse{Job: w.rows[name].Job, Kind: model.MachineVM, State: model.NodeReady, Tasks: tasks, Slots: 1, Reusable: true}
}

// vmsOf lists the names of a job's VMs that exist.
func (w *world) vmsOf(job int64) (names []string) {
	for name, vm := range w.cloud.vms {
		if vm.job == job {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// zonesOf lists the zone of each of a job's VMs.
func (w *world) zonesOf(job int64) (zones []string) {
	for _, name := range w.vmsOf(job) {
		zones = append(zones, w.cloud.vms[name].zone)
	}
	slices.Sort(zones)
	return zones
}

// codesOf lists the codes of a job's blockers. A "!" marks one that waiting does not clear.
func (w *world) codesOf(job int64) string {
	var codes []string
	for _, b := range w.blockers[job] {
		code := string(b.Code)
		if !b.WaitingHelps {
			code += "!"
		}
		codes = append(codes, code)
	}
	return strings.Join(codes, " ")
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) contains(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("%q is missing from %q", part, text)
		}
	}
}

// expectNothingLeft checks that no VM, row or node is left.
func (w *world) expectNothingLeft() {
	w.t.Helper()
	if len(w.cloud.vms)+len(w.rows)+len(w.nodes) > 0 {
		w.t.Errorf("left over: VMs %v, rows %v, nodes %v", w.cloud.vms, slices.Collect(maps.Keys(w.rows)), w.nodes)
	}
}

var errDatabase = errors.New("the database is away")

type fakeEngine struct{ w *world }

func (e fakeEngine) Changed() <-chan struct{} { return e.w.changed }

func (e fakeEngine) View(ctx context.Context) (poolapi.View, error) {
	e.w.mu.Lock()
	defer e.w.mu.Unlock()
	return poolapi.View{Pools: slices.Clone(e.w.pools), Needs: e.w.grant(), Nodes: maps.Clone(e.w.nodes)}, ctx.Err()
}

// grant shares out the limit in the order of the jobs, and returns the needs as the engine would.
func (w *world) grant() (needs []poolapi.Need) {
	useFor := func(need poolapi.Need) int {
		switch stall := w.stalls[need.Job]; {
		case stall == nil:
			return need.Tasks
		case stall.Slots == 0:
			return 0
		default:
			return min(need.Tasks, max(stall.Slots, need.AtOnce))
		}
	}
	free := w.limit
	kept := map[int64]int{}
	for _, need := range w.needs {
		kept[need.Job] = min(w.grants[need.Job], useFor(need))
		free -= kept[need.Job]
	}
	w.grants = kept
	for _, need := range w.needs {
		if more := min(free, useFor(need)-kept[need.Job]); kept[need.Job]+more >= need.AtOnce && need.Job != w.deniedJob {
			w.grants[need.Job] += more
			free -= more
		}
	}
	for _, need := range w.needs {
		need.Blockers = w.blockers[need.Job]
		need.Stall = w.stalls[need.Job]
		need.Wants = need.Tasks
		need.Tasks = w.grants[need.Job]
		if need.Stall == nil {
			need.Wants = need.Tasks
		}
		need.Spare = min(free, need.Wants-need.Tasks)
		if need.Wants > 0 {
			needs = append(needs, need)
		}
	}
	return needs
}

func (e fakeEngine) Commit(ctx context.Context, u poolapi.Update) error {
	w := e.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if w.beforeCommit != nil {
		if err := w.beforeCommit(u); err != nil {
			return err
		}
	}
	leaving := slices.AppendSeq(slices.Clone(u.Retire), maps.Keys(u.Keep))
	if slices.ContainsFunc(leaving, func(name string) bool { return w.nodes[name].Tasks > 0 }) {
		return model.FailedPrecondition.Errorf("a machine has been given a task")
	}
	u.Write(fakeStore{w: w})
	w.keepAndHandOver(u)
	for _, name := range u.Retire {
		delete(w.nodes, name)
	}
	for name, outcome := range u.Gone {
		w.outcomes[name] = outcome
		delete(w.nodes, name)
	}
	for job, report := range u.Jobs {
		w.blockers[job] = report.Blockers
		w.stalls[job] = report.Stall
		w.events[job] = append(w.events[job], report.Events...)
		if report.Failure != nil {
			w.failures[job] = *report.Failure
			w.end(job)
		}
	}
	w.notify()
	if w.afterCommit != nil {
		return w.afterCommit(u)
	}
	return nil
}

// fakeStore is both a Store and, within a commit, the poolapi.Rows.
type fakeStore struct {
	provisioner.Store // The methods that no test reaches are left nil.
	w                 *world
}

func (s fakeStore) SaveMachine(m *store.Machine) {
	if s.w.rows[m.Name].Deleting && !m.Deleting {
		s.w.t.Errorf("the intent to delete %s is taken back", m.Name)
	}
	s.w.rows[m.Name] = *m
}

func (s fakeStore) RemoveMachine(name string) { delete(s.w.rows, name) }

func (fakeStore) AddJobInstance(int64, string, []byte) {}

func (fakeStore) Installation(context.Context) (string, error) { return "installation", nil }

func (fakeStore) JobSpec(context.Context, int64) ([]byte, error) { return nil, nil }

func (s fakeStore) Machines(context.Context) ([]store.Machine, error) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.w.rows), func(a, b store.Machine) int { return cmp.Compare(a.Name, b.Name) }), nil
}

func (s fakeStore) HasMachines(ctx context.Context, request string) (bool, error) {
	rows, err := s.Machines(ctx)
	return slices.ContainsFunc(rows, func(m store.Machine) bool { return m.Request == request && !m.Deleting }), err
}

func (s fakeStore) Setups(_ context.Context, names []string) (setups []store.Setup, err error) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	for _, name := range names {
		if _, exists := s.w.rows[name]; exists {
			setup := s.w.setups[name]
			setup.Name = name
			setups = append(setups, setup)
		}
	}
	return setups, nil
}
