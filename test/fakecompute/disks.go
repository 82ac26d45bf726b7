package fakecompute

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

const (
	smallestDiskGB = 10
	largestDiskGB  = 64 << 10
	defaultDiskGB  = 500
	readOnly       = "READ_ONLY"
	readWrite      = "READ_WRITE"
)

type disk struct {
	*computepb.Disk
	path      string
	formatted bool
	files     map[string]string
	writable  bool // by its users, of whom there is then only one
}

// attachment joins a VM to a persistent disk.
type attachment struct {
	*computepb.AttachedDisk
	disk  *disk
	isNew bool
}

func (s *Server) newDisk(p *project, zone, name, kind string, sizeGB int64) *disk {
	scope := p.path("zones", zone)
	return &disk{path: path.Join(scope, "disks", name), Disk: &computepb.Disk{
		Kind: new("compute#disk"), Id: s.newID(), Name: &name, SelfLink: link(scope, "disks", name), Zone: link(scope),
		Type: link(scope, "diskTypes", kind), SizeGb: &sizeGB, Status: new("READY"), CreationTimestamp: timestamp(),
	}}
}

func isLocalSSD(d *computepb.AttachedDisk) bool { return d.GetType() == "SCRATCH" }

// completeDisks works out the VM's disks, and records none of them yet.
func (s *Server) completeDisks(vm *instance) error {
	if len(vm.Disks) == 0 {
		return invalid("resource.disks", "", "No disks are specified.")
	}
	devices := map[string]bool{}
	for i, d := range vm.Disks {
		field := fmt.Sprintf("resource.disks[%d]", i)
		d.Kind, d.Index, d.Type, d.Mode = new("compute#attachedDisk"), new(int32(i)), new(cmp.Or(d.GetType(), "PERSISTENT")), new(cmp.Or(d.GetMode(), readWrite))
		d.DeviceName = new(cmp.Or(d.GetDeviceName(), fmt.Sprint("persistent-disk-", i)))
		var err error
		switch params := d.InitializeParams; {
		case d.GetBoot() != (i == 0):
			err = invalid(field+".boot", d.GetBoot(), "The boot disk must be the first disk, and the only one.")
		case devices[*d.DeviceName] || !metadataKeyPattern.MatchString(*d.DeviceName):
			err = invalid(field+".deviceName", *d.DeviceName, "Must be unique, and hold only letters, digits, '-' and '_'.")
		case *d.Mode != readOnly && *d.Mode != readWrite:
			err = invalid(field+".mode", *d.Mode, "")
		case !slices.Contains([]string{"", "SCSI", "NVME"}, d.GetInterface()):
			err = invalid(field+".interface", d.GetInterface(), "Must be SCSI or NVME.")
		case (d.GetSource() == "") == (params == nil):
			err = invalid(field, "", "Exactly one of source and initializeParams is required.")
		case isLocalSSD(d) != (path.Base(params.GetDiskType()) == "local-ssd"):
			err = invalid(field+".type", *d.Type, "A disk is of type SCRATCH if and only if its diskType is local-ssd.")
		case isLocalSSD(d):
			if !d.GetAutoDelete() || cmp.Or(params.GetDiskSizeGb(), localSSDSizeGB) != localSSDSizeGB {
				err = invalid(field, "", "A local SSD must have autoDelete, and a size of %d GB.", localSSDSizeGB)
			}
			d.DiskSizeGb = new(int64(localSSDSizeGB))
		case params == nil:
			err = vm.attachExisting(field, d)
		default:
			err = s.attachNew(vm, field, d)
		}
		if err != nil {
			return err
		}
		devices[*d.DeviceName], d.InitializeParams = true, nil
	}
	return nil
}

func (vm *instance) attachExisting(field string, d *computepb.AttachedDisk) error {
	place, err := vm.project.resolve(field+".source", d.GetSource(), "zones/"+vm.zone, "disks")
	if err != nil {
		return err
	}
	existing, err := find(vm.project.disks, place)
	if err != nil {
		return err
	}
	d.Source, d.DiskSizeGb = existing.SelfLink, existing.SizeGb
	vm.attachments = append(vm.attachments, attachment{d, existing, false})
	return nil
}

