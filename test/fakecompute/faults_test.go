package fakecompute_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/candor-batch/candor/test/fakecompute"
)

func (c *cloud) operations(kind string) (all []*computepb.Operation) {
	client := must(compute.NewZoneOperationsRESTClient(c.t.Context(), c.options...))
	request := &computepb.ListZoneOperationsRequest{Project: project, Zone: zone, Filter: new("operationType = " + kind)}
	for op, err := range client.List(c.t.Context(), request).All() {
		check(c.t, err)
		all = append(all, op)
	}
	return all
}

func TestFaultsHitWhatTheySelect(t *testing.T) {
	const stockOut = "ZONE_RESOURCE_POOL_EXHAUSTED"
	for fault, want := range map[string][2]string{
		"zone: us-central1-a, error: " + stockOut:              {stockOut, stockOut},
		"zone: us-central1-b, error: " + stockOut:              {"ok", "ok"},
		"machineType: n1-standard-1, error: " + stockOut:       {"ok", "ok"},
		"times: 1, error: " + stockOut:                         {stockOut, "ok"},
		"skip: 1, immediate: true, error: " + stockOut:         {"ok", "503 insufficientCapacity"},
		"image: debian-12, error: RESOURCE_NOT_FOUND":          {"RESOURCE_NOT_FOUND", "RESOURCE_NOT_FOUND"},
		"method: 'instances.*', error: PERMISSION_DENIED":      {"403 forbidden", "403 forbidden"},
		"method: instances.delete, error: INTERNAL_ERROR":      {"ok", "ok"},
		"error: RATE_LIMIT_EXCEEDED, times: 1":                 {"403 rateLimitExceeded", "ok"},
		"provisioningModel: STANDARD, error: QUOTA_EXCEEDED":   {"QUOTA_EXCEEDED", "QUOTA_EXCEEDED"},
		"method: instances.insert, error: IP_SPACE_EXHAUSTED ": {"IP_SPACE_EXHAUSTED", "IP_SPACE_EXHAUSTED"},
	} {
		t.Run(fault, func(t *testing.T) {
			c := newCloud(t, "faults: [{"+fault+"}]")
			equal(t, "two inserts", [2]string{c.insert("a", "e2-small"), c.insert("b", "e2-small")}, want)
			equal(t, "strikes are counted", c.Stats().InjectedErrors > 0, want != [2]string{"ok", "ok"})
		})
	}
}

func TestAStockOutSparesReservedVMs(t *testing.T) {
	c := newCloud(t, "faults: [{error: ZONE_RESOURCE_POOL_EXHAUSTED}]\nreservations: [{name: r, zone: us-central1-a, machineType: e2-small, count: 1}]")
	equal(t, "inside", c.insert("a", "e2-small"), "ok")
	equal(t, "outside", c.insert("b", "e2-small"), "ZONE_RESOURCE_POOL_EXHAUSTED")
}

func TestPreemptionStopsOrDeletesAVM(t *testing.T) {
	c := newCloud(t, "faults: [{provisioningModel: SPOT, preemptAfter: 1ms}]")
	deleted := func(vm *computepb.Instance) { vm.Scheduling.InstanceTerminationAction = new("DELETE") }
	equal(t, "inserts", c.insert("standard", "e2-small")+c.insert("stops", "e2-small", spot)+c.insert("goes", "e2-small", spot, deleted), "okokok")
	await(t, "two preemptions", func() bool { return len(c.operations("compute.instances.preempted")) == 2 })
	equal(t, "VMs", c.statuses(), map[string]string{"standard": "RUNNING", "stops": "TERMINATED"})
}

func TestARecreatedVMHasANewID(t *testing.T) {
	c := newCloud(t, "")
	equal(t, "insert", c.insert("a", "e2-small"), "ok")
	before := must(c.get("a")).GetId()
	check(t, c.Recreate("a", false))
	if after := must(c.get("a")); after.GetId() == before || after.GetStatus() != "RUNNING" {
		t.Errorf("id %d, then %d and %s", before, after.GetId(), after.GetStatus())
	}
}

func TestAVMThatNeverBootsSaysSoOnItsSerialPort(t *testing.T) {
	c := newCloud(t, "faults: [{neverBoots: true}]")
	equal(t, "insert", c.insert("a", "e2-small"), "ok")
	output := must(c.instances.GetSerialPortOutput(t.Context(), &computepb.GetSerialPortOutputInstanceRequest{
		Project: project, Zone: zone, Instance: "a", Start: new(int64(-11)),
	}))
	equal(t, "its end", output.GetContents(), "block(0,0)\n")
}

func (c *cloud) control(method, path, body string, reply any) int {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))))
	check(c.t, err)
	defer response.Body.Close()
	if reply != nil {
		check(c.t, json.NewDecoder(response.Body).Decode(reply))
	}
	return response.StatusCode
}

func TestGatesHoldARequestAtEachStep(t *testing.T) {
	for step, want := range map[string]int{"request": 0, "pending": 0, "response": 1, "running": 1} {
		t.Run(step, func(t *testing.T) {
			c := newCloud(t, "")
			gate := "/fake/gates/instances.insert/" + step
			equal(t, "set", c.control("PUT", gate, "", nil), 200)
			outcome := make(chan string)
			go func() { outcome <- c.insert("a", "e2-small") }()
			equal(t, "reached", c.control("GET", gate, "", nil), 200)
			equal(t, "VMs while held", len(c.VMs()), want)
			equal(t, "released", c.control("DELETE", gate, "", nil), 200)
			equal(t, "outcome", <-outcome, "ok")
		})
	}
}

func TestControlsOverHTTP(t *testing.T) {
	c := newCloud(t, "")
	equal(t, "quota", c.control("PATCH", "/fake/quotas", "[{region: us-central1, metric: CPUS, limit: 2}]", nil), 200)
	equal(t, "inserts", c.insert("a", "e2-small")+" "+c.insert("b", "e2-small"), "ok QUOTA_EXCEEDED")
	var stats fakecompute.Stats
	c.control("GET", "/fake/stats", "", &stats)
	equal(t, "stats", stats, fakecompute.Stats{Created: 1, QuotaRefusals: 1})
	equal(t, "preempt", c.control("POST", "/fake/vms/a/preempt", "", nil), 200)
	equal(t, "a stopped VM holds no CPUs", c.insert("b", "e2-small"), "ok")
	equal(t, "remove", c.control("DELETE", "/fake/vms/b", "", nil), 200)
	equal(t, "VMs", c.statuses(), map[string]string{"a": "TERMINATED"})
	equal(t, "unknown VM", c.control("POST", "/fake/vms/b/reboot", "", nil), 404)
	equal(t, "bad fault", c.control("PUT", "/fake/faults", "[{error: OOPS}]", nil), 400)
	equal(t, "unknown method", c.control("GET", "/compute/v1/projects/lab/global/firewalls", "", nil), 501)
}
