// Package machinetype knows the sizes of Compute Engine's common machine types, for jobs that have no
// cloud to ask. It is internal to Candor.
package machinetype

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// Type is a machine type.
type Type struct {
	Name      string
	Series    string // "n2"
	VCPUs     int64
	MemoryMiB int64
	SharedCPU bool   // its vCPUs are fractions of a core
	GPU       string // the accelerator type of its built-in GPUs, if any
	GPUs      int64
	LocalSSDs int64 // the built-in ones; only the cloud says how many
}

var (
	wellFormed = lazyregexp.New(`^[a-z][a-z0-9]*(-[a-z0-9]+)+$`)
	customName = lazyregexp.New(`^(?:([a-z0-9]+)-)?custom-([1-9]\d{0,2})-([1-9]\d{0,7})(-ext)?$`)
	gpuName    = lazyregexp.New(`^(a|g|ct|tpu)\d|gpu`)
)

// Lookup finds a predefined or custom type.
func Lookup(name string) (Type, bool) {
	if i := slices.IndexFunc(catalog(), func(t Type) bool { return t.Name == name }); i >= 0 {
		return catalog()[i], true
	}
	return custom(name)
}

// All yields the predefined types, in the order of Compare.
func All() iter.Seq[Type] { return slices.Values(catalog()) }

// Compare puts first the types with the fewest GPUs, then vCPUs, then memory.
func Compare(a, b Type) int {
	return cmp.Or(cmp.Compare(a.GPUs, b.GPUs), cmp.Compare(a.VCPUs, b.VCPUs), cmp.Compare(a.MemoryMiB, b.MemoryMiB), cmp.Compare(a.Name, b.Name))
}

// WellFormed reports whether a name could be a type, known here or not.
func WellFormed(name string) bool { return len(name) <= 63 && wellFormed.MatchString(name) }

// MayHaveGPUs reports whether a name is of a series with built-in accelerators.
func MayHaveGPUs(name string) bool { return gpuName.MatchString(name) }

// customG2 gives a custom G2 type the GPUs of the standard one with as many vCPUs. The cloud checks its memory.
func customG2(t Type) (Type, bool) {
	standard, exists := Lookup(fmt.Sprint("g2-standard-", t.VCPUs))
	if !exists {
		return Type{}, false
	}
	t.GPU, t.GPUs = standard.GPU, standard.GPUs
	return t, true
}

// custom reads [SERIES-]custom-VCPUS-MIB[-ext].
func custom(name string) (Type, bool) {
	m := customName.FindStringSubmatch(name)
	if m == nil {
		return Type{}, false
	}
	t := Type{Name: name, Series: cmp.Or(m[1], "n1")}
	t.VCPUs, _ = strconv.ParseInt(m[2], 10, 64) // the pattern admits only small numbers
	t.MemoryMiB, _ = strconv.ParseInt(m[3], 10, 64)
	if t.Series == "g2" {
		return customG2(t)
	}
	bounds, ok := customGiBPerVCPU[t.Series]
	if !ok || t.MemoryMiB%256 != 0 {
		return Type{}, false
	}
	perVCPU := float64(t.MemoryMiB) / 1024 / float64(t.VCPUs)
	extended := m[4] != "" // Extended memory lifts the upper bound.
	if perVCPU < bounds.least || (perVCPU > bounds.most && !extended) {
		return Type{}, false
	}
	return t, true
}