func (s *Server) attachNew(vm *instance, field string, d *computepb.AttachedDisk) error {
	field += ".initializeParams"
	params, kinds := d.InitializeParams, vm.shape.machine.diskTypes()
	kind, name, size, image := kinds[0], vm.GetName(), int64(defaultDiskGB), ""
	var kindErr, sourceErr error
	if params.GetDiskType() != "" {
		kind, kindErr = vm.project.resolve(field+".diskType", params.GetDiskType(), "zones/"+vm.zone, "diskTypes")
		kind = path.Base(kind)
	}
	if params.GetSourceImage() != "" {
		image, sourceErr = vm.project.resolve(field+".sourceImage", params.GetSourceImage(), "global", "images")
	} else if params.GetSourceSnapshot() != "" {
		_, sourceErr = vm.project.resolve(field+".sourceSnapshot", params.GetSourceSnapshot(), "global", "snapshots")
	}
	hasSource := params.GetSourceImage()+params.GetSourceSnapshot() != ""
	if hasSource {
		size = smallestDiskGB
	}
	if d.GetBoot() {
		vm.image = image
	} else {
		suffix := fmt.Sprint("-", d.GetIndex())
		name = name[:min(len(name), 63-len(suffix))] + suffix
	}
	name, size = cmp.Or(params.GetDiskName(), name), cmp.Or(params.GetDiskSizeGb(), size)
	switch err := cmp.Or(kindErr, sourceErr, checkName(field+".diskName", name), checkLabels(field+".labels", params.Labels)); {
	case err != nil:
		return err
	case !slices.Contains(kinds, kind):
		return badRequest("%s disk type cannot be used by %s machine type.", kind, vm.shape.machine.name)
	case size < smallestDiskGB && (hasSource || kind == "pd-standard" || kind == "pd-balanced" || kind == "pd-ssd") || size < 1 || size > largestDiskGB:
		return invalid(field+".diskSizeGb", size, "Disk size must be from %d to %d GB.", smallestDiskGB, largestDiskGB)
	case d.GetBoot() && !hasSource:
		return invalid(field+".sourceImage", "", "A boot disk needs a source image or snapshot.")
	case d.GetMode() == readOnly && !hasSource:
		return invalid(field, "", "A blank disk cannot be attached read-only.")
	}
	made := s.newDisk(vm.project, vm.zone, name, kind, size)
	made.Labels, made.SourceSnapshot, made.formatted = params.Labels, params.SourceSnapshot, hasSource
	if family := "family/" + path.Base(image); strings.HasSuffix(image, family) {
		made.SourceImage = link(strings.TrimSuffix(image, family), path.Base(image)+imageVersion)
	} else if image != "" {
		made.SourceImage = link(image)
	}
	d.Source, d.DiskSizeGb = made.SelfLink, made.SizeGb
	vm.attachments = append(vm.attachments, attachment{d, made, true})
	return nil
}

func (vm *instance) checkDisksAreFree() error {
	for _, a := range vm.attachments {
		if a.isNew && vm.project.disks[a.disk.path] != nil {
			return alreadyExists(a.disk.path)
		}
		if len(a.disk.Users) > 0 && (a.disk.writable || a.GetMode() == readWrite) {
			return inUse("disk", a.disk.path, strings.TrimPrefix(a.disk.Users[0], linkBase))
		}
	}
	return nil
}

func (s *Server) getDisk(c *call) (proto.Message, error) { return find(c.project.disks, c.resource()) }

func (s *Server) listDisks(c *call) (proto.Message, error) {
	items, next, err := page(s, c, c.project.disks, func(d *disk) *computepb.Disk { return d.Disk })
	return &computepb.DiskList{Kind: new("compute#diskList"), Items: items, NextPageToken: next}, err
}
