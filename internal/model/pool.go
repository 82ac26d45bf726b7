package model

// MachineKind is the sort of machine that a pool makes for its jobs.
type MachineKind string

// The kinds of machine.
const (
	MachineVM  MachineKind = "vm"
	MachinePod MachineKind = "pod"
)

// MachineKind says what the pool makes.
func (p Pool) MachineKind() MachineKind {
	if p.Kubernetes != nil {
		return MachinePod
	}
	return MachineVM
}

// CloudAccount identifies an account of a cloud. Pools with the same account share its
// quotas and the names of its VMs.
type CloudAccount struct{ Project, Endpoint string }

// CloudAccount is the account in which a pool of VMs makes them.
func (p Pool) CloudAccount() CloudAccount {
	return CloudAccount{Project: p.GCE.Project, Endpoint: p.GCE.Endpoint}
}
