package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	systemdName    = "org.freedesktop.systemd1"
	systemdTimeout = 25 * time.Second // the same as systemctl's
	// callerPID stands for the process that calls systemd, in whichever PID namespace that is.
	callerPID = uint32(0)
)

// manager is an instance of systemd: the machine's or a user's.
type manager struct {
	bus    string // the socket of its D-Bus
	direct string // its own socket, for a machine without D-Bus
}

var systemManager = manager{bus: "/run/dbus/system_bus_socket", direct: "/run/systemd/private"}

func userManager() manager {
	dir := fmt.Sprintf("/run/user/%d", os.Geteuid())
	return manager{bus: dir + "/bus", direct: dir + "/systemd/private"}
}

// connect returns a connection that closes when ctx ends.
func (m manager) connect(ctx context.Context) (*dbus.Conn, error) {
	auth := dbus.AuthExternal(strconv.Itoa(os.Geteuid()))
	bus, busErr := dbus.Connect("unix:path="+m.bus, dbus.WithContext(ctx), dbus.WithAuth(auth))
	if busErr == nil {
		return bus, nil
	}
	direct, err := dbus.Dial("unix:path="+m.direct, dbus.WithContext(ctx))
	if err != nil {
		return nil, busErr
	}
	if err := direct.Auth([]dbus.Auth{auth}); err != nil {
		return nil, errors.Join(err, direct.Close())
	}
	return direct, nil
}

func callManager(ctx context.Context, bus *dbus.Conn, method string, args ...any) *dbus.Call {
	return bus.Object(systemdName, "/org/freedesktop/systemd1").CallWithContext(ctx, systemdName+".Manager."+method, 0, args...)
}

// property is a setting of a unit, as systemd takes it.
type property struct {
	Name  string
	Value dbus.Variant
}

func newProperty(name string, value any) property {
	return property{Name: name, Value: dbus.MakeVariant(value)}
}

// loadUnit reads all properties of the unit that a method such as GetUnit finds.
func loadUnit(ctx context.Context, bus *dbus.Conn, method string, key any) (*unit, error) {
	var path dbus.ObjectPath
	if err := callManager(ctx, bus, method, key).Store(&path); err != nil {
		return nil, err
	}
	found := &unit{}
	const allInterfaces = ""
	call := bus.Object(systemdName, path).CallWithContext(ctx, "org.freedesktop.DBus.Properties.GetAll", 0, allInterfaces)
	if err := call.Store(&found.properties); err != nil {
		return nil, err
	}
	found.name = found.text("Id")
	found.cgroup = found.text("ControlGroup")
	return found, nil
}
