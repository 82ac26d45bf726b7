package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
)

// servedAnywhere are the operations that need only the database. The others need the engine.
var servedAnywhere = strings.Fields(`getIndex checkHealth checkReadiness getOpenAPI getMetrics getVersion examine makeBackup
	listLocations getLocation createJob listJobs getJob listTasks getTask listOperations getOperation deleteOperation cancelOperation listLogEntries
	listJobSummaries getJobSummary waitForJob watchJob readLogs listAttempts listSteps getProfile listJobRecords
	getCaller createToken exchangeToken listTokens revokeToken readAudit listSecrets
	getConsoleFile createSignInLink getSession signIn signOut getTaskStates findLogTail downloadLog downloadProfile listMachines`)

const (
	forwardedHeader = "Candor-Forwarded"
	// leaderPatience is how long a request waits for a leader that answers.
	leaderPatience = 8 * time.Second
)

// forwarder passes requests on to the server that leads.
type forwarder struct {
	engine     *engine.Engine
	guard      *auth.Guard
	rest, grpc *http.Transport
	room       rest.Room
	refuse     func(http.ResponseWriter, *http.Request, error)
}

func newForwarder(e *engine.Engine, guard *auth.Guard, certificates []byte) *forwarder {
	f := &forwarder{engine: e, guard: guard, room: rest.NewRoom()}
	var trust *tls.Config
	if len(certificates) > 0 {
		if roots, err := x509.SystemCertPool(); err == nil && roots.AppendCertsFromPEM(certificates) {
			trust = &tls.Config{RootCAs: roots}
		}
	}
	f.rest = &http.Transport{DialContext: (&net.Dialer{Timeout: time.Second}).DialContext, TLSClientConfig: trust, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute}
	f.grpc = f.rest.Clone()
	f.grpc.Protocols = new(http.Protocols)
	f.grpc.Protocols.SetHTTP2(true)
	f.grpc.Protocols.SetUnencryptedHTTP2(true)
	return f
}

// operation is a rest.Router's Divert.
func (f *forwarder) operation(asAdmin bool) func(string, http.ResponseWriter, *http.Request) bool {
	return func(operation string, w http.ResponseWriter, r *http.Request) bool {
		if f.engine.Leading() || slices.Contains(servedAnywhere, operation) {
			return false
		}
		room := f.room
		if operation == "connectNode" || operation == "downloadAgent" { // they last, and there is one for each node
			room = nil
		}
		return f.forward(w, r, room, f.rest, asAdmin && operation == "joinNode")
	}
}

// beforeGRPC diverts the two RPCs that need the engine.
func (f *forwarder) beforeGRPC(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method, isRPC := strings.CutPrefix(r.URL.Path, "/google.cloud.batch.v1.BatchService/")
		if !isRPC || method != "CancelJob" && method != "DeleteJob" || f.engine.Leading() || !f.forward(w, r, f.room, f.grpc, false) {
			next.ServeHTTP(w, r)
		}
	})
}

// forward reports false if this server has come to lead, and so is to answer.
func (f *forwarder) forward(w http.ResponseWriter, r *http.Request, room rest.Room, transport http.RoundTripper, asAdmin bool) bool {
	if err := room.Enter(); err != nil {
		f.refuse(w, r, err)
		return true
	}
	defer room.Leave()
	err := errors.New("none has been elected, or the database is away")
	for deadline := time.Now().Add(leaderPatience); !f.engine.Leading(); time.Sleep(20 * time.Millisecond) {
		lead, again := f.engine.Leader(), true
		switch {
		case lead != nil && r.Header.Get(forwardedHeader) != "":
			err, again = errors.New("its address, "+lead.URL+", leads to another server; give each its own --peer-url"), false
		case lead != nil:
			if again, err = f.send(w, r, lead, transport, asAdmin); err == nil {
				return true
			}
		}
		if !again || time.Now().After(deadline) || r.Context().Err() != nil {
			f.refuse(w, r, model.Unavailable.Errorf("the server that schedules cannot be reached: %v; try again", err))
			return true
		}
	}
	return false
}

// send says whether a request that has failed may be sent again.
func (f *forwarder) send(w http.ResponseWriter, r *http.Request, lead *engine.Lead, transport http.RoundTripper, asAdmin bool) (again bool, err error) {
	target, err := url.Parse(lead.URL)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(lead.Over, cancel)() // a frozen leader would never answer
	sent := r.WithContext(ctx)
	sent.Body = io.NopCloser(r.Body)
	(&httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(target)
			p.Out.Host, p.Out.URL.RawQuery = r.Host, r.URL.RawQuery
			p.Out.Header.Set(forwardedHeader, "1")
			p.Out.Header.Set(requestIDHeader, w.Header().Get(requestIDHeader))
			if asAdmin || f.guard.IsOwnAdmin(auth.Bearer(r.Header)) { // each data folder has an admin's token of its own
				p.Out.Header.Set("Authorization", "Bearer "+lead.Token)
			}
		},
		ModifyResponse: func(answer *http.Response) error { answer.Header.Del(requestIDHeader); return nil },
		ErrorHandler:   func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}).ServeHTTP(w, sent)
	dialling, isNet := errors.AsType[*net.OpError](err)
	return r.Method == http.MethodGet || isNet && dialling.Op == "dial", err
}
