package jobspec

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	allocationPath = "allocationPolicy"
	jobIDLabel     = "batch-job-id"

	maxAllocationLabels = 61
	maxTags             = 64
)

var (
	emailForm       = syntax.Pattern(`[^@\s]+@[^@\s]+|default`, "an email address")
	resourceForm    = syntax.Pattern(`[\w./:@*-]+`, "a name or a resource's path, with no spaces")
	collocationForm = syntax.Pattern(`COLLOCATED`, "COLLOCATED or UNSPECIFIED")
	locationForm    = syntax.Form{Matches: func(l string) bool { return model.IsScope(regionOf(l)) },
		Words: "regions/REGION or zones/ZONE, such as regions/us-central1 or zones/us-central1-a"}
)

func (c *checker) allocationPolicy(b *batchpb.Job, name model.JobName) {
	const at = allocationPath
	if b.GetAllocationPolicy() == nil {
		b.AllocationPolicy = &batchpb.AllocationPolicy{}
	}
	p := b.GetAllocationPolicy()

	delete(p.GetLabels(), jobIDLabel) // A job that was read back carries its old id.
	c.labels(at+".labels", p.GetLabels())
	if n := len(p.GetLabels()); n > maxAllocationLabels {
		c.Failf(at+".labels", "has %d labels; the limit is %d", n, maxAllocationLabels)
	}
	if p.GetLabels() == nil {
		p.Labels = map[string]string{}
	}
	p.Labels[jobIDLabel] = name.ID

	c.locations(p, name.Location)
	for i, instance := range p.GetInstances() {
		c.instance(syntax.Index(at+".instances", i), instance)
	}
	c.flexibility(p.GetInstanceFlexibilityPolicy(), first(p.GetInstances()).GetPolicy())

	c.Optional(at+".serviceAccount.email", p.GetServiceAccount().GetEmail(), emailForm)
	for i, scope := range p.GetServiceAccount().GetScopes() {
		c.Required(syntax.Index(at+".serviceAccount.scopes", i), scope, resourceForm)
	}
	for i, nic := range p.GetNetwork().GetNetworkInterfaces() {
		nicAt := syntax.Index(at+".network.networkInterfaces", i)
		c.Optional(nicAt+".network", nic.GetNetwork(), resourceForm)
		c.Optional(nicAt+".subnetwork", nic.GetSubnetwork(), resourceForm)
	}
	if placement := p.GetPlacement(); placement != nil {
		placement.Collocation = strings.ToUpper(placement.GetCollocation())
		if placement.GetCollocation() == "UNSPECIFIED" {
			placement.Collocation = ""
		}
		c.Optional(at+".placement.collocation", placement.GetCollocation(), collocationForm)
		c.Between(at+".placement.maxDistance", placement.GetMaxDistance(), 0, maxAmount)
	}
	if n := len(p.GetTags()); n > maxTags {
		c.Failf(at+".tags", "has %d tags; the limit is %d", n, maxTags)
	}
	for i, tag := range p.GetTags() {
		c.Required(syntax.Index(at+".tags", i), tag, IDForm)
	}
}

// locations leaves the region first and its zones after it, as Google does.
func (c *checker) locations(p *batchpb.AllocationPolicy, jobLocation string) {
	var region string
	var zones []string
	for i, location := range p.GetLocation().GetAllowedLocations() {
		at := syntax.Index(allocationPath+".location.allowedLocations", i)
		if !locationForm.Matches(location) {
			c.Required(at, location, locationForm)
			continue
		}
		region = cmp.Or(region, regionOf(location))
		if region != regionOf(location) {
			c.Failf(at, "%s is not in %s, as the first entry is; a job runs in one region", syntax.Quote(location), region)
		}
		if strings.HasPrefix(location, "zones/") {
			zones = append(zones, location)
		}
	}
	allowed := append([]string{"regions/" + cmp.Or(region, jobLocation)}, zones...)
	p.Location = &batchpb.AllocationPolicy_LocationPolicy{AllowedLocations: slices.Compact(allowed)}
}

// regionOf reads regions/R or zones/R-Z. It returns "" for anything else.
func regionOf(location string) string {
	if region, ok := strings.CutPrefix(location, "regions/"); ok {
		return region
	}
	zone, ok := strings.CutPrefix(location, "zones/")
	dash := strings.LastIndexByte(zone, '-')
	// A zone's last part is short, so zones/us-central1 is a region by mistake.
	if !ok || dash < 0 || !model.IsID(zone) || len(zone)-dash > len("-ai1a") {
		return ""
	}
	return zone[:dash]
}
