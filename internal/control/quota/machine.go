package quota

import (
	"regexp"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// Machine is the shape of a VM, which is stored with it and so belongs to the model.
type Machine = model.VMShape

// LocalSSDGB is the size of every local SSD.
const LocalSSDGB = 375

// Global is the region of the quotas that span all regions.
const Global = "global"

// The prefixes of the metrics whose limits come from the Cloud Quotas API.
const (
	GPUFamily = "GPU_FAMILY:"
	VMFamily  = "VM_FAMILY:"
)

// L4Family limits L4 GPUs besides their own metric, in the projects that have it.
const L4Family = GPUFamily + "NVIDIA_L4"

// Key names one quota of a cloud project.
type Key struct{ Region, Metric string }

// IsFamily reports whether the cloud gives the quota's limit without its usage.
func (k Key) IsFamily() bool {
	return strings.HasPrefix(k.Metric, GPUFamily) || strings.HasPrefix(k.Metric, VMFamily)
}

// RegionOf is the region that a zone lies in.
func RegionOf(zone string) string { return zone[:max(0, strings.LastIndexByte(zone, '-'))] }

// charge is what one machine takes of one quota.
type charge struct {
	Key
	amount     int64
	reservable bool // a reservation is charged for it in advance
}

var (
	// Series that are not listed have a VMFamily quota.
	seriesWithOwnMetric = []string{"n2", "n2d", "c2", "c2d", "c3", "t2a", "t2d", "m1", "m2", "m3"}
	seriesOnCPUS        = []string{"e2", "n1", "custom", "f1", "g1"}
	seriesOnGPUsAlone   = []string{"a2", "a3", "a4", "a4x", "g2", "g4"}

	gpuModels = map[string]string{
		"nvidia-tesla-t4": "T4", "nvidia-tesla-p4": "P4", "nvidia-tesla-p100": "P100", "nvidia-tesla-v100": "V100",
		"nvidia-tesla-t4-vws": "T4_VWS", "nvidia-tesla-p4-vws": "P4_VWS", "nvidia-tesla-p100-vws": "P100_VWS",
		"nvidia-tesla-a100": "A100", "nvidia-a100-80gb": "A100_80GB", "nvidia-l4": "L4", "nvidia-l4-vws": "L4_VWS",
	}
	gpuFamilies = map[string]string{
		"nvidia-h100-80gb": "H100", "nvidia-h100-mega-80gb": "H100_MEGA", "nvidia-h200-141gb": "H200", "nvidia-b200": "B200",
	}
)

// charges lists what a machine takes in a region, the scarcest kind first.
func (l *Ledger) charges(m Machine, region string) []charge {
	var all []charge
	add := func(region, metric string, amount int64, reservable bool) {
		if amount > 0 {
			all = append(all, charge{Key{region, metric}, amount, reservable})
		}
	}
	// A preemptible machine is charged to the standard quota until the project is granted a preemptible one.
	addUnlessGranted := func(preemptible string, amount int64, standard ...string) {
		if account := l.accounts[Key{region, preemptible}]; m.Preemptible && account != nil && account.Limit > 0 {
			standard = []string{preemptible}
		}
		for _, metric := range standard {
			add(region, metric, amount, true)
		}
	}

	if name, isFamily := gpuFamilies[m.GPU]; isFamily {
		addUnlessGranted("PREEMPTIBLE_NVIDIA_"+name+"_GPUS", m.GPUs, GPUFamily+"NVIDIA_"+name)
	} else if name, known := gpuModels[m.GPU]; known {
		standard := []string{"NVIDIA_" + name + "_GPUS"}
		if family := GPUFamily + "NVIDIA_" + name; l.accounts[Key{region, family}] != nil { // L4 GPUs may have both kinds of quota.
			standard = append(standard, family)
		}
		addUnlessGranted("PREEMPTIBLE_NVIDIA_"+name+"_GPUS", m.GPUs, standard...)
	}
	add(Global, "GPUS_ALL_REGIONS", m.GPUs, true)
	if metric := cpuMetric(m.Type); metric != "" {
		addUnlessGranted("PREEMPTIBLE_CPUS", m.VCPUs, metric)
		add(Global, "CPUS_ALL_REGIONS", m.VCPUs, true)
	}
	addUnlessGranted("PREEMPTIBLE_LOCAL_SSD_GB", m.LocalSSDs*LocalSSDGB, "LOCAL_SSD_TOTAL_GB")
	add(region, "INSTANCES", 1, false)
	add(region, "IN_USE_ADDRESSES", m.Addresses, false)
	add(region, "SSD_TOTAL_GB", m.SSDGB, false)
	add(region, "DISKS_TOTAL_GB", m.StandardGB, false)
	return all
}

func cpuMetric(machineType string) string {
	switch series, _, _ := strings.Cut(machineType, "-"); {
	case slices.Contains(seriesOnGPUsAlone, series):
		return ""
	case slices.Contains(seriesOnCPUS, series):
		return "CPUS"
	case slices.Contains(seriesWithOwnMetric, series):
		return strings.ToUpper(series) + "_CPUS"
	default:
		return VMFamily + strings.ToUpper(series)
	}
}

// Families lists the quotas from the Cloud Quotas API that a machine may be charged to.
func Families(m Machine) []string {
	var metrics []string
	if name, isFamily := gpuFamilies[m.GPU]; isFamily {
		metrics = append(metrics, GPUFamily+"NVIDIA_"+name)
	} else if m.GPU == "nvidia-l4" {
		metrics = append(metrics, L4Family)
	}
	if metric := cpuMetric(m.Type); strings.HasPrefix(metric, VMFamily) {
		metrics = append(metrics, metric)
	}
	return metrics
}

var chargedMetrics = regexp.MustCompile(`^((PREEMPTIBLE_)?(CPUS|NVIDIA_\w+_GPUS)|[CG]PUS_ALL_REGIONS|INSTANCES|IN_USE_ADDRESSES|` +
	`(LOCAL_SSD|SSD|DISKS)_TOTAL_GB|PREEMPTIBLE_LOCAL_SSD_GB|(` + strings.ToUpper(strings.Join(seriesWithOwnMetric, "|")) + `)_CPUS)$`)

// IsCharged reports whether any machine is charged to one of Compute Engine's own metrics.
func IsCharged(metric string) bool { return chargedMetrics.MatchString(metric) }
