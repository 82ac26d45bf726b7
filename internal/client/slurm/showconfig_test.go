package slurm

import (
	"net/url"
	"testing"
)

func (s *site) Server() *url.URL {
	server, _ := url.Parse(s.url) // It is that of a test's server.
	return server
}

func TestTheServersPortDefaultsToThatOfItsScheme(t *testing.T) {
	for address, want := range map[string]string{"https://head": "443", "http://head": "80", "https://head:8443": "8443"} {
		if got := portOf((&site{url: address}).Server()); got != want {
			t.Errorf("%s has the port %s, want %s", address, got, want)
		}
	}
}
