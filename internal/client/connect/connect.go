// Package connect runs a program so that its Google clients reach Candor.
//
// gcloud is told its endpoints. The libraries have no such setting that all of them heed, so
// they are given a proxy on loopback, which answers for a few of Google's hosts and passes all
// other traffic on. The program holds only a stand-in for the token, which the proxy replaces.
package connect

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/signal"

	"github.com/candor-batch/candor/internal/shared/gateway"
	"github.com/candor-batch/candor/internal/shared/remove"
)

// Server says how to reach Candor. Its transports choose the address and add the caller's token.
type Server struct {
	Project    string
	REST, GRPC http.RoundTripper
}

// Run runs a command to its end, with this process's standard streams, and returns how it ended.
func Run(server Server, command []string) (*os.ProcessState, error) {
	signals := catchSignals() // From here on, no signal can leave the folder behind.
	defer signal.Stop(signals)
	folder, err := os.MkdirTemp("", "candor-connect-")
	if err != nil {
		return nil, fmt.Errorf("make a folder for the clients' settings: %w", err)
	}
	cleaner := startCleaner(folder)
	defer cleaner.dismiss()
	defer func() { _ = remove.Tree(folder) }() // The command's result matters more than a leftover.

	s, err := openSession(server, folder, command, Environ())
	if err != nil {
		return nil, err
	}
	defer s.close()
	return runCommand(command, s.env.list(), signals)
}

// session is the proxies and the settings for one command.
type session struct {
	identity  gateway.Identity
	authority *gateway.Authority
	api       *api
	folder    string
	command   []string
	env       *environment
	proxies   []*proxy
	general   *proxy // the one that HTTPS_PROXY names
}

func openSession(server Server, folder string, command, environ []string) (*session, error) {
	authority, err := gateway.NewAuthority(interceptedHosts...)
	if err != nil {
		return nil, err
	}
	identity := gateway.Identity{Project: server.Project, Token: "candor-connect-" + rand.Text()}
	s := &session{identity: identity, authority: authority, api: newAPI(server, identity), folder: folder, command: command, env: newEnvironment(environ)}
	for _, configure := range []func() error{s.setCredentials, s.setAuthorities, s.setProxies, s.configureGcloud, s.configureGsutil, s.configureJava, s.configureNode} {
		if err := configure(); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

// openProxy starts a proxy for the clients whose traffic used to take the given route.
func (s *session) openProxy(before route) (*proxy, error) {
	p, err := startProxy(s.api, s.authority.TLSConfig(), before)
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	s.proxies = append(s.proxies, p)
	return p, nil
}

func (s *session) close() {
	for _, p := range s.proxies {
		p.close()
	}
}
