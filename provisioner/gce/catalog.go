package gce

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"regexp"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/candor-batch/candor/internal/spec/machinetype"
)

// lookupMemory is how long jobs share an answer about what hardly changes.
const lookupMemory = 10 * time.Minute

type lookup struct {
	value any
	err   error
	at    time.Time
}

// missMemory is short: whoever hears that an image is missing may then make it.
const missMemory = 5 * time.Second

func remember[T any](ctx context.Context, b *backend, key string, ask func(context.Context) (T, error)) (T, error) {
	known, ok := b.remembered.Get(key)
	if !ok || known.err != nil && time.Since(known.at) > missMemory {
		ctx, cancel := context.WithTimeout(ctx, callPatience)
		defer cancel()
		value, err := ask(ctx)
		if known = (lookup{value, err, time.Now()}); ctx.Err() == nil {
			b.remembered.Add(key, known)
		}
	}
	return known.value.(T), known.err
}

func (b *backend) zonesOf(ctx context.Context, region string) ([]string, error) {
	return remember(ctx, b, "regions/"+region, func(ctx context.Context) (zones []string, err error) {
		found, err := b.regions.Get(ctx, &computepb.GetRegionRequest{Project: b.project, Region: region})
		for _, link := range found.GetZones() {
			zones = append(zones, path.Base(link))
		}
		slices.Sort(zones)
		return zones, err
	})
}

// machineType asks the cloud only about the types that Candor does not know.
// Where a zone lacks a known one, the order is refused and the next zone tried.
func (b *backend) machineType(ctx context.Context, name string, zones ...string) (t machinetype.Type, err error) {
	if t, known := machinetype.Lookup(name); known {
		return t, nil
	}
	for _, zone := range zones {
		t, err = remember(ctx, b, "zones/"+zone+"/machineTypes/"+name, func(ctx context.Context) (machinetype.Type, error) {
			found, err := b.machineTypes.Get(ctx, &computepb.GetMachineTypeRequest{Project: b.project, Zone: zone, MachineType: name})
			t := machinetype.Type{Name: name, Series: seriesOf(name), VCPUs: int64(found.GetGuestCpus()), MemoryMiB: int64(found.GetMemoryMb())}
			for _, a := range found.GetAccelerators() {
				t.GPU, t.GPUs = a.GetGuestAcceleratorType(), int64(a.GetGuestAcceleratorCount())
			}
			return t, err
		})
		if !hasStatus(err, http.StatusNotFound) {
			break
		}
	}
	return t, err
}

func (b *backend) template(ctx context.Context, name string) (*computepb.InstanceProperties, error) {
	return remember(ctx, b, "instanceTemplates/"+name, func(ctx context.Context) (*computepb.InstanceProperties, error) {
		found, err := b.templates.Get(ctx, &computepb.GetInstanceTemplateRequest{Project: b.project, InstanceTemplate: name})
		return found.GetProperties(), err
	})
}

// Google Batch's own images hold Google's agent. Candor's set-up needs only the systems under them.
var batchImages = map[string]string{
	"batch-debian":    "projects/debian-cloud/global/images/family/debian-12",
	"batch-cos":       "projects/cos-cloud/global/images/family/cos-stable",
	"batch-hpc-rocky": "projects/cloud-hpc-image-public/global/images/family/hpc-rocky-linux-8",
}

const defaultImage = "batch-debian"

var imagePath = regexp.MustCompile(`(?:projects/([^/]+)/)?(?:global/images/)?(family/)?([^/]+)$`)

// image returns the path of an image, and the size of the smallest disk that holds it.
func (b *backend) image(ctx context.Context, name string) (place string, sizeGB int64, err error) {
	parts := imagePath.FindStringSubmatch(cmp.Or(batchImages[name], name))
	if parts == nil {
		return "", 0, invalidf("%q is not the name of an image.", name)
	}
	project, family, id := cmp.Or(parts[1], b.project), parts[2], parts[3]
	place = "projects/" + project + "/global/images/" + family + id
	found, err := remember(ctx, b, place, func(ctx context.Context) (*computepb.Image, error) {
		if family != "" {
			return b.images.GetFromFamily(ctx, &computepb.GetFromFamilyImageRequest{Project: project, Family: id})
		}
		return b.images.Get(ctx, &computepb.GetImageRequest{Project: project, Image: id})
	})
	return place, found.GetDiskSizeGb(), err
}
