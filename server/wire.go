package server

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/candor-batch/candor/internal/control/assignment"
	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/control/notify"
	"github.com/candor-batch/candor/internal/control/outputs"
	"github.com/candor-batch/candor/internal/control/vault"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/provisioner/gce"
	"github.com/candor-batch/candor/provisioner/gce/fleet"
	"github.com/candor-batch/candor/provisioner/kube"
	"github.com/candor-batch/candor/server/agentapi"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/batchapi"
	"github.com/candor-batch/candor/server/candorapi"
	"github.com/candor-batch/candor/server/console"
	"github.com/candor-batch/candor/server/grpcapi"
	"github.com/candor-batch/candor/server/logapi"
	"github.com/candor-batch/candor/server/machineapi"
	"github.com/candor-batch/candor/server/metrics"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/server/storageapi"
	"github.com/candor-batch/candor/server/streamapi"
	"github.com/candor-batch/candor/store"
)

// parts are a server's working parts, wired together but not yet running.
type parts struct {
	config   *Config
	keyMark  string
	store    *store.Store
	logs     *logs.Service
	buckets  *buckets.Service
	outputs  *outputs.Service
	engine   *engine.Engine
	machines *provisioner.Reconciler
	vault    *vault.Vault
	jobs     *jobs.Service
	metrics  *metrics.Metrics

	public, localNode http.Handler
	ready             chan struct{} // closed once the start is complete
}

// wire builds the parts. ownURL is the server's address as seen from its own machine.
func wire(ctx context.Context, c *Config, s *store.Store, ownURL string) (*parts, error) {
	creds, err := readCredentials(c)
	if err != nil {
		return nil, err
	}
	p := &parts{config: c, keyMark: creds.key.Mark(), store: s, metrics: metrics.New(), ready: make(chan struct{})}
	if mark, err := s.KeyMark(ctx, p.keyMark); err == nil && mark != p.keyMark {
		c.Logger.Warn(keyMismatch)
	}
	advertiseURL := cmp.Or(c.AdvertiseURL, ownURL)
	peer := store.Address{URL: cmp.Or(c.PeerURL, advertiseURL), Token: auth.NewToken()}
	if err := p.wireControl(ctx, creds, advertiseURL, peer); err != nil {
		return nil, err
	}
	if err := p.wireBuckets(); err != nil {
		return nil, err
	}
	p.wireStorage()
	p.wireUploads()
	if err := p.wireTransport(creds, advertiseURL, peer); err != nil {
		return nil, err
	}
	return p, nil
}

// wireControl sets up the parts that decide: the engine, the provisioner and the service for jobs.
func (p *parts) wireControl(ctx context.Context, creds *credentials, advertiseURL string, peer store.Address) (err error) {
	c := p.config
	p.vault, err = vault.New(p.store, creds.key)
	if err != nil {
		return err
	}
	pools := provisioner.Options{
		Store: p.store, AdvertiseURL: advertiseURL, CACert: creds.authority, Key: creds.key.For("machines"),
		Poll: c.CloudPoll, SetupTimeout: c.SetupTimeout, AgentProgram: c.agentProgramPath(), Logger: c.Logger,
	}
	// The engine is made below, and is there by the time that it has the provisioner run.
	config := func() *model.ClusterConfig { return p.engine.Config() }
	pods := kube.New(pools, kube.Logins{Config: config, OpenSecret: p.vault.Open})
	vms := fleet.New(pools, gce.Open)
	p.machines = provisioner.New(pools, vms, pods)
	p.engine, err = engine.New(ctx, engine.Options{
		Store: p.store, Lease: c.NodeLease, Provision: p.machines.Run, Address: peer, Timings: p.metrics.Timings, Logger: c.Logger,
	})
	if err != nil {
		return err
	}
	courier := &notify.Courier{Store: p.store, Vault: p.vault, Config: p.engine.Config, Logger: c.Logger}
	p.engine.Duties = append(p.engine.Duties, courier.Run)
	p.jobs = jobs.New(p.store, p.engine, p.machines, p.vault)
	p.jobs.Catalog = vms
	p.jobs.Buckets = c.bucketNames()
	return nil
}

