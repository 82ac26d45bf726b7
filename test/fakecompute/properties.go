package fakecompute

import (
	"path"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// templateProperties returns a copy of a template's properties, or empty ones if url is empty.
func (s *Server) templateProperties(c *call, url string) (*computepb.InstanceProperties, error) {
	if url == "" {
		return &computepb.InstanceProperties{}, nil
	}
	resourcePath, err := c.project.resolve("sourceInstanceTemplate", url, "global", "instanceTemplates")
	if err != nil {
		return nil, err
	}
	owner, err := s.project(strings.Split(resourcePath, "/")[1])
	if err != nil {
		return nil, err
	}
	template, err := find(owner.templates, resourcePath)
	return proto.CloneOf(template.GetProperties()), err
}

// mergePatch follows RFC 7396: objects merge, and a list replaces the one before.
func mergePatch(target, patch protoreflect.Message) {
	patch.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsMap():
			value.Map().Range(func(key protoreflect.MapKey, entry protoreflect.Value) bool {
				target.Mutable(field).Map().Set(key, entry)
				return true
			})
		case field.Message() != nil && !field.IsList():
			mergePatch(target.Mutable(field).Message(), value.Message())
		default:
			target.Set(field, value)
		}
		return true
	})
}

// fromProperties makes an instance in a zone from a template's properties. It expands
// their bare names into the paths that an instance holds.
func fromProperties(p *project, zone string, properties *computepb.InstanceProperties) (*computepb.Instance, error) {
	text, err := protojson.Marshal(properties)
	if err != nil {
		return nil, err
	}
	vm := &computepb.Instance{}
	// The two types share their JSON names, but for resourceManagerTags.
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, vm); err != nil {
		return nil, err
	}
	expand := func(field string, name *string, scope, collection string) {
		if name == nil {
			return
		}
		if err == nil && strings.Contains(*name, "/") {
			err = invalid("resource.instanceProperties."+field, *name, "Must be a name, not a URL.")
		}
		*name = p.path(scope, collection, *name)
	}
	inZone := path.Join("zones", zone)
	expand("machineType", vm.MachineType, inZone, "machineTypes")
	for _, a := range vm.GuestAccelerators {
		expand("guestAccelerators.acceleratorType", a.AcceleratorType, inZone, "acceleratorTypes")
	}
	for _, d := range vm.Disks {
		if d.InitializeParams != nil {
			expand("disks.initializeParams.diskType", d.InitializeParams.DiskType, inZone, "diskTypes")
		}
		if !strings.Contains(d.GetSource(), "/") {
			expand("disks.source", d.Source, inZone, "disks")
		}
	}
	for i := range vm.ResourcePolicies {
		expand("resourcePolicies", &vm.ResourcePolicies[i], "regions/"+regionOf(zone), "resourcePolicies")
	}
	return vm, err
}
