package jobspec_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/model"
)

func TestDemand(t *testing.T) {
	gpus := func(kind string, n int64) map[string]int64 { return map[string]int64{kind: n} }
	for title, c := range map[string]struct {
		job  parts
		want func(*model.Demand)
	}{
		"parallelism stops at 5000":             {parts{group: "taskCount: 9000"}, func(d *model.Demand) { d.TaskCount, d.Parallelism = 9000, 5000 }},
		"parallelism above the count":           {parts{group: "parallelism: 8"}, func(*model.Demand) {}},
		"in order":                              {parts{group: "taskCount: 3, schedulingPolicy: IN_ORDER"}, func(d *model.Demand) { d.TaskCount = 3 }},
		"taskEnvironments":                      {parts{group: "taskCount: 9, taskEnvironments: [{}, {}]"}, func(d *model.Demand) { d.TaskCount, d.Parallelism = 2, 2 }},
		"an amount that is named is no default": {parts{spec: "computeResource: {memoryMib: 2000}"}, func(d *model.Demand) { d.Defaults.Memory = false }},
		"barrier": {parts{group: "taskCount: 6000", runnables: "{barrier: {}}"}, func(d *model.Demand) {
			d.TaskCount, d.Parallelism, d.Gang, d.Barriers = 6000, 6000, 6000, true
		}},
		"hosts file": {parts{group: "taskCount: 2, taskCountPerNode: 1, requireHostsFile: true"}, func(d *model.Demand) {
			d.TaskCount, d.Parallelism, d.Gang, d.TasksPerNode = 2, 2, 2, 1
		}},
		"retries": {
			parts{spec: "maxRunDuration: 1m, maxRetryCount: 2, lifecyclePolicies: {action: RETRY_TASK, actionCondition: {exitCodes: [9, 3]}}"},
			func(d *model.Demand) {
				d.MaxRunDuration = model.Duration(time.Minute)
				d.Retry = model.RetryPolicy{MaxRetries: 2, Only: []int{3, 9}}
			},
		},
		"no retry": {
			parts{spec: "lifecyclePolicies: {action: FAIL_TASK, actionCondition: {exitCodes: 3}}"},
			func(d *model.Demand) { d.Retry.Except = []int{3} },
		},
		"one task has its VM's GPUs": {parts{policy: "machineType: a3-highgpu-8g"}, func(d *model.Demand) { d.PerTask.Devices = gpus("nvidia-h100-80gb", 8) }},
		"tasks share out a VM's GPUs": {parts{policy: "machineType: a3-highgpu-8g", group: "taskCount: 4"}, func(d *model.Demand) {
			d.TaskCount, d.Parallelism, d.PerTask.Devices = 4, 4, gpus("nvidia-h100-80gb", 2)
		}},
		"accelerators": {parts{policy: "accelerators: {type: nvidia-tesla-t4, count: 2}"}, func(d *model.Demand) { d.PerTask.Devices = gpus("nvidia-tesla-t4", 2) }},
		"features": {
			parts{
				runnables: "{container: {imageUri: debian}}", policy: "disks: {deviceName: d, existingDisk: old}",
				spec: "volumes: [{mountPath: /a, gcs: {remotePath: b/in}}, {mountPath: /b, nfs: {server: s, remotePath: /x}}, {mountPath: /c, deviceName: d}]",
			},
			func(d *model.Demand) {
				d.Features = []model.Feature{"bucket:b", model.FeatureContainers, "disk:old", model.FeatureMounts, model.FeatureNFS}
			},
		},
		"reservation":    {parts{policy: "reservation: projects/q/reservations/r"}, func(d *model.Demand) { d.Reservation = "projects/q/reservations/r" }},
		"no reservation": {parts{policy: "reservation: NO_RESERVATION"}, func(d *model.Demand) { d.Reservation = model.NoReservation }},
		"skip quota":     {parts{job: "labels: {goog-batch-skip-quota-check: true}"}, func(d *model.Demand) { d.SkipQuota = true }},
		"keep quota":     {parts{job: "labels: {goog-batch-skip-quota-check: false}"}, func(*model.Demand) {}},
		"labels":         {parts{job: "labels: {candor-queue: gpu, candor-min-available: 1}"}, func(d *model.Demand) { d.Queue, d.Gang = "gpu", 1 }},
		"placement": {
			parts{job: `candor: {exclusive: true, nodes: "n[2-3],n1", requiredNodes: n2, constraint: a|b, otherQueues: long, nice: 5}`},
			func(d *model.Demand) {
				d.Exclusive = true
				d.Nodes = []string{"n1", "n2", "n3"}
				d.RequiredNodes = []string{"n2"}
				d.Constraint = "a|b"
				d.OtherQueues = []string{"long"}
				d.Nice = 5
			},
		},
		"the candor object": {
			parts{job: `priority: 7, dependencies: {items: {b: FINISHED}}, candor: {queue: gpu, minAvailable: 1, devices: {huawei.com/Ascend910: 8},
				nodeSelector: {accelerator: 910}, excludeNodes: "n[3-4],n3", topologyKey: tor, after: {job: a}, beginTime: "2027-01-01T00:00:00Z", hold: true}`},
			func(d *model.Demand) {
				d.Priority, d.Queue, d.Gang, d.TopologyKey, d.Hold = 7, "gpu", 1, "tor", true
				d.PerTask.Devices = gpus("huawei.com/Ascend910", 8)
				d.NodeSelector = map[string]string{"accelerator": "910"}
				d.ExcludeNodes = []string{"n3", "n4"}
				d.BeginTime = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
				d.After = []model.Dependency{{Job: "a", State: "SUCCEEDED"}, {Job: "b", State: "FINISHED", Fatal: true}}
			},
		},
	} {
		t.Run(title, func(t *testing.T) {
			want := model.Demand{PerTask: model.Resources{CPUMilli: 2000, MemoryMiB: 2000}, TaskCount: 1, Parallelism: 1}
			want.Defaults = model.Defaults{CPU: true, Memory: true}
			c.want(&want)
			if diff := cmp.Diff(want, parse(t, c.job.String()).Demand()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSecretsAreThoseOfOneTask(t *testing.T) {
	secret := func(id string) string { return "projects/p/secrets/" + id + "/versions/1" }
	env := func(id string) string { return "{secretVariables: {V: " + secret(id) + "}}" }
	job := parse(t, parts{
		group: "taskEnvironments: [" + env("t0") + ", " + env("t1") + "]", spec: "environment: " + env("all"),
		runnables: "{environment: " + env("all") + ", container: {imageUri: debian, username: me, password: " + secret("pw") + "}}",
	}.String())
	if diff := cmp.Diff([]string{secret("all"), secret("pw"), secret("t1")}, job.Secrets(1)); diff != "" {
		t.Error(diff)
	}
}

func TestNotApplied(t *testing.T) {
	const a = "allocationPolicy."
	both := func(paths ...string) [2][]string { return [2][]string{paths, paths} }
	for text, want := range map[string][2][]string{ // on own nodes, and on VMs
		parts{}.String(): both(),
		parts{job: "labels: {goog-batch-skip-quota-check: true}, candor: {queue: q, hold: true}, dependencies: {items: {a: FAILED}}"}.String(): both(),
		parts{job: "candor: {profile: none, profileInterval: 1s}"}.String():                                                                    both("candor.profileInterval"),
		parts{job: "labels: {candor-profile: all}"}.String():                                                                                   both(),
		parts{job: "labels: {goog-batch-skip-quota-check: yes}"}.String():                                                                      both("labels.goog-batch-skip-quota-check"),
		parts{policy: "reservation: h100"}.String():                                                                                            both(),
		parts{job: "logsPolicy: {logsPath: /x}"}.String():                                                                                      both("logsPolicy.logsPath"),
		parts{job: "allocationPolicy: {instances: [{}, {}]}"}.String():                                                                         both(a + "instances[1]"),
		parts{policy: "machineType: g2-standard-4"}.String():                                                                                   both(),
		parts{job: "allocationPolicy: {location: {allowedLocations: regions/us-east1}}"}.String():                                              {{a + "location"}},
		parts{policy: "machineType: e2-small, disks: {deviceName: d, newDisk: {}}"}.String():                                                   {{policy + ".machineType", policy + ".disks[0]"}},
		parts{runnables: `{container: {imageUri: a, options: "--rm --log-opt a=1 --log-opt b=$B"}}`}.String(): both(
			spec + ".runnables[0].container.options --log-opt"),
		readExample(t, "jobs/cloud-only-fields.json"): {
			{
				spec + ".computeResource.bootDiskMib", a + "location", a + "instances[0].instanceTemplate", a + "instances[0].installOpsAgent",
				a + "serviceAccount", a + "network", a + "tags", "labels.goog-batch-dynamic-workload-scheduler",
			},
			{"labels.goog-batch-dynamic-workload-scheduler"},
		},
	} {
		job := parse(t, text)
		if diff := cmp.Diff(want, [2][]string{job.NotApplied(), job.NotAppliedOnVMs()}); diff != "" {
			t.Errorf("%s\n%s", text, diff)
		}
	}
}
