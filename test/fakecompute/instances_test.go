package fakecompute_test

import (
	"strings"
	"testing"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/uuid"

	"github.com/candor-batch/candor/test/fakecompute"
)

func TestAVMComesAndGoesThroughOperations(t *testing.T) {
	c := newCloud(t, "")
	gate := must(c.Hold("instances.insert", fakecompute.StepRunning))
	op := must(c.instances.Insert(t.Context(), insertRequest("a", "e2-small")))
	<-gate.Reached()
	equal(t, "done at once", op.Done(), false)
	equal(t, "status on the way", must(c.get("a")).GetStatus(), "PROVISIONING")
	gate.Release()
	check(t, op.Wait(t.Context()))
	equal(t, "status", must(c.get("a")).GetStatus(), "RUNNING")

	equal(t, "the same name again", c.insert("a", "e2-small"), "409 alreadyExists")
	equal(t, "delete", c.delete("a"), "ok")
	equal(t, "delete again", c.delete("a"), "404 notFound")
	equal(t, "the name, its boot disk gone", c.insert("a", "e2-small"), "ok")
}

func TestARequestIDMakesOneVMThoughTheResponseIsLost(t *testing.T) {
	c := newCloud(t, "faults: [{method: instances.insert, error: RESPONSE_LOST, times: 1}]")
	request := insertRequest("a", "e2-small")
	request.RequestId = new(uuid.NewString())
	equal(t, "first", c.outcome(c.instances.Insert(t.Context(), request)), "503 backendError")
	equal(t, "second", c.outcome(c.instances.Insert(t.Context(), request)), "ok")
	equal(t, "created", c.Stats().Created, 1)
	request.RequestId = new("not-a-uuid")
	equal(t, "bad id", c.outcome(c.instances.Insert(t.Context(), request)), "400 invalid")
}

