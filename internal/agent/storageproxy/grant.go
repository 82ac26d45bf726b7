package storageproxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"sync/atomic"

	"golang.org/x/net/http/httpproxy"

	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/gateway"
)

// Grant lets one attempt use the endpoint.
type Grant struct {
	// Key stands for the attempt's token, which its processes never see. It is of no use beyond the node.
	Key string

	endpoint *Endpoint
	access   *agentproto.StorageAccess
	proxy    atomic.Pointer[httpproxy.Config]
	ctx      context.Context // ends with the grant
	end      context.CancelFunc
}

// grantKey finds a request's Grant in its context.
type grantKey struct{}

// Grant admits an attempt until Revoke is called.
func (e *Endpoint) Grant(access *agentproto.StorageAccess) *Grant {
	g := &Grant{Key: gateway.KeyPrefix + rand.Text() + rand.Text(), endpoint: e, access: access}
	g.ctx, g.end = context.WithCancel(context.Background())
	e.grants.Store(g.Key, g)
	return g
}

// grantOf returns nil for a key that no running attempt has.
func (e *Endpoint) grantOf(key string) *Grant {
	value, _ := e.grants.Load(key)
	grant, _ := value.(*Grant)
	return grant
}

// isServed reports whether a bucket is the server's for any running attempt.
func (e *Endpoint) isServed(bucket string) bool {
	for _, grant := range e.grants.Range {
		if slices.Contains(grant.(*Grant).access.Buckets, bucket) {
			return true
		}
	}
	return false
}

// Revoke refuses the attempt's further requests, and cuts off those that are under way.
func (g *Grant) Revoke() {
	g.endpoint.grants.Delete(g.Key)
	g.end()
}

// bind returns a request that knows its grant and ends with it.
func (g *Grant) bind(r *http.Request) (bound *http.Request, release func()) {
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), grantKey{}, g))
	stop := context.AfterFunc(g.ctx, cancel)
	return r.WithContext(ctx), func() {
		stop()
		cancel()
	}
}

// UseProxyOf sends the attempt's calls to Google through the proxy that an environment names, if it names one.
func (g *Grant) UseProxyOf(env map[string]string) {
	if proxy := cmp.Or(env["https_proxy"], env["HTTPS_PROXY"]); proxy != "" {
		g.proxy.Store(&httpproxy.Config{HTTPSProxy: proxy, NoProxy: cmp.Or(env["no_proxy"], env["NO_PROXY"])})
	}
}

// Settings returns what points the attempt's tools at a site. dir is where they see the site's files.
func (g *Grant) Settings(site *Site, dir string) gateway.TaskSettings {
	settings := gateway.TaskSettings{Address: site.plain, BotoFile: dir + "/" + BotoFile, Key: g.Key}
	if !g.endpoint.machine.toolsFindAccount() {
		settings.Project = g.access.Project
	}
	return settings
}
