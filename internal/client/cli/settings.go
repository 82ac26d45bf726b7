package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/textfile"
	"github.com/candor-batch/candor/openapi/client"
)

const defaultURL = "http://127.0.0.1:8080"

// settings are the flags that all client commands share.
type settings struct {
	url, token, project, location, dataDir string
	json                                   bool

	caFile string
	isRead bool // readSettings has run
	// knowsProject is false while project is "default" only because the server has not been asked.
	knowsProject bool
}

// addFlags adds the shared flags. The environment is read later and not given as
// their defaults, because --help prints defaults and would show the token.
func (s *settings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.url, "url", "", "the server, or several with commas between ($CANDOR_URL, the login's, the data folder's server, or "+defaultURL+")")
	flags.StringVar(&s.token, "token", "", "the bearer token ($CANDOR_TOKEN, or the login's or the data folder's for its own server)")
	flags.StringVar(&s.project, "project", "", `the project ($CANDOR_PROJECT, the one that the token is for, or "default")`)
	flags.StringVar(&s.location, "location", "", `the location ($CANDOR_LOCATION, or "local")`)
	flags.StringVar(&s.dataDir, "data-dir", "", "the data folder of a server on this machine ($CANDOR_DATA_DIR)")
}

// readSettings fills in what the flags have left out: from the environment, then from the login.
func (s *settings) readSettings() error {
	if s.isRead {
		return nil
	}
	s.isRead = true
	s.url = strings.TrimSpace(cmp.Or(s.url, os.Getenv("CANDOR_URL")))
	s.token = strings.TrimSpace(cmp.Or(s.token, os.Getenv("CANDOR_TOKEN")))
	s.project = cmp.Or(s.project, os.Getenv("CANDOR_PROJECT"))
	s.location = cmp.Or(s.location, environmentLocation())
	s.dataDir = cmp.Or(s.dataDir, os.Getenv("CANDOR_DATA_DIR"))
	s.caFile = os.Getenv("CANDOR_CA_FILE")
	s.knowsProject = s.project != "" || s.token == ""
	err := s.useLogin()
	s.project = cmp.Or(s.project, "default")
	s.dataDir = cmp.Or(s.dataDir, string(datadir.Default()))
	return err
}

// useLogin takes nothing from the login if the flags or variables choose another server.
func (s *settings) useLogin() error {
	namesFolder := s.url == "" && s.dataDir != "" && holdsServer(datadir.Dir(s.dataDir))
	needsNothing := s.url != "" && s.token != ""
	if namesFolder || needsNothing {
		return nil
	}
	saved, err := readLogin()
	if err != nil {
		return err
	}
	s.url = cmp.Or(s.url, saved.URL)
	if !saved.isFor(s.url) {
		return nil
	}
	s.caFile = cmp.Or(s.caFile, saved.CAFile)
	if s.token == "" {
		s.token = saved.Token
		s.project = cmp.Or(s.project, saved.Project)
		s.knowsProject = s.project != ""
	}
	return nil
}

func holdsServer(folder datadir.Dir) bool {
	_, running := folder.ServerURL()
	_, err := folder.Read(datadir.AdminToken)
	return running || err == nil
}

// findProject asks the server which project the token is for, unless the project is known.
func (a *app) findProject(ctx context.Context) error {
	if a.knowsProject {
		return nil
	}
	caller, err := client.Decode[client.Caller](a.api.GetCaller(ctx))
	if err != nil {
		return err
	}
	a.adoptProject(caller)
	return nil
}

func (a *app) adoptProject(caller client.Caller) {
	if !a.knowsProject {
		a.project = cmp.Or(caller.Project, a.project)
	}
	a.knowsProject = true
}

// awaitProject is findProject for a caller that cannot report an error. Its next request meets the same one.
func (a *app) awaitProject(ctx context.Context) {
	if isTransient(a.findProject(ctx)) {
		_, _ = retryUntilAnswered(ctx, a, func() (any, error) { return nil, a.findProject(ctx) })
	}
}

func environmentProject() string  { return cmp.Or(os.Getenv("CANDOR_PROJECT"), "default") }
func environmentLocation() string { return cmp.Or(os.Getenv("CANDOR_LOCATION"), "local") }

// connect chooses the server and the token. It sends nothing yet.
func (a *app) connect() error {
	if err := a.readSettings(); err != nil {
		return err
	}
	if strings.ContainsFunc(a.token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return Usagef("the token holds a line break or another character that no token has")
	}
	folder := datadir.Dir(a.dataDir)
	own, running := folder.ServerURL()
	a.url = cmp.Or(a.url, own, defaultURL)
	sender := &sender{}
	tlsConfig, err := loadTLSConfig(a.caFile)
	if err != nil {
		return Usagef("CANDOR_CA_FILE: %w", err)
	}
	addresses, err := splitURLs(a.url)
	if err != nil {
		return err
	}
	for _, address := range addresses {
		transport := newTransport()
		transport.TLSClientConfig = tlsConfig.Clone()
		if running && a.token == "" && sameServer(address, own) {
			// Use the announced address, since "localhost" may lead to another listener on ::1.
			sender.servers = append(sender.servers, server{url: own, folder: folder, transport: transport})
		} else {
			transport.Proxy = http.ProxyFromEnvironment
			sender.servers = append(sender.servers, server{url: address, token: a.token, transport: transport})
		}
	}
	a.sender = sender
	a.api, err = client.NewClient("http://candor", client.WithHTTPClient(sender)) // the sender fills in the server
	return err
}

// splitURLs reads a list of servers, and drops the slash at the end of each.
func splitURLs(list string) (addresses []string, err error) {
	for address := range strings.SplitSeq(list, ",") {
		address = strings.TrimRight(strings.TrimSpace(address), "/")
		if !isServerURL(address) {
			return nil, Usagef("%q is not the URL of a server; write it like %s", address, defaultURL)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

func isServerURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	hasSuffix := u.RawQuery != "" || u.Fragment != ""
	return isHTTP && u.Host != "" && !hasSuffix
}

// loadTLSConfig returns a configuration that trusts the certificates in caFile as
// well as the system's. Without a file it returns nil, which means the default.
func loadTLSConfig(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	certificates, err := textfile.Read(caFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM([]byte(certificates)) {
		return nil, errors.New("it holds no certificate in PEM form")
	}
	return &tls.Config{RootCAs: roots}, nil
}

// sameServer reports whether the URL that the user gave and the one that the data
// folder announces lead to the same server.
func sameServer(given, announced string) bool {
	canonical := func(address string) string {
		u, err := url.Parse(strings.TrimRight(address, "/"))
		if err != nil {
			return address
		}
		host := strings.ToLower(u.Hostname())
		if host == "localhost" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		return u.Scheme + "://" + net.JoinHostPort(host, u.Port()) + u.Path
	}
	return canonical(given) == canonical(announced)
}
