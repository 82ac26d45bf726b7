package runflags

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/docker/go-connections/nat"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
)

// maxPorts bounds ranges of ports, because the container engine takes each port separately.
const maxPorts = 4096

var errTooManyPorts = fmt.Errorf("the limit is %d ports; use --network host for more", maxPorts)

func (o *Options) setNetwork(s string) error {
	if !namePattern.MatchString(strings.TrimPrefix(s, "container:")) {
		return fmt.Errorf("%q is not host, none, bridge, container:NAME or a network's name", s)
	}
	if o.Host.NetworkMode != "" && string(o.Host.NetworkMode) != s {
		return errors.New("only one network is supported")
	}
	o.Host.NetworkMode = container.NetworkMode(s)
	return nil
}

func (o *Options) publish(s string) error {
	if o.ports > maxPorts {
		return errTooManyPorts
	}
	mappings, err := nat.ParsePortSpec(s)
	if err != nil {
		return fmt.Errorf("%q is not [[ADDRESS:]HOST_PORT:]PORT[/PROTOCOL]: %w", s, err)
	}
	for _, m := range mappings {
		if err := o.expose(string(m.Port)); err != nil {
			return err
		}
		port := network.MustParsePort(string(m.Port))   // expose has accepted it.
		address, _ := netip.ParseAddr(m.Binding.HostIP) // Absent means all of the node's.
		binding := network.PortBinding{HostIP: address, HostPort: m.Binding.HostPort}
		put(&o.Host.PortBindings, port, append(o.Host.PortBindings[port], binding))
	}
	return nil
}

func (o *Options) expose(s string) error {
	ports, err := network.ParsePortRange(s)
	if err != nil {
		return fmt.Errorf("%q is not a port or a range of ports: %w", s, err)
	}
	for port := range ports.All() {
		o.ports++
		if o.ports > maxPorts {
			return errTooManyPorts
		}
		put(&o.Config.ExposedPorts, port, struct{}{})
	}
	return nil
}

func extraHost(s string) (string, error) {
	if at := strings.IndexAny(s, ":="); at > 0 {
		address := strings.Trim(s[at+1:], "[]")
		if _, err := netip.ParseAddr(address); err == nil || address == "host-gateway" {
			return s[:at] + ":" + address, nil
		}
	}
	return "", fmt.Errorf("%q is not NAME:ADDRESS", s)
}