func TestBadInstancesAreRefused(t *testing.T) {
	c := newCloud(t, "")
	for want, change := range map[string]change{
		"resource.name":    func(vm *computepb.Instance) { vm.Name = new("Upper") },
		"Label value":      func(vm *computepb.Instance) { vm.Labels = map[string]string{"k": "A B"} },
		"does not exist":   func(vm *computepb.Instance) { vm.MachineType = new("zones/" + zone + "/machineTypes/n9-huge") },
		"URL is malformed": func(vm *computepb.Instance) { vm.MachineType = new("n1-standard-4") },
		"No disks":         func(vm *computepb.Instance) { vm.Disks = nil },
		"network":          func(vm *computepb.Instance) { vm.NetworkInterfaces = nil },
		"Disk size":        func(vm *computepb.Instance) { vm.Disks[0].InitializeParams.DiskSizeGb = new(int64(5)) },
		"was not found":    existingDisk("absent", "READ_ONLY"),
		"do not exist":     affinity("SPECIFIC_RESERVATION", "absent"),
		"live migration": func(vm *computepb.Instance) {
			vm.MachineType = new("zones/" + zone + "/machineTypes/g2-standard-4")
			vm.Scheduling = nil
		},
		"Too large": func(vm *computepb.Instance) {
			vm.Metadata = &computepb.Metadata{Items: []*computepb.Items{{Key: new("k"), Value: new(strings.Repeat("x", 256<<10+1))}}}
		},
	} {
		if _, err := c.instances.Insert(t.Context(), insertRequest("a", "n1-standard-4", change)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	equal(t, "VMs", len(c.VMs()), 0)
}

func TestADiskHasOneWriterOrManyReaders(t *testing.T) {
	c := newCloud(t, "disks: [{name: ref, zone: us-central1-a}]")
	equal(t, "reader", c.insert("a", "e2-small", existingDisk("ref", "READ_ONLY")), "ok")
	equal(t, "second reader", c.insert("b", "e2-small", existingDisk("ref", "READ_ONLY")), "ok")
	equal(t, "writer", c.insert("c", "e2-small", existingDisk("ref", "READ_WRITE")), "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE")
	equal(t, "deletes", c.delete("a")+c.delete("b"), "okok")
	equal(t, "writer alone", c.insert("c", "e2-small", existingDisk("ref", "READ_WRITE")), "ok")
}

func TestATemplateIsMergedWithTheRequest(t *testing.T) {
	c := newCloud(t, "templates: [{name: small, machineType: e2-small, provisioningModel: SPOT, labels: {team: a}}]")
	equal(t, "insert", c.outcome(c.instances.Insert(t.Context(), &computepb.InsertInstanceRequest{
		Project: project, Zone: zone, SourceInstanceTemplate: new("global/instanceTemplates/small"),
		InstanceResource: &computepb.Instance{Name: new("a"), Labels: map[string]string{"job": "j"}},
	})), "ok")
	vm := must(c.get("a"))
	equal(t, "labels", vm.Labels, map[string]string{"team": "a", "job": "j"})
	equal(t, "model", vm.Scheduling.GetProvisioningModel(), "SPOT")
}

func TestAPlacementPolicyStaysWhileItIsUsed(t *testing.T) {
	c := newCloud(t, "")
	policies := must(compute.NewResourcePoliciesRESTClient(t.Context(), c.options...))
	check(t, must(policies.Insert(t.Context(), &computepb.InsertResourcePolicyRequest{
		Project: project, Region: region, ResourcePolicyResource: &computepb.ResourcePolicy{
			Name: new("near"), GroupPlacementPolicy: &computepb.ResourcePolicyGroupPlacementPolicy{Collocation: new("COLLOCATED")},
		},
	})).Wait(t.Context()))
	near := func(vm *computepb.Instance) {
		vm.ResourcePolicies = []string{"regions/" + region + "/resourcePolicies/near"}
	}
	equal(t, "E2", c.insert("a", "e2-small", near), "400 badRequest")
	equal(t, "C2", c.insert("a", "c2-standard-4", near), "ok")
	_, err := policies.Delete(t.Context(), &computepb.DeleteResourcePolicyRequest{Project: project, Region: region, ResourcePolicy: "near"})
	equal(t, "delete", refusal(err), "400 resourceInUseByAnotherResource")
}

func TestListsArePagedAndFiltered(t *testing.T) {
	c := newCloud(t, `
pageSize: 2
instances:
  - {name: a, zone: us-central1-a, machineType: e2-small, labels: {by: us}}
  - {name: b, zone: us-central1-a, machineType: e2-small, labels: {by: them}}
  - {name: c, zone: us-central1-a, machineType: e2-small, provisioningModel: SPOT}
  - {name: d, zone: us-central1-b, machineType: e2-small, labels: {by: us}}`)
	list := func(filter string) (names string) {
		for vm, err := range c.instances.List(t.Context(), &computepb.ListInstancesRequest{Project: project, Zone: zone, Filter: &filter}).All() {
			if err != nil {
				return refusal(err)
			}
			names += vm.GetName()
		}
		return names
	}
	equal(t, "all", list(""), "abc")
	equal(t, "pages", c.Calls()["instances.list"], 2)
	for filter, want := range map[string]string{
		`labels.by = us`: "a", `labels.by:*`: "ab", `labels.by != "us"`: "bc", `name eq "[bc]"`: "bc",
		`(name = a) OR (name = c) AND scheduling.provisioningModel = SPOT`: "c",
		`colour = red`: "400 invalid", `(name = a`: "400 invalid", `(name eq a) (name = a)`: "400 invalid",
	} {
		equal(t, filter, list(filter), want)
	}
	found := map[string]int{}
	for pair, err := range c.instances.AggregatedList(t.Context(), &computepb.AggregatedListInstancesRequest{Project: project}).All() {
		check(t, err)
		found[pair.Key] += len(pair.Value.Instances)
	}
	equal(t, "by zone", found, map[string]int{"zones/us-central1-a": 3, "zones/us-central1-b": 1, "zones/africa-south1-a": 0})
}
