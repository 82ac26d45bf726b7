package jobspec

import (
	"cmp"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/machinetype"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	maxDevices           = 1024 // of one kind, for a task or a machine
	maxSelections        = 50
	maxSelectionMachines = 200
)

var (
	machineTypeForm   = syntax.Form{Matches: machinetype.WellFormed, Words: "a machine type such as e2-standard-4"}
	acceleratorForm   = syntax.Form{Matches: isID, Words: "an accelerator type such as nvidia-l4"}
	deviceNameForm    = syntax.Pattern(`\w[\w.-]*`, "a name of letters, digits, ., _ and -")
	diskTypeForm      = syntax.Form{Matches: isID, Words: "a disk type such as pd-balanced or local-ssd"}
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
	completeAccelerators(policy)
	for i, a := range policy.GetAccelerators() {
		c.Required(syntax.Index(at+".accelerators", i)+".type", a.GetType(), acceleratorForm)
		c.Between(syntax.Index(at+".accelerators", i)+".count", a.GetCount(), 1, maxDevices)
	}
	if policy.GetMachineType() != "" {
		c.machineType(at+".machineType", policy.GetMachineType(), policy.GetAccelerators())
	}
	c.Optional(at+".reservation", policy.GetReservation(), reservationForm)
	if name := policy.GetReservation(); name != model.NoReservation && IsNoReservation(name) {
		c.Failf(at+".reservation", "must be spelt %s, not %s", model.NoReservation, syntax.Quote(name))
	}
	c.machineDisks(at, policy.GetBootDisk(), policy.GetDisks())
}

// completeAccelerators drops a last entry that is empty, and gives a lone one what it leaves out of the machine
// type's built-in GPUs. Nextflow sends only a count if a process names no type.
func completeAccelerators(policy *batchpb.AllocationPolicy_InstancePolicy) {
	accelerators := policy.GetAccelerators()
	if last := len(accelerators) - 1; last >= 0 && proto.Size(accelerators[last]) == 0 {
		policy.Accelerators = accelerators[:last]
	}
	if len(policy.GetAccelerators()) != 1 {
		return
	}
	machine, _ := machinetype.Lookup(policy.GetMachineType())
	only := policy.GetAccelerators()[0]
	only.Type = cmp.Or(only.GetType(), machine.GPU)
	only.Count = cmp.Or(only.GetCount(), machine.GPUs)
}

// machineType lets an unknown type pass, as Google adds new ones, unless the
// job would then run without the GPUs that it counts on.
func (c *checker) machineType(at, name string, accelerators []*batchpb.AllocationPolicy_Accelerator) {
	t, known := machinetype.Lookup(name)
	if !known {
		c.Required(at, name, machineTypeForm)
		if machinetype.MayHaveGPUs(name) && len(accelerators) == 0 {
			c.Failf(at, "Candor does not know which GPUs %s has; check its spelling, or give their type and count in accelerators", syntax.Quote(name))
		}
	}
	if t.GPUs == 0 || len(accelerators) == 0 {
		return
	}
	// An accelerator's type may have a suffix, as nvidia-l4-vws does.
	matchesBuiltIn := strings.HasPrefix(accelerators[0].GetType(), t.GPU) && accelerators[0].GetCount() == t.GPUs
	if len(accelerators) > 1 || !matchesBuiltIn {
		c.Failf(at, "%s has %d of %s built in, but accelerators asks for something else; make them agree, or leave one out", name, t.GPUs, t.GPU)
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
	const list = allocationPath + ".instanceFlexibilityPolicy.instanceSelections"
	selections := p.GetInstanceSelections()
	machines := 0
	for _, name := range sortedKeys(selections) {
		at := list + syntax.PathKey(name)
		s := selections[name]
		if len(s.GetMachineTypes()) == 0 {
			c.Failf(at+".machineTypes", "is required: at least one machine type")
		}
		for i, machine := range s.GetMachineTypes() {
			c.machineType(syntax.Index(at+".machineTypes", i), machine, policy.GetAccelerators())
		}
		machines += len(s.GetMachineTypes())
		c.machineDisks(at, s.GetBootDisk(), s.GetDisks())
	}
	if len(selections) > maxSelections || machines > maxSelectionMachines {
		c.Failf(list, "has %d selections of %d machine types; the limits are %d and %d", len(selections), machines, maxSelections, maxSelectionMachines)
	}
}
