package connect

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// write puts a file into the session's folder, and returns its absolute path.
func (s *session) write(name string, content []byte) (string, error) {
	path, err := filepath.Abs(filepath.Join(s.folder, name))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return "", fmt.Errorf("write the clients' settings: %w", err)
	}
	return path, nil
}

// setCredentials gives Google's libraries their default credentials and project.
func (s *session) setCredentials() error {
	// Every library knows this type. Nextflow reads the project from the file.
	credentials, _ := json.Marshal(map[string]string{ // Strings always encode.
		"type": "authorized_user", "project_id": s.identity.Project,
		"client_id": "candor", "client_secret": "candor", "refresh_token": "candor",
	})
	path, err := s.write("credentials.json", credentials)
	if err != nil {
		return err
	}
	s.env.set(path, "GOOGLE_APPLICATION_CREDENTIALS")
	s.env.set(s.identity.Project, "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT")
	// These would lead the libraries to other hosts.
	s.env.unset("STORAGE_EMULATOR_HOST", "GOOGLE_CLOUD_UNIVERSE_DOMAIN", "GOOGLE_API_USE_MTLS", "GOOGLE_API_USE_CLIENT_CERTIFICATE")
	return nil
}

// setProxies puts a proxy of ours in front of each that the user's variables name.
func (s *session) setProxies() error {
	before := httpproxy.Config{
		HTTPSProxy: s.env.first("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"),
		HTTPProxy:  s.env.first("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"),
		NoProxy:    s.env.first("NO_PROXY") + "," + s.env.first("no_proxy"), // Clients differ in which they prefer.
	}
	general, err := s.openProxy(before.ProxyFunc())
	if err != nil {
		return err
	}
	s.general = general
	s.env.set(general.url(), "HTTPS_PROXY", "https_proxy")
	// Node's storage client and gsutil prefer these, even for HTTPS.
	for _, name := range []string{"HTTP_PROXY", "http_proxy"} {
		if s.env.first(name) != "" {
			s.env.set(general.url(), name)
		}
	}
	s.env.set(bypassList(before.NoProxy), "NO_PROXY", "no_proxy")

	if bypass := s.env.first("no_grpc_proxy"); bypass != "" {
		s.env.set(bypassList(bypass), "no_grpc_proxy")
	}
	if via := s.env.first("grpc_proxy"); via != "" {
		before := httpproxy.Config{HTTPSProxy: via, NoProxy: s.env.first("no_grpc_proxy", "no_proxy")}
		forGRPC, err := s.openProxy(before.ProxyFunc())
		if err != nil {
			return err
		}
		s.env.set(forGRPC.url(), "grpc_proxy")
	}
	return nil
}

// bypassList returns NO_PROXY for the command: the user's, with loopback, and without
// the entries that cover an intercepted host. The proxy's route still applies those.
func bypassList(before string) string {
	entries := strings.FieldsFunc(before, func(r rune) bool { return r == ',' || r == ' ' })
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		// Clients differ in how they match, so this takes the widest reading.
		suffix := strings.TrimLeft((&url.URL{Host: strings.ToLower(entry)}).Hostname(), "*.")
		return slices.ContainsFunc(interceptedHosts, func(host string) bool { return strings.HasSuffix(host, suffix) })
	})
	var distinct []string
	for _, entry := range append(entries, "localhost", "127.0.0.1") {
		if !slices.Contains(distinct, entry) {
			distinct = append(distinct, entry)
		}
	}
	return strings.Join(distinct, ",")
}