// wireTransport sets up the handlers of the public port and of the local node's socket.
func (p *parts) wireTransport(creds *credentials, advertiseURL string, peer store.Address) error {
	c := p.config
	doc, err := openapi.Load()
	if err != nil {
		return err
	}
	guard := auth.NewGuard(auth.Options{
		Store: p.store, AdminToken: creds.adminToken, PeerToken: peer.Token, Open: c.NoAuth, Rate: c.RateLimit,
		Key: creds.key.For("jobs"), Config: p.engine.Config, Logger: c.Logger,
	})
	router := rest.NewRouter(doc, guard, c.Logger)
	forwarder := newForwarder(p.engine, guard, router, creds.certificates)
	router.Forward = forwarder.forwardREST

	batchAPI := batchapi.New(p.store, p.engine, p.jobs)
	logAPI := &logapi.Service{Store: p.store}
	candorAPI := &candorapi.API{Store: p.store, Engine: p.engine, Jobs: p.jobs, Batch: batchAPI, Machines: p.machines, Vault: p.vault, Guard: guard}
	candorAPI.Outputs = p.outputs
	assignments := assignment.NewBuilder(assignment.Options{
		Store: p.store, Vault: p.vault, Config: p.engine.Config, JobToken: guard.JobToken, Key: creds.key,
		StorageToken: guard.StorageToken, Buckets: c.bucketNames(),
		MaxLogBytes: c.MaxLogMiB << 20, URL: advertiseURL, Authority: creds.certificates, Logger: c.Logger,
	})
	agentAPI := &agentapi.API{
		Store: p.store, Engine: p.engine, Logs: p.logs, Assignments: assignments, Machines: p.machines, Guard: guard, Logger: c.Logger,
	}
	storageAPI, err := storageapi.New(storageapi.Options{
		Buckets: p.buckets, Authorize: guard.Authorize, Config: p.engine.Config, Key: creds.key.For("uploads"),
		Audit: guard.AuditExpiring, Count: p.metrics.StorageAnswered, Logger: c.Logger,
	})
	if err != nil {
		return err
	}
	streamAPI := &streamapi.API{Engine: p.engine, Jobs: p.jobs, Guard: guard, OpenStream: agentAPI.OpenStream}
	webConsole := console.New(router, p.store, guard)
	p.metrics.Observe(p.store, p.engine, p.machines)

	router.Add(p.routes(doc))
	router.Add(p.metrics.Routes())
	router.Add(batchAPI.Routes())
	router.Add(logAPI.Routes())
	router.Add(candorAPI.Routes())
	router.Add(agentAPI.Routes())
	router.Add(streamAPI.Routes())
	router.Add(machineapi.Routes(p.machines, c.agentProgramPath()))
	router.Add(webConsole.Routes())

	// A request passes through these handlers from the last to the first.
	grpcAPI := &grpcapi.API{Batch: batchAPI, Logs: logAPI, Guard: guard, Router: router, Ready: p.isReady, Logger: c.Logger}
	p.public = webConsole.Sessions(router.Mux)
	p.public = storageAPI.Beside(p.public, router.Mux) // It never sees a session, so a cookie opens no bucket.
	p.public = grpcAPI.Beside(p.public)
	p.public = forwarder.forwardGRPC(p.public)
	p.public = observed(p.public, p.metrics, c.Logger)
	if c.NoAuth {
		p.public = forThisMachine(router, p.public)
	}

	localNode := rest.NewRouter(doc, guard, c.Logger)
	localNode.Forward = forwarder.forwardREST
	localNode.Add(agentAPI.Routes())
	p.localNode = relayedTo(storageAPI, localNode.Mux)
	return nil
}

// relayedTo gives storage all that the local node passes on for its tasks. None of it may
// reach the node's own routes, which ask for no token on its socket.
func relayedTo(storage, own http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Forwarded-Proto") != "" || !strings.HasPrefix(r.URL.Path, "/candor/") {
			storage.ServeHTTP(w, r)
		} else {
			own.ServeHTTP(w, r)
		}
	})
}
