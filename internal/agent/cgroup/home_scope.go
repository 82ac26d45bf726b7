package cgroup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/godbus/dbus/v5"
)

// scopeManager returns the systemd that may make a scope for the unit's tasks without
// freeing them from a slice's limits.
func (u *unit) scopeManager() (manager, error) {
	if u.manager != systemManager || os.Geteuid() == 0 {
		return u.manager, nil
	}
	if u.text("Slice") == fmt.Sprintf("user-%d.slice", os.Geteuid()) { // A login session shares this slice with its user's systemd.
		return userManager(), nil
	}
	return manager{}, errors.New("only root may ask systemd for a scope")
}

// moveToScope moves this process into a node's scope, or into the cgroup subgroup below it.
// It starts the scope if no other supervisor of the node has.
func (u *unit) moveToScope(name, subgroup string) error {
	owner, err := u.scopeManager()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	bus, err := owner.connect(ctx)
	if err != nil {
		return fmt.Errorf("systemd cannot be asked for a scope (%w)", err)
	}
	defer bus.Close()

	s := scope{bus: bus, name: name + ".scope", subgroup: subgroup, slice: sliceBelow("app.slice", name), limits: u.limits()}
	if owner == u.manager {
		s.slice = sliceBelow(u.text("Slice"), name)
		s.stopsAfter = []string{u.name}
	}
	// The scope's last process may have just ended. Then it can be neither joined nor started until it is gone.
	enter := func() (struct{}, error) { return struct{}{}, s.enter(ctx) }
	_, err = backoff.Retry(ctx, enter, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxTries(10))
	if err != nil {
		return fmt.Errorf("systemd gave no scope (%w)", err)
	}
	return nil
}

// sliceBelow names a child of a slice. A slice's name is its path, with dashes between the parts.
func sliceBelow(parent, name string) string {
	child := strings.ReplaceAll(name, "-", "_") + ".slice"
	if parent == "-.slice" { // the root
		return child
	}
	return strings.TrimSuffix(parent, ".slice") + "-" + child
}

// scope is the transient unit that holds a node's supervisors and tasks. It lies in a slice of its
// own, which the node's containers can share. systemd removes both once they are empty.
type scope struct {
	bus      *dbus.Conn
	name     string
	subgroup string
	slice    string
	limits   []property // of the slice
	// stopsAfter is the agent's unit. So at shutdown the agent ends its tasks, which
	// are then requeued, before systemd would kill them.
	stopsAfter []string
}

func (s scope) enter(ctx context.Context) error {
	slice := s.lookUp(ctx, s.name, "Slice")
	if slice == "" {
		if err := s.start(ctx); err != nil {
			return err
		}
	} else if err := s.setLimits(ctx, slice); err != nil {
		return err
	}
	if s.subgroup != "" {
		if err := s.makeSubgroup(ctx); err != nil {
			return err
		}
	}
	return callManager(ctx, s.bus, "AttachProcessesToUnit", s.name, "/"+s.subgroup, []uint32{callerPID}).Err
}

// lookUp returns a property of a unit, or "" if there is no such unit.
func (s scope) lookUp(ctx context.Context, name, property string) string {
	found, err := loadUnit(ctx, s.bus, "GetUnit", name)
	if err != nil {
		return ""
	}
	return found.text(property)
}

func (s scope) setLimits(ctx context.Context, slice string) error {
	const untilReboot = true
	return callManager(ctx, s.bus, "SetUnitProperties", slice, untilReboot, s.limits).Err
}

// start starts the scope with this process in it.
func (s scope) start(ctx context.Context) error {
	type otherUnit struct {
		Name       string
		Properties []property
	}
	var others []otherUnit
	if s.lookUp(ctx, s.slice, "Id") == "" {
		basics := []property{newProperty("Description", "Candor node"), newProperty("StopWhenUnneeded", true)}
		others = append(others, otherUnit{Name: s.slice, Properties: append(basics, s.limits...)})
	} else if err := s.setLimits(ctx, s.slice); err != nil { // Containers have kept the slice of a dead supervisor.
		return err
	}
	properties := []property{
		newProperty("Description", "Candor tasks"),
		newProperty("PIDs", []uint32{callerPID}),
		newProperty("Slice", s.slice),
		newProperty("Before", s.stopsAfter), // Units stop in the reverse of their order.
		// This also makes OOMPolicy=continue the default, so the kill of one task does not stop the scope.
		newProperty("Delegate", true),
		newProperty("TasksMax", uint64(math.MaxUint64)),
		newProperty("CollectMode", "inactive-or-failed"),
	}
	if err := callManager(ctx, s.bus, "StartTransientUnit", s.name, "fail", properties, others).Err; err != nil {
		return err
	}
	return s.awaitStart(ctx)
}

func (s scope) awaitStart(ctx context.Context) error {
	for {
		switch s.lookUp(ctx, s.name, "ActiveState") {
		case "active":
			return nil
		case "", "failed":
			return fmt.Errorf("%s did not start", s.name)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (s scope) makeSubgroup(ctx context.Context) error {
	cgroup := s.lookUp(ctx, s.name, "ControlGroup")
	if cgroup == "" {
		return fmt.Errorf("%s is not running", s.name)
	}
	return os.MkdirAll(filepath.Join(Discover().Unified.Mount, cgroup, s.subgroup), 0o755)
}

// The elements of the lists among inheritedLimits.
type (
	deviceAccess struct{ Path, Access string }
	deviceRate   struct {
		Path string
		Rate uint64
	}
	addressPrefix struct {
		Family  int32
		Address []byte
		Length  uint32
	}
)

// inheritedLimits are the properties that a node's slice takes from the caller's unit, each with the empty value of its type.
var inheritedLimits = map[string]any{
	"MemoryMin": uint64(0), "MemoryLow": uint64(0), "MemoryHigh": uint64(0), "MemoryMax": uint64(0), "MemorySwapMax": uint64(0),
	"CPUWeight": uint64(0), "CPUQuotaPerSecUSec": uint64(0), "CPUQuotaPeriodUSec": uint64(0),
	"AllowedCPUs": []byte{}, "AllowedMemoryNodes": []byte{},
	"TasksMax":           uint64(0),
	"IOWeight":           uint64(0),
	"IOReadBandwidthMax": []deviceRate{}, "IOWriteBandwidthMax": []deviceRate{}, "IOReadIOPSMax": []deviceRate{}, "IOWriteIOPSMax": []deviceRate{},
	"DevicePolicy": "", "DeviceAllow": []deviceAccess{},
	"IPAddressAllow": []addressPrefix{}, "IPAddressDeny": []addressPrefix{},
}

// limits returns the unit's values of inheritedLimits, but for those that this version of systemd lacks.
func (u *unit) limits() []property {
	var limits []property
	for name, empty := range inheritedLimits {
		variant, known := u.properties[name]
		value := reflect.New(reflect.TypeOf(empty))
		if !known || variant.Store(value.Interface()) != nil {
			continue
		}
		if value.Elem().Kind() == reflect.Slice { // systemd adds to a list, unless it is emptied first.
			limits = append(limits, newProperty(name, empty))
		}
		limits = append(limits, newProperty(name, value.Elem().Interface()))
	}
	return limits
}
