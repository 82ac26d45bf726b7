package jobspec

import (
	"cmp"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/gpus"
	"github.com/candor-batch/candor/internal/spec/machinetype"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	maxSelections        = 50
	maxSelectionMachines = 200

	selectionsPath = allocationPath + ".instanceFlexibilityPolicy.instanceSelections"
)

var (
	machineTypeForm   = syntax.Form{Matches: machinetype.WellFormed, Words: "a machine type such as e2-standard-4"}
	acceleratorForm   = syntax.Form{Matches: model.IsID, Words: "an accelerator type such as nvidia-l4"}
	deviceNameForm    = syntax.Pattern(`\w[\w.-]*`, "a name of letters, digits, ., _ and -")
	diskTypeForm      = syntax.Form{Matches: model.IsID, Words: "a disk type such as pd-balanced or local-ssd"}
	diskInterfaceForm = syntax.Pattern(`(?i)nvme|scsi`, "NVMe or SCSI")
	reservationForm   = syntax.Pattern(model.NoReservation+`|(projects/[\w.:-]+/(zones/[a-z0-9-]+/)?reservations/)?`+simpleName,
		"a reservation's name, projects/PROJECT/reservations/NAME or "+model.NoReservation)
)

func (c *checker) instance(at string, instance *batchpb.AllocationPolicy_InstancePolicyOrTemplate) {
	c.Optional(at+".instanceTemplate", instance.GetInstanceTemplate(), resourceForm)
	policy := instance.GetPolicy()
	if policy == nil {
		return
	}
	at += ".policy"
	c.Optional(at+".machineType", policy.GetMachineType(), machineTypeForm)
	c.accelerators(at, policy, machinetype.Lookup)
	c.Optional(at+".reservation", policy.GetReservation(), reservationForm)
	if name := policy.GetReservation(); name != model.NoReservation && IsNoReservation(name) {
		c.Failf(at+".reservation", "must be spelt %s, not %s", model.NoReservation, syntax.Quote(name))
	}
	c.machineDisks(at, policy.GetBootDisk(), policy.GetDisks())
}

// typeFinder returns a machine type by its name.
type typeFinder func(name string) (machinetype.Type, bool)

// accelerators drops a last entry that is empty, and gives a lone one what it leaves out of the machine
// type's built-in GPUs. Nextflow sends only a count if a process names no type.
func (c *checker) accelerators(at string, policy *batchpb.AllocationPolicy_InstancePolicy, find typeFinder) {
	if last := len(policy.GetAccelerators()) - 1; last >= 0 && proto.Size(policy.GetAccelerators()[last]) == 0 {
		policy.Accelerators = policy.GetAccelerators()[:last]
	}
	machine, isKnown := find(policy.GetMachineType())
	if len(policy.GetAccelerators()) == 1 {
		only := policy.GetAccelerators()[0]
		only.Type = cmp.Or(only.GetType(), machine.GPU)
		only.Count = cmp.Or(only.GetCount(), machine.GPUs)
		if !isKnown && machinetype.MayHaveGPUs(policy.GetMachineType()) && !namesGPUs(policy) {
			return // SettleMachineTypes completes it, or refuses the type.
		}
	}
	for i, a := range policy.GetAccelerators() {
		c.Required(syntax.Index(at+".accelerators", i)+".type", a.GetType(), acceleratorForm)
		c.Between(syntax.Index(at+".accelerators", i)+".count", a.GetCount(), 1, gpus.MaxDevices)
	}
	c.builtInGPUs(at+".machineType", machine, policy.GetAccelerators())
}

// namesGPUs reports whether a policy gives both the type and the count of its GPUs.
func namesGPUs(policy *batchpb.AllocationPolicy_InstancePolicy) bool {
	a := first(policy.GetAccelerators())
	return a.GetType() != "" && a.GetCount() != 0
}

// builtInGPUs refuses accelerators that differ from those that come with a machine type.
func (c *checker) builtInGPUs(at string, t machinetype.Type, accelerators []*batchpb.AllocationPolicy_Accelerator) {
	if t.GPUs == 0 || len(accelerators) == 0 {
		return
	}
	// An accelerator's type may have a suffix, as nvidia-l4-vws does.
	matchesBuiltIn := strings.HasPrefix(accelerators[0].GetType(), t.GPU) && accelerators[0].GetCount() == t.GPUs
	if len(accelerators) > 1 || !matchesBuiltIn {
		c.Failf(at, "%s has %d of %s built in, but accelerators asks for something else; make them agree, or leave one out", t.Name, t.GPUs, t.GPU)
	}
}

func (c *checker) machineDisks(at string, boot *batchpb.AllocationPolicy_Disk, attached []*batchpb.AllocationPolicy_AttachedDisk) {
	c.disk(at+".bootDisk", boot)
	if boot.GetSnapshot() != "" {
		c.Failf(at+".bootDisk.snapshot", "a boot disk cannot come from a snapshot; use image")
	}
	named := map[string]bool{}
	for i, d := range attached {
		diskAt := syntax.Index(at+".disks", i)
		name := d.GetDeviceName()
		if d.GetNewDisk() == nil && d.GetExistingDisk() == "" {
			c.Failf(diskAt, "needs newDisk or existingDisk")
		}
		c.disk(diskAt+".newDisk", d.GetNewDisk())
		c.Optional(diskAt+".existingDisk", d.GetExistingDisk(), resourceForm)
		c.Optional(diskAt+".deviceName", name, deviceNameForm)
		if name != "" && named[name] {
			c.Failf(diskAt+".deviceName", "%s is also the name of an earlier disk; each must differ", syntax.Quote(name))
		}
		named[name] = true
	}
}

func (c *checker) disk(at string, d *batchpb.AllocationPolicy_Disk) {
	if d == nil {
		return
	}
	c.Optional(at+".image", d.GetImage(), resourceForm)
	c.Optional(at+".snapshot", d.GetSnapshot(), resourceForm)
	c.Optional(at+".type", d.GetType(), diskTypeForm)
	c.Optional(at+".diskInterface", d.GetDiskInterface(), diskInterfaceForm)
	c.Between(at+".sizeGb", d.GetSizeGb(), 0, maxAmount)
}

func (c *checker) flexibility(p *batchpb.AllocationPolicy_InstanceFlexibilityPolicy, policy *batchpb.AllocationPolicy_InstancePolicy) {
	selections := p.GetInstanceSelections()
	machines := 0
	for _, name := range sortedKeys(selections) {
		at := selectionsPath + syntax.PathKey(name)
		s := selections[name]
		if len(s.GetMachineTypes()) == 0 {
			c.Failf(at+".machineTypes", "is required: at least one machine type")
		}
		for i, typeName := range s.GetMachineTypes() {
			typeAt := syntax.Index(at+".machineTypes", i)
			c.Required(typeAt, typeName, machineTypeForm)
			machine, _ := machinetype.Lookup(typeName)
			c.builtInGPUs(typeAt, machine, policy.GetAccelerators())
		}
		machines += len(s.GetMachineTypes())
		c.machineDisks(at, s.GetBootDisk(), s.GetDisks())
	}
	if len(selections) > maxSelections || machines > maxSelectionMachines {
		c.Failf(selectionsPath, "has %d selections of %d machine types; the limits are %d and %d", len(selections), machines, maxSelections, maxSelectionMachines)
	}
}
