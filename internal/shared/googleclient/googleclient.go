// Package googleclient sets up the clients of Google's APIs. It is internal to Candor.
package googleclient

import (
	"net"
	"net/url"

	"google.golang.org/api/option"
)

// Options point a client at an endpoint, or with none at Google. The client uses
// application default credentials, but looks for none if it is to stay on loopback.
func Options(endpoint string) []option.ClientOption {
	if endpoint == "" {
		return nil
	}
	options := []option.ClientOption{option.WithEndpoint(endpoint)}
	if u, err := url.Parse(endpoint); err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		options = append(options, option.WithoutAuthentication())
	}
	return options
}
