package machinetype

import (
	"strconv"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

var (
	// The name of a custom type holds its size. A shared-core one has a word in the place of its vCPUs.
	anyCustomName = lazyregexp.New(`^(?:[a-z0-9]+-)?custom-(?:([1-9]\d{0,3})|micro|small|medium)-([1-9]\d{0,7})(?:-ext)?$`)
	anyClassName  = lazyregexp.New(`^[a-z0-9]+-([a-z]+)-([1-9]\d{0,3})(?:-[a-z]+)*$`)

	usualGiBPerVCPU = map[string]int64{"highcpu": 2, "standard": 4, "highmem": 8, "megamem": 14, "hypermem": 16, "ultramem": 24}
)

const sharedCoreVCPUs = 2

// Estimate is Lookup for those who need only a size. It reads that of an unknown type
// from its name, and gives it the memory that is usual for its class.
func Estimate(name string) (Type, bool) {
	if t, known := Lookup(name); known {
		return t, true
	}
	t := Type{Name: name, VCPUs: sharedCoreVCPUs}
	if m := anyCustomName.FindStringSubmatch(name); m != nil {
		if m[1] != "" {
			t.VCPUs, _ = strconv.ParseInt(m[1], 10, 64) // The patterns admit only small numbers.
		}
		t.MemoryMiB, _ = strconv.ParseInt(m[2], 10, 64)
		return t, true
	}
	m := anyClassName.FindStringSubmatch(name)
	if m == nil || usualGiBPerVCPU[m[1]] == 0 {
		return Type{}, false
	}
	t.VCPUs, _ = strconv.ParseInt(m[2], 10, 64)
	t.MemoryMiB = t.VCPUs * usualGiBPerVCPU[m[1]] << 10
	return t, true
}
