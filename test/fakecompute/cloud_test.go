package fakecompute_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/candor-batch/candor/test/fakecompute"
)

const (
	project = "lab"
	region  = "us-central1"
	zone    = "us-central1-a"
)

// cloud is a stand-in with Google's client pointed at it.
type cloud struct {
	*fakecompute.Server
	t         *testing.T
	url       string
	options   []option.ClientOption
	instances *compute.InstancesClient
}

func newCloud(t *testing.T, world string) *cloud { return startCloud(t, world, fakecompute.Options{}) }

func startCloud(t *testing.T, world string, options fakecompute.Options) *cloud {
	t.Helper()
	t.Parallel()
	server := must(fakecompute.New(must(fakecompute.ReadWorld(strings.NewReader(world))), options))
	api := httptest.NewServer(server)
	t.Cleanup(api.Close)
	t.Cleanup(server.Close)
	c := &cloud{Server: server, t: t, url: api.URL, options: []option.ClientOption{option.WithEndpoint(api.URL), option.WithoutAuthentication()}}
	c.instances = must(compute.NewInstancesRESTClient(t.Context(), c.options...))
	return c
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

type change func(*computepb.Instance)

func spot(vm *computepb.Instance) { vm.Scheduling.ProvisioningModel = new("SPOT") }

func affinity(kind string, names ...string) change {
	return func(vm *computepb.Instance) {
		vm.ReservationAffinity = &computepb.ReservationAffinity{ConsumeReservationType: &kind, Values: names}
		if len(names) > 0 {
			vm.ReservationAffinity.Key = new("compute.googleapis.com/reservation-name")
		}
	}
}

func existingDisk(name, mode string) change {
	return func(vm *computepb.Instance) {
		vm.Disks = append(vm.Disks, &computepb.AttachedDisk{DeviceName: &name, Source: new("zones/" + zone + "/disks/" + name), Mode: &mode})
	}
}

func bootDisk(image string) []*computepb.AttachedDisk {
	return []*computepb.AttachedDisk{{
		Boot: new(true), AutoDelete: new(true),
		InitializeParams: &computepb.AttachedDiskInitializeParams{SourceImage: new("projects/images/global/images/family/" + image)},
	}}
}

func insertRequest(name, machineType string, changes ...change) *computepb.InsertInstanceRequest {
	vm := &computepb.Instance{
		Name: &name, MachineType: new("zones/" + zone + "/machineTypes/" + machineType), Disks: bootDisk("debian-12"),
		NetworkInterfaces: []*computepb.NetworkInterface{{}}, Scheduling: &computepb.Scheduling{},
	}
	if !strings.HasPrefix(machineType, "e2-") {
		vm.Scheduling.OnHostMaintenance = new("TERMINATE")
	}
	for _, change := range changes {
		change(vm)
	}
	return &computepb.InsertInstanceRequest{Project: project, Zone: zone, InstanceResource: vm}
}

// outcome is "ok", an HTTP error such as "403 quotaExceeded", or the codes of an operation's errors.
func (c *cloud) outcome(op *compute.Operation, err error) string {
	if err != nil {
		return refusal(err)
	}
	operations := must(compute.NewZoneOperationsRESTClient(c.t.Context(), c.options...))
	link := strings.Split(op.Proto().GetSelfLink(), "/")
	done := must(operations.Wait(c.t.Context(), &computepb.WaitZoneOperationRequest{Project: link[6], Zone: link[8], Operation: op.Name()}))
	if done.GetError() == nil {
		return "ok"
	}
	var codes []string
	for _, e := range done.Error.Errors {
		codes = append(codes, e.GetCode())
	}
	return strings.Join(codes, " ")
}

func refusal(err error) string {
	if e, ok := errors.AsType[*googleapi.Error](err); ok && len(e.Errors) > 0 {
		return fmt.Sprint(e.Code, " ", e.Errors[0].Reason)
	}
	return fmt.Sprint(err)
}

func (c *cloud) insert(name, machineType string, changes ...change) string {
	return c.outcome(c.instances.Insert(c.t.Context(), insertRequest(name, machineType, changes...)))
}

func (c *cloud) delete(name string) string {
	return c.outcome(c.instances.Delete(c.t.Context(), &computepb.DeleteInstanceRequest{Project: project, Zone: zone, Instance: name}))
}

func (c *cloud) get(name string) (*computepb.Instance, error) {
	return c.instances.Get(c.t.Context(), &computepb.GetInstanceRequest{Project: project, Zone: zone, Instance: name})
}

// statuses has the status of each VM, by name.
func (c *cloud) statuses() map[string]string {
	all := map[string]string{}
	for _, vm := range c.VMs() {
		all[vm.Name] = vm.Status
	}
	return all
}
