package cgroup

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
)

// These tests cover the decisions. test/guest has the moves themselves, under a real systemd.

func testUnit(cgroup string, properties map[string]any) *unit {
	u := &unit{name: filepath.Base(cgroup), cgroup: cgroup, properties: map[string]dbus.Variant{}}
	for name, value := range properties {
		u.properties[name] = dbus.MakeVariant(value)
	}
	return u
}

func TestOnlyACgroupThatSystemdChoseIsLeft(t *testing.T) {
	const service = "/system.slice/candor.service"
	const desktop = "/user.slice/user-1000.slice/user@1000.service"
	mount := t.TempDir()
	at := func(path string) Location { return Location{Mount: mount, Dir: filepath.Join(mount, path)} }
	for path, limit := range map[string]string{"/app.slice/free.scope": "max\n", "/small.slice": "1048576\n"} {
		dir := at(desktop + path).Dir
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "memory.max"), []byte(limit), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	withSubgroup := testUnit(service, map[string]any{"DelegateSubgroup": "main"})
	for name, c := range map[string]struct {
		unit *unit
		own  Layout
		want bool
	}{
		"the unit's own":               {testUnit(service, nil), Layout{Unified: at(service)}, true},
		"the unit's subgroup":          {withSubgroup, Layout{Unified: at(service + "/main")}, true},
		"an earlier supervisor's leaf": {testUnit(service, nil), Layout{Unified: at(service + "/" + leaf)}, true},
		"a task of another scheduler":  {withSubgroup, Layout{Unified: at(service + "/job-7")}, false},
		"a container's root":           {testUnit(service, nil), Layout{Unified: at("/")}, false},
		"sudo in a terminal":           {testUnit(desktop, nil), Layout{Unified: at(desktop + "/app.slice/free.scope")}, true},
		"sudo within a user's limit":   {testUnit(desktop, nil), Layout{Unified: at(desktop + "/small.slice/a.scope")}, false},
		"v1":                           {testUnit(service, nil), Layout{Memory: at(service), CPU: at("/")}, true},
		"v1, in a cgroup made by hand": {testUnit(service, nil), Layout{Memory: at(service), CPU: at("/slow")}, false},
	} {
		if got := c.unit.holdsDirectly(c.own); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAUnitIsAHomeOnlyIfItCanStillBeRestarted(t *testing.T) {
	for _, c := range []struct {
		unit       string
		properties map[string]any
		complaint  string
	}{
		{"a.service", map[string]any{"Delegate": false, "KillMode": "mixed"}, "lacks Delegate=yes"},
		{"a.service", map[string]any{"Delegate": true, "KillMode": "process"}, "DelegateSubgroup"},
		{"a.service", map[string]any{"Delegate": true, "KillMode": "process", "DelegateSubgroup": "main"}, ""},
		{"a.service", map[string]any{"Delegate": true, "KillMode": "mixed"}, ""},
		{"a.scope", map[string]any{"Delegate": true, "KillMode": "process"}, ""},
	} {
		err := testUnit("/system.slice/"+c.unit, c.properties).checkCanBeHome()
		if err == nil && c.complaint != "" {
			t.Errorf("%s with %v can be a home", c.unit, c.properties)
		}
		if err != nil && (c.complaint == "" || !strings.Contains(err.Error(), c.complaint)) {
			t.Errorf("%s with %v: got %q, want %q", c.unit, c.properties, err, c.complaint)
		}
	}
}

func TestANodesSliceLiesBelowItsUnitsSlice(t *testing.T) {
	for parent, want := range map[string]string{
		"-.slice":      "candor_1f.slice",
		"system.slice": "system-candor_1f.slice",
		"user-0.slice": "user-0-candor_1f.slice",
	} {
		if got := sliceBelow(parent, "candor-1f"); got != want {
			t.Errorf("below %s: got %s, want %s", parent, got, want)
		}
	}
}

func TestAnInheritedListReplacesTheEarlierOne(t *testing.T) {
	// D-Bus delivers each element of a list as a list of its fields.
	u := testUnit("/a.service", map[string]any{"DeviceAllow": [][]any{{"/dev/null", "rw"}}, "Restart": "always"})
	want := []property{
		newProperty("DeviceAllow", []deviceAccess{}),
		newProperty("DeviceAllow", []deviceAccess{{Path: "/dev/null", Access: "rw"}}),
	}
	if got := u.limits(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
