package rig

import (
	"encoding/json"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/proto"
)

// Job returns a job file whose tasks run a script on one CPU. Each setting is YAML, such
// as "taskCount: 3". Its key decides whether it goes to the job, its group or its taskSpec.
func Job(script string, settings ...string) string {
	type object = map[string]any
	spec := object{"runnables": []any{object{"script": object{"text": script}}}, "computeResource": object{"cpuMilli": 1000, "memoryMib": 16}}
	group := object{"taskSpec": spec}
	job := object{"taskGroups": []any{group}}
	has := func(m proto.Message, key string) bool {
		return m.ProtoReflect().Descriptor().Fields().ByJSONName(key) != nil
	}
	for _, setting := range settings {
		var fields object
		if err := yaml.Unmarshal([]byte(setting), &fields); err != nil {
			panic(setting + ": " + err.Error())
		}
		for key, value := range fields {
			switch {
			case has(&batchpb.TaskSpec{}, key):
				spec[key] = value
			case has(&batchpb.TaskGroup{}, key):
				group[key] = value
			default:
				job[key] = value
			}
		}
	}
	return string(Must(json.Marshal(job)))
}

// Script returns a runnable in YAML, with any further fields.
func Script(text string, fields ...string) string {
	runnable := "{script: {text: " + string(Must(json.Marshal(text))) + "}"
	for _, field := range fields {
		runnable += ", " + field
	}
	return runnable + "}"
}
