package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/godbus/dbus/v5"
)

// unit is a unit of systemd, such as the service or scope that this process was started in.
type unit struct {
	manager    manager
	name       string
	cgroup     string // such as /system.slice/candor.service
	properties map[string]dbus.Variant
}

// findUnit returns this process's unit. It returns nil if there is no systemd, or if somebody
// else has made the process's cgroup. Such a cgroup must not be left, since it is there to bound the process.
func findUnit(own Layout) (*unit, error) {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return nil, nil
	}
	owner := systemManager
	if strings.Contains(own.Unified.path(), fmt.Sprintf("/user@%d.service/", os.Geteuid())) {
		owner = userManager()
	}
	found, err := owner.callersUnit()
	if err != nil {
		return nil, fmt.Errorf("ask systemd for the agent's unit: %w", err)
	}
	if found == nil || !found.holdsDirectly(own) {
		return nil, nil
	}
	return found, nil
}

// callersUnit returns nil if the caller is in neither a service nor a scope.
func (m manager) callersUnit() (*unit, error) {
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	bus, err := m.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer bus.Close()

	found, err := loadUnit(ctx, bus, "GetUnitByPID", callerPID)
	var refusal dbus.Error
	if errors.As(err, &refusal) && refusal.Name == systemdName+".NoUnitForPID" {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	found.manager = m
	if !found.isScope() && !strings.HasSuffix(found.name, ".service") {
		return nil, nil
	}
	return found, nil
}

// text returns a property that is a string, or "" if this version of systemd lacks it.
func (u *unit) text(property string) string {
	value, _ := u.properties[property].Value().(string)
	return value
}

func (u *unit) isScope() bool { return strings.HasSuffix(u.name, ".scope") }

// holdsDirectly reports whether systemd has chosen all of these cgroups, so that the
// unit's properties and its slice are all that bounds them.
func (u *unit) holdsDirectly(own Layout) bool {
	if own.isPureV2() {
		return u.holdsDirectlyOnV2(own.Unified)
	}
	// On v1, a unit that does not use a controller is in one of its ancestors' cgroups there.
	for _, location := range []Location{own.Memory, own.CPU} {
		below, err := filepath.Rel(location.path(), u.cgroup)
		if err != nil || !filepath.IsLocal(below) {
			return false
		}
	}
	return true
}

func (u *unit) holdsDirectlyOnV2(own Location) bool {
	below, err := filepath.Rel(u.cgroup, own.path())
	if err != nil || !filepath.IsLocal(below) {
		return false
	}
	if below == "." || below == leaf || below == u.text("DelegateSubgroup") {
		return true
	}
	// After sudo in a desktop's terminal, root is in a scope of that user's systemd.
	if strings.HasPrefix(u.name, "user@") && strings.HasSuffix(below, ".scope") {
		depth := strings.Count(below, "/") + 1
		return !slices.ContainsFunc(own.Lineage()[:depth], limitsMemoryOrCPU)
	}
	return false
}

func limitsMemoryOrCPU(dir string) bool {
	for _, name := range []string{"memory.max", "memory.high", "cpu.max", "cpuset.cpus"} {
		value := readControl(dir, name)
		if value != "" && !strings.HasPrefix(value, "max") {
			return true
		}
	}
	return false
}

// checkCanBeHome says why the unit's own cgroup must not give controllers to cgroups below it.
func (u *unit) checkCanBeHome() error {
	delegated, _ := u.properties["Delegate"].Value().(bool)
	if !delegated {
		return fmt.Errorf("%s lacks Delegate=yes", u.name)
	}
	// systemd cannot start a process in a home. The home stays for as long as tasks outlive the service.
	tasksOutliveIt := u.text("KillMode") == "process" || u.text("KillMode") == "none"
	startsInHome := !u.isScope() && u.text("DelegateSubgroup") == ""
	if tasksOutliveIt && startsInHome {
		return fmt.Errorf("%s has neither DelegateSubgroup=main (systemd 254) nor KillMode=mixed", u.name)
	}
	return nil
}
