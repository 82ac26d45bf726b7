package jobspec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/spec/jobspec"
)

func TestLooseFilesEqualCleanOnes(t *testing.T) {
	for _, c := range []struct{ loose, clean parts }{
		{parts{group: `task_count: "3"`}, parts{group: "taskCount: 3"}},
		{parts{group: "TASK-COUNT: 3.0"}, parts{group: "taskCount: 3"}},
		{parts{group: "schedulingPolicy: in-order"}, parts{group: "schedulingPolicy: IN_ORDER"}},
		{parts{group: "schedulingPolicy: 2"}, parts{group: "schedulingPolicy: IN_ORDER"}},
		{parts{group: "runAsNonRoot: Yes"}, parts{group: "runAsNonRoot: true"}},
		{parts{group: "taskCount: null"}, parts{}},
		{parts{spec: "maxRunDuration: 1h"}, parts{spec: "maxRunDuration: 3600s"}},
		{parts{spec: "maxRunDuration: {seconds: 90}"}, parts{spec: "maxRunDuration: 90s"}},
		{parts{spec: "environment: {variables: {V: 1.10, E: }}"}, parts{spec: `environment: {variables: {V: "1.10", E: ""}}`}},
		{parts{spec: "volumes: {gcs: {remotePath: 'gs://b/in'}, mountPath: /m}"}, parts{spec: "volumes: [{gcs: {remotePath: b/in}, mountPath: /m}]"}},
		{parts{runnables: "{barrier: }"}, parts{runnables: "{barrier: {}}"}},
		{parts{job: "labels: []"}, parts{}},
		{parts{job: "labels: , logsPolicy: , createTime: ", spec: "volumes: "}, parts{}},
		{parts{job: "name: old, uid: u, status: {state: NEW_STATE}, createTime: x"}, parts{}},
		{parts{job: "candor: {after: {job: a}, min_available: '1'}"}, parts{job: "candor: {after: [{job: a, state: SUCCEEDED}], minAvailable: 1}"}},
		{parts{job: "candor: {beginTime: '2027-01-01 01:00:00+01:00'}"}, parts{job: "candor: {beginTime: '2027-01-01T00:00:00Z'}"}},
	} {
		t.Run(c.loose.String(), func(t *testing.T) {
			if got, want := encode(t, parse(t, c.loose.String())), encode(t, parse(t, c.clean.String())); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestMistakesInReading(t *testing.T) {
	testMistakes(t, []mistake{
		{parts{group: "taskCont: 2"}, group + ".taskCont", "did you mean taskCount?"},
		{parts{group: "zzz: 2"}, group + ".zzz", "the fields here are taskSpec, taskCount"},
		{parts{group: "max_retry_count: 2"}, group + ".maxRetryCount", "move it to " + spec + ".maxRetryCount"},
		{parts{job: "queue: gpu"}, "queue", "move it to candor.queue"},
		{parts{job: "machineType: e2-small"}, "machineType", policy + ".machineType"},
		{parts{spec: "environment: {HOME: /}"}, spec + ".environment.HOME", "goes under " + spec + ".environment.variables"},
		{parts{group: "taskCount: 1, task_count: 2"}, group + ".taskCount", `given twice, first on line 1 as "taskCount"`},
		{parts{job: "labels: {a: b, a: c}"}, "labels.a", "given twice"},
		{parts{group: "taskCount: $N"}, group + ".taskCount", `"$N" is a placeholder`},
		{parts{group: "taskCount: {{n}}"}, group + ".taskCount", `"{{n}}" is a placeholder`},
		{parts{policy: "machineType: <TYPE>"}, policy + ".machineType", "is a placeholder"},
		{parts{group: "taskCount: "}, group + ".taskCount", "has no value"},
		{parts{spec: "maxRunDuration: "}, spec + ".maxRunDuration", "has no value"},
		{parts{runnables: `{script: {text: "#!/bin/bash\nset -e\necho\u00a0hello"}}`}, runnable + ".script.text", `"echo\u00a0hello" has a no-break space`},
		{parts{group: "taskCount: 2.5"}, group + ".taskCount", "whole number"},
		{parts{spec: "computeResource: {memoryMib: 2G}"}, spec + ".computeResource.memoryMib", "no unit"},
		{parts{spec: "maxRetryCount: 4294967297"}, spec + ".maxRetryCount", "out of range"},
		{parts{spec: "maxRunDuration: 60"}, spec + ".maxRunDuration", "has no unit"},
		{parts{policy: "provisioningModel: SPOTT"}, policy + ".provisioningModel", "did you mean SPOT?"},
		{parts{runnables: "{script: date}"}, runnable + ".script", `such as {"text": ...}`},
		{parts{runnables: "{script: {text: a}, barrier: {}}"}, runnable + ".barrier", "cannot stand beside script"},
		{parts{runnables: "{script: {text: [a, b]}}"}, runnable + ".script.text", "one string"},
		{parts{job: "candor: {beginTime: tomorrow}"}, "candor.beginTime", "with its zone"},
		{parts{job: "candor: {after: [{job: a, state: DONE}]}"}, "candor.after[0].state", "SUCCEEDED, FAILED, FINISHED or STARTED"},
	})
}

func TestNoBreakSpacesStayWhereTheyMayBeData(t *testing.T) {
	for _, script := range []string{
		"echo Bonjour\u00a0!", "cat <<END\n10\u00a0km\nEND", "echo '\n10\u00a0km'", "echo \\\n10\u00a0km", "#!/usr/bin/python3\nprint(\u00a0)\n\u00a0",
	} {
		job := parse(t, parts{runnables: fmt.Sprintf("{script: {text: %q}}", script)}.String())
		if got := job.Batch.GetTaskGroups()[0].GetTaskSpec().GetRunnables()[0].GetScript().GetText(); got != script {
			t.Errorf("%q became %q", script, got)
		}
	}
}

func TestAllMistakesComeAtOnceInOrder(t *testing.T) {
	var got []string
	for _, p := range refuse(t, `{
  "priority": 100,
  "task_groups": [{
    "taskCount": ${N},
    "taskSpec": {
      "runnables": [
        {"scrpt": {"text": "date"}},
        {"container": {}}
      ],
      "maxRetryCount": 11
    }
  }],
  "allocationPolicy": {"instances": [{ VM_RESOURCES }]}
}`) {
		got = append(got, fmt.Sprint(p.Line, " ", p.Path))
	}
	want := []string{
		"2 priority", "4 " + group + ".taskCount", "7 " + runnable + ".scrpt",
		"8 " + spec + ".runnables[1].container.imageUri", "10 " + spec + ".maxRetryCount", "13 allocationPolicy.instances[0]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBrokenSyntaxHasItsPathInCamelCase(t *testing.T) {
	got := refuse(t, "{\"task_groups\": [{\n\"task_count\": 1\n\"parallelism\": 1}]}")[0]
	if got.Path != group+".taskCount" || got.Line != 3 || !strings.Contains(got.Message, "comma is missing") {
		t.Errorf("got %q", got)
	}
}

func TestSizeLimit(t *testing.T) {
	text := parts{}.String()
	text += strings.Repeat(" ", jobspec.MaxBytes-len(text))
	parse(t, text)
	if got := refuse(t, text+" "); !strings.Contains(got[0].Message, "1 MiB") {
		t.Errorf("got %q", got)
	}
}

func TestRefusalsStayShort(t *testing.T) {
	long := strings.Repeat("x", 5000)
	_, err := jobspec.Parse([]byte("{"+strings.Repeat(`"`+long+`\u001b": 1,`, 100)+"}"), name)
	if text := err.Error(); len(text) > 10_000 || strings.Contains(text, "\x1b") || !strings.HasSuffix(text, "only 30 are listed") {
		t.Errorf("got %d bytes: %.500q", len(text), text)
	}
}

func TestReadLeavesValuesToComplete(t *testing.T) {
	job, err := jobspec.Read([]byte(parts{job: "priority: 100"}.String()))
	if err != nil {
		t.Fatal(err)
	}
	if got := problemsOf(t, job.Complete(name)); got[0].Path != "priority" {
		t.Errorf("got %q", got)
	}
}
