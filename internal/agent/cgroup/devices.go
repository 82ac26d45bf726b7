package cgroup

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// Device is a device file, as the kernel knows it under any name.
type Device struct {
	IsBlock      bool
	Major, Minor uint32
}

// String returns the device as the files of v1 name it.
func (d Device) String() string {
	kind := 'c'
	if d.IsBlock {
		kind = 'b'
	}
	return fmt.Sprintf("%c %d:%d", kind, d.Major, d.Minor)
}

// deviceFilter keeps groups from opening devices. It uses the v1 controller where that is mounted, and
// otherwise a BPF program on v2. Only a group that is denied some device is given either.
type deviceFilter struct {
	legacy Location // the pool in the v1 hierarchy; zero if that is not used

	probe sync.Once
	lack  error
}

// openLegacyDevices joins the pool in the v1 hierarchy of devices, if there is one.
func (t *Tree) openLegacyDevices(name string) {
	t.devices.legacy, _ = t.openLegacy(t.home.Devices, name) // CanDenyDevices reports what follows from a failure.
}

// CanDenyDevices returns nil if Limits.DeniedDevices may be set, and otherwise says why not.
func (t *Tree) CanDenyDevices() error {
	f := &t.devices
	f.probe.Do(func() {
		t.creating.Lock()
		defer t.creating.Unlock()
		noDevice := []Device{{}}
		switch {
		case f.legacy.Dir != "":
			f.lack = denyOnV1(filepath.Join(f.legacy.Dir, t.owner), noDevice)
		case t.pool.Unified.Dir != "":
			f.lack = denyOnV2(filepath.Join(t.pool.Unified.Dir, t.owner), noDevice)
		default:
			f.lack = errors.New("there is no devices cgroup that the agent may write to")
		}
	})
	return f.lack
}

func (f *deviceFilter) deny(g *Group, denied []Device) error {
	if len(denied) == 0 {
		return nil
	}
	if f.legacy.Dir != "" {
		return denyOnV1(filepath.Join(f.legacy.Dir, g.name), denied)
	}
	return denyOnV2(g.unified, denied)
}

func denyOnV1(dir string, denied []Device) error {
	rules := newControlFile(dir, "devices.deny", unix.O_WRONLY)
	rules.keepOpen()
	defer rules.close()
	for _, device := range denied {
		if err := rules.write(device.String() + " rw"); err != nil {
			return err
		}
	}
	return nil
}

// denyOnV2 attaches a program to a cgroup. It stays until the cgroup is removed, whatever becomes of this process.
func denyOnV2(dir string, denied []Device) error {
	program, err := loadProgram(deviceProgram(denied))
	if err != nil {
		return fmt.Errorf("load a BPF program for devices: %w", err)
	}
	defer program.Close()
	return newControlFile(dir, "", unix.O_DIRECTORY).use(func(fd int) error {
		// With this flag, the programs of the ancestors and of any cgroup below apply as well.
		options := link.RawAttachProgramOptions{Target: fd, Program: program, Attach: ebpf.AttachCGroupDevice, Flags: unix.BPF_F_ALLOW_MULTI}
		return link.RawAttachProgram(options)
	})
}

// loadProgram may change a limit of this process for a moment, so calls must not overlap.
func loadProgram(instructions asm.Instructions) (*ebpf.Program, error) {
	spec := &ebpf.ProgramSpec{Name: "candor_devices", Type: ebpf.CGroupDevice, Instructions: instructions}
	program, err := ebpf.NewProgram(spec)
	if !errors.Is(err, unix.EPERM) {
		return program, err
	}
	// Before Linux 5.11, all of a user's programs count against this limit, which is often tiny.
	var previous unix.Rlimit
	unlimited := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if unix.Prlimit(0, unix.RLIMIT_MEMLOCK, &unlimited, &previous) != nil {
		return nil, unix.EPERM
	}
	defer unix.Setrlimit(unix.RLIMIT_MEMLOCK, &previous) //nolint:errcheck // Lowering a limit cannot fail.
	return ebpf.NewProgram(spec)
}

// deviceProgram returns a program that refuses to open these devices, and allows all else.
func deviceProgram(denied []Device) asm.Instructions {
	// The kernel passes struct bpf_cgroup_dev_ctx: three words with the access and kind, the major and the minor.
	const kind, major, minor, access = asm.R2, asm.R3, asm.R4, asm.R5
	program := asm.Instructions{
		asm.LoadMem(kind, asm.R1, 0, asm.Word),
		asm.LoadMem(major, asm.R1, 4, asm.Word),
		asm.LoadMem(minor, asm.R1, 8, asm.Word),
		asm.Mov.Reg(access, kind),
		asm.RSh.Imm(access, 16),
		asm.And.Imm(kind, 0xffff),
		asm.JEq.Imm(access, unix.BPF_DEVCG_ACC_MKNOD, "allow"), // NVIDIA's libraries make missing files for all GPUs.
	}
	for _, device := range denied {
		deviceKind := int32(unix.BPF_DEVCG_DEV_CHAR)
		if device.IsBlock {
			deviceKind = unix.BPF_DEVCG_DEV_BLOCK
		}
		// R0 becomes 0 only if all three match. Having one branch for each device keeps the verifier's work small.
		program = append(program,
			asm.Mov.Reg(asm.R0, kind),
			asm.Xor.Imm(asm.R0, deviceKind),
			asm.Mov.Reg(access, major),
			asm.Xor.Imm(access, int32(device.Major)), //nolint:gosec // A major has 12 bits.
			asm.Or.Reg(asm.R0, access),
			asm.Mov.Reg(access, minor),
			asm.Xor.Imm(access, int32(device.Minor)), //nolint:gosec // A minor has 20 bits.
			asm.Or.Reg(asm.R0, access),
			asm.JEq.Imm(asm.R0, 0, "deny"),
		)
	}
	return append(program,
		asm.Mov.Imm(asm.R0, 1).WithSymbol("allow"),
		asm.Return(),
		asm.Mov.Imm(asm.R0, 0).WithSymbol("deny"),
		asm.Return(),
	)
}
