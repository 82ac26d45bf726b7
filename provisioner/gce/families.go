package gce

import (
	"slices"
	"strings"

	"cloud.google.com/go/cloudquotas/apiv1/cloudquotaspb"

	"github.com/candor-batch/candor/internal/control/quota"
)

// families are the quotas whose limits only the Cloud Quotas API has.
var families = []struct{ prefix, id, dimension string }{
	{quota.GPUFamily, "GPUS-PER-GPU-FAMILY-per-project-region", "gpu_family"},
	{quota.VMFamily, "CPUS-PER-VM-FAMILY-per-project-region", "vm_family"},
}

// readFamilies treats the limits as unknown after any error, because many projects have that API turned off.
func (s *survey) readFamilies() {
	for _, family := range families {
		if !slices.ContainsFunc(s.scope.Families, func(metric string) bool { return strings.HasPrefix(metric, family.prefix) }) {
			continue
		}
		info, err := s.quotas.GetQuotaInfo(s.ctx, &cloudquotaspb.GetQuotaInfoRequest{
			Name: "projects/" + s.project + "/locations/global/services/compute.googleapis.com/quotaInfos/" + family.id,
		})
		if err != nil {
			s.Unread[family.prefix] = "The Cloud Quotas API cannot be read. " + refusal(err).Error()
			continue
		}
		metrics := slices.Concat(s.scope.Families, s.familiesInUse())
		for _, entry := range info.GetDimensionsInfos() {
			metrics = append(metrics, family.prefix+entry.GetDimensions()[family.dimension])
		}
		for _, metric := range metrics {
			member, ofFamily := strings.CutPrefix(metric, family.prefix)
			if !ofFamily || member == "" {
				continue
			}
			for _, region := range s.scope.Regions {
				// L4 GPUs have a metric of their own, and a family's limit only where one names them.
				limit, named, found := familyLimit(info, family.dimension, member, region)
				if found && (named || metric != quota.L4Family) {
					s.Readings[quota.Key{Region: region, Metric: metric}] = quota.Reading{Limit: limit}
				}
			}
		}
	}
}

func (s *survey) familiesInUse() (metrics []string) {
	for _, vm := range s.VMs {
		metrics = append(metrics, quota.Families(vm.Machine)...)
	}
	for _, r := range s.Reservations {
		metrics = append(metrics, quota.Families(r.Machine)...)
	}
	slices.Sort(metrics)
	return slices.Compact(metrics)
}

// familyLimit takes the first entry that applies, as they go from specific to general.
func familyLimit(info *cloudquotaspb.QuotaInfo, dimension, member, region string) (limit int64, named, found bool) {
	for _, entry := range info.GetDimensionsInfos() {
		of, in := entry.GetDimensions()[dimension], entry.GetDimensions()["region"]
		if (of == "" || of == member) && (in == "" || in == region) {
			return limitOf(float64(entry.GetDetails().GetValue())), of != "", true
		}
	}
	return 0, false, false
}
