package server

import (
	"cmp"
	"context"
	"encoding/pem"
	"net/http"
	"os"
	"slices"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/control/notify"
	"github.com/candor-batch/candor/internal/control/vault"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/secretkey"
	"github.com/candor-batch/candor/openapi"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/provisioner/gce"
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
	"github.com/candor-batch/candor/store"
)

// parts are a server's working parts, wired together but not yet running.
type parts struct {
	config  *Config
	keyMark string
	store   *store.Store
	logs    *logs.Service
	engine  *engine.Engine
	batch   *batchapi.Service

	public, localNode http.Handler
	ready             chan struct{} // closed once the start is complete
}

func wire(ctx context.Context, c *Config, s *store.Store, ownURL string) (*parts, error) {
	adminToken, tokenErr := credential(c.DataDir, datadir.AdminToken, c.AdminToken)
	secret, keyErr := credential(c.DataDir, datadir.SecretKey, c.SecretKey)
	doc, docErr := openapi.Load()
	key := secretkey.Key(secret)
	secrets, vaultErr := vault.New(s, key)
	authority, authorityErr := readIfNamed(c.CAFile)
	certificate, certificateErr := readIfNamed(c.TLSCert)
	if err := cmp.Or(tokenErr, keyErr, docErr, vaultErr, authorityErr, certificateErr); err != nil {
		return nil, err
	}

	pools := provisioner.Options{
		Store: s, Open: gce.Open, AdvertiseURL: cmp.Or(c.AdvertiseURL, ownURL), CACert: authority, Key: key.For("machines"),
		Poll: c.CloudPoll, SetupTimeout: c.SetupTimeout, Logger: c.Logger,
	}
	pools.Pods = kube.New(pools)
	machines := provisioner.New(pools)
	if mark, err := s.KeyMark(ctx, key.Mark()); err == nil && mark != key.Mark() {
		c.Logger.Warn(keyMismatch)
	}
	counts, address := metrics.New(), store.Address{URL: cmp.Or(c.PeerURL, c.AdvertiseURL, ownURL), Token: auth.NewToken()}
	e, err := engine.New(ctx, engine.Options{Store: s, Lease: c.NodeLease, Provision: machines.Run, Address: address, Timings: counts.Timings, Logger: c.Logger})
	if err != nil {
		return nil, err
	}
	e.Duties = append(e.Duties, (&notify.Courier{Store: s, Vault: secrets, Config: e.Config, Logger: c.Logger}).Run)
	p := &parts{config: c, keyMark: key.Mark(), store: s, engine: e, batch: batchapi.New(s, e, machines), ready: make(chan struct{})}
	if err := p.wireStorage(); err != nil {
		return nil, err
	}
	guard := auth.NewGuard(auth.Options{Store: s, AdminToken: adminToken, PeerToken: address.Token, Open: c.NoAuth, Rate: c.RateLimit, Key: key.For("jobs"), Config: e.Config, Logger: c.Logger})
	trusted := certificatesIn(slices.Concat(authority, []byte("\n"), certificate))
	agents := agentapi.New(agentapi.Options{
		Store: s, Engine: e, Logs: p.logs, Machines: machines, Guard: guard, Vault: secrets, Key: key, MaxLogBytes: c.MaxLogMiB << 20, Logger: c.Logger,
		URL: cmp.Or(c.AdvertiseURL, ownURL), Authority: trusted,
	})

	router := rest.NewRouter(doc, guard, c.Logger)
	toLeader := newForwarder(e, guard, trusted)
	router.Divert, toLeader.refuse = toLeader.operation(false), router.WriteError
	p.serviceRoutes(router)
	p.operatorRoutes(router)
	counts.Routes(router, s, e, machines)
	p.batch.Routes(router)
	(&candorapi.API{Store: s, Engine: e, Batch: p.batch, Machines: machines, Vault: secrets, Guard: guard}).Routes(router)
	machineapi.Routes(router, machines)
	agents.Routes(router)
	logEntries := &logapi.Service{Store: s}
	logEntries.Routes(router)
	pages := console.New(router, s, guard)
	p.public = (&grpcapi.API{Batch: p.batch, Logs: logEntries, Guard: guard, Room: router.Working(), Ready: p.isReady, Logger: c.Logger}).Beside(pages.Sessions(router.Mux))
	p.public = observed(toLeader.beforeGRPC(p.public), counts, c.Logger)
	if c.NoAuth {
		p.public = forThisMachine(router, p.public)
	}

	private := rest.NewRouter(doc, guard, c.Logger)
	private.Divert = toLeader.operation(true)
	agents.Routes(private)
	p.localNode = private.Mux
	return p, nil
}

func readIfNamed(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	return os.ReadFile(path)
}

// certificatesIn leaves out a key that shares their file.
func certificatesIn(text []byte) (certificates []byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}
