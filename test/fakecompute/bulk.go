package fakecompute

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
)

const (
	maxBulkCount          = 5000
	concurrentBulkInserts = 10
)

func (s *Server) bulkInsert(c *call) (proto.Message, error) {
	request := &computepb.BulkInsertInstanceResource{}
	if err := c.decode(request); err != nil {
		return nil, err
	}
	if s.bulkInserts >= concurrentBulkInserts {
		return nil, c.injected("RATE_LIMIT_EXCEEDED", "")
	}
	vms, err := s.bulkInstances(c, request)
	if err != nil {
		return nil, err
	}
	least := cmp.Or(int(request.GetMinCount()), len(vms))
	if err := s.checkBulkQuota(vms[:least]); err != nil {
		s.stats.QuotaRefusals++
		return nil, err
	}
	if err := s.operationFault(c, vms[0], true); err != nil {
		return nil, err
	}
	s.bulkInserts++
	return s.operate(c, "bulkInsert", c.project.path(), func(op *operation) func() []error {
		return s.createInBulk(c, op, vms, least)
	})
}

func (s *Server) bulkInstances(c *call, request *computepb.BulkInsertInstanceResource) ([]*instance, error) {
	names, err := bulkNames(c, request)
	if err != nil {
		return nil, err
	}
	if least := request.GetMinCount(); least < 0 || least > int64(len(names)) {
		return nil, invalid("resource.minCount", least, "Must be from 1 to count.")
	}
	if request.InstanceFlexibilityPolicy != nil || request.LocationPolicy != nil {
		return nil, invalid("resource", "", "instanceFlexibilityPolicy and locationPolicy are for regional requests only.")
	}
	properties, err := s.templateProperties(c, request.GetSourceInstanceTemplate())
	if err != nil {
		return nil, err
	}
	mergePatch(properties.ProtoReflect(), request.InstanceProperties.ProtoReflect())
	for _, d := range properties.Disks {
		writesExisting := d.GetSource() != "" && d.GetMode() != readOnly
		createsNamed := d.InitializeParams.GetDiskName() != ""
		if len(names) > 1 && (writesExisting || createsNamed) {
			return nil, invalid("resource.instanceProperties.disks", d.GetDeviceName(), "Several VMs can share a named disk only if it exists and is READ_ONLY.")
		}
	}
	model, err := fromProperties(c.project, c.zone, properties)
	if err != nil {
		return nil, err
	}
	var vms []*instance
	for _, name := range names {
		given := proto.CloneOf(model)
		given.Name = &name
		given.Hostname = optional(request.PerInstanceProperties[name].GetHostname())
		vm, err := s.newInstance(c.project, c.zone, given)
		if err != nil {
			return nil, err
		}
		vms = append(vms, vm)
	}
	return vms, nil
}

var bulkNamePattern = regexp.MustCompile(`^([^#]+)(#{1,18})([^#]*)$`)

func bulkNames(c *call, request *computepb.BulkInsertInstanceResource) ([]string, error) {
	names := slices.Sorted(maps.Keys(request.PerInstanceProperties))
	count := cmp.Or(int(request.GetCount()), len(names))
	match := bulkNamePattern.FindStringSubmatch(request.GetNamePattern())
	switch {
	case count < 1 || count > maxBulkCount:
		return nil, invalid("resource.count", count, "Must be from 1 to %d.", maxBulkCount)
	case len(names) > 0 && len(names) != count:
		return nil, invalid("resource.count", count, "Must equal the number of perInstanceProperties.")
	case len(names) > 0:
		return names, nil
	case match == nil:
		return nil, invalid("resource.namePattern", request.GetNamePattern(), "Give perInstanceProperties, or a pattern with one run of '#'.")
	}
	before, after := match[1], match[3]
	digits := len(match[2])
	last := 0
	for _, vm := range c.project.instances {
		number := strings.TrimSuffix(strings.TrimPrefix(vm.GetName(), before), after)
		if n, err := strconv.Atoi(number); err == nil && len(number) == digits {
			last = max(last, n)
		}
	}
	if len(strconv.Itoa(last+count)) > digits {
		return nil, invalid("resource.namePattern", request.GetNamePattern(), "It has too few '#' for %d more names.", count)
	}
	for i := range count {
		names = append(names, fmt.Sprintf("%s%0*d%s", before, digits, last+1+i, after))
	}
	return names, nil
}

// checkBulkQuota is the check that Google makes before it starts an operation.
func (s *Server) checkBulkQuota(vms []*instance) error {
	p := vms[0].project
	used := s.usage(p)
	charge := amounts{}
	for _, vm := range vms {
		in := s.freeReservation(vm)
		if in == nil && vm.affinity() == specificReservation {
			break // A full reservation is reported later, by the operation.
		}
		vm.consume(in)
		defer vm.consume(nil)
		charge.add(s.creationCharge(vm, in), 1)
	}
	return s.checkQuota(p, used, charge)
}

// createInBulk creates VMs until one cannot be made. If at least `least` were made, the
// operation succeeds, and only the operations of the single VMs in its group have errors.
func (s *Server) createInBulk(c *call, op *operation, vms []*instance, least int) func() []error {
	var cause error
	used := s.usage(c.project)
	made := 0
	for _, vm := range vms {
		cause = s.admit(c, vm, used)
		if cause != nil {
			break
		}
		made++
	}
	status := &computepb.BulkInsertOperationStatus{Status: new("CREATING"), TargetVmCount: new(int32(len(vms)))}
	op.OperationGroupId = new(uuid.NewString())
	op.InstancesBulkInsertOperationMetadata = &computepb.InstancesBulkInsertOperationMetadata{
		PerLocationStatus: map[string]*computepb.BulkInsertOperationStatus{"zones/" + c.zone: status},
	}
	return func() []error {
		s.bulkInserts--
		status.Status = new("DONE")
		status.CreatedVmCount = new(int32(made))
		status.FailedToCreateVmCount = new(int32(len(vms) - made))
		status.DeletedVmCount = new(int32(0))
		for i, vm := range vms {
			single := s.newOperation(c.project, c.scope(), "insert", vm.path())
			single.OperationGroupId = op.OperationGroupId
			single.TargetId = vm.Id
			switch {
			case i >= made:
				single.finish(cause)
				continue
			case made < least:
				s.erase(vm)
				*status.DeletedVmCount++
			default:
				s.start(vm)
			}
			single.finish()
		}
		if made < least {
			return []error{refusal(http.StatusServiceUnavailable, "", "VM_MIN_COUNT_NOT_REACHED", "Requested minimum count of %d VMs could not be created.", least), cause}
		}
		return nil
	}
}
