// Package googleclient sets up the clients of Google's APIs. It is internal to Candor.
package googleclient

import (
	"net"
	"net/url"

	"google.golang.org/api/option"
)

// Options returns the options that point a client at an endpoint, or at Google if that is empty.
// The client uses application default credentials, except for an endpoint on loopback.
func Options(endpoint string) []option.ClientOption {
	if endpoint == "" {
		return nil
	}
	options := []option.ClientOption{option.WithEndpoint(endpoint)}
	if isLoopback(endpoint) {
		options = append(options, option.WithoutAuthentication())
	}
	return options
}

func isLoopback(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}
