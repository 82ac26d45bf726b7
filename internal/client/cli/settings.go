package cli

import (
	"cmp"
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
	"github.com/candor-batch/candor/openapi/client"
)

const defaultURL = "http://127.0.0.1:8080"

// settings are the flags that all client commands share.
type settings struct {
	url, token, project, location, dataDir string
	json                                   bool
}

// The environment is read after the flags, not as their defaults, which would
// put the token in --help.
func (s *settings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.url, "url", "", "the server, or several with commas between ($CANDOR_URL, or the data folder's server, or "+defaultURL+")")
	flags.StringVar(&s.token, "token", "", "the bearer token ($CANDOR_TOKEN, or the data folder's for its own server)")
	flags.StringVar(&s.project, "project", "", `the project ($CANDOR_PROJECT, or "default")`)
	flags.StringVar(&s.location, "location", "", `the location ($CANDOR_LOCATION, or "local")`)
	flags.StringVar(&s.dataDir, "data-dir", "", "the data folder of a server on this machine ($CANDOR_DATA_DIR)")
}

func (s *settings) readEnvironment() {
	s.url = strings.TrimSpace(cmp.Or(s.url, os.Getenv("CANDOR_URL")))
	s.token = strings.TrimSpace(cmp.Or(s.token, os.Getenv("CANDOR_TOKEN")))
	s.project = cmp.Or(s.project, os.Getenv("CANDOR_PROJECT"), "default")
	s.location = cmp.Or(s.location, os.Getenv("CANDOR_LOCATION"), "local")
	s.dataDir = cmp.Or(s.dataDir, os.Getenv("CANDOR_DATA_DIR"), string(datadir.Default()))
}

// connect chooses the server and the token. It sends nothing yet.
func (a *app) connect() error {
	a.readEnvironment()
	if strings.ContainsFunc(a.token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return Usagef("the token holds a line break or another character that no token has")
	}
	folder := datadir.Dir(a.dataDir)
	own, running := folder.ServerURL()
	a.url = cmp.Or(a.url, own, defaultURL)
	sender := &sender{}
	trusted, err := authorities(os.Getenv("CANDOR_CA_FILE"))
	if err != nil {
		return Usagef("CANDOR_CA_FILE: %w", err)
	}
	for address := range strings.SplitSeq(a.url, ",") {
		address = strings.TrimRight(strings.TrimSpace(address), "/")
		if u, err := url.Parse(address); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") || u.RawQuery+u.Fragment != "" {
			return Usagef("%q is not the URL of a server; write it like %s", address, defaultURL)
		}
		transport := newTransport()
		transport.TLSClientConfig = trusted.Clone()
		if running && a.token == "" && sameServer(address, own) {
			// Its own address, as "localhost" may lead to another listener on ::1.
			sender.servers = append(sender.servers, server{url: own, folder: folder, transport: transport})
		} else {
			transport.Proxy = http.ProxyFromEnvironment
			sender.servers = append(sender.servers, server{url: address, token: a.token, transport: transport})
		}
	}
	a.api, err = client.NewClient("http://candor", client.WithHTTPClient(sender)) // the sender fills in the server
	return err
}

// authorities adds a file's certificates to the system's. Without a file it is nil.
func authorities(file string) (*tls.Config, error) {
	if file == "" {
		return nil, nil
	}
	certificates, err := os.ReadFile(file)
	roots, rootsErr := x509.SystemCertPool()
	if err = cmp.Or(err, rootsErr); err == nil && !roots.AppendCertsFromPEM(certificates) {
		err = errors.New("it holds no certificate in PEM form")
	}
	return &tls.Config{RootCAs: roots}, err
}

// sameServer reports whether a URL that the user gave means the server that
// announced the other.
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
