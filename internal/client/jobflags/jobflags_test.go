package jobflags

import (
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"pgregory.net/rapid"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

// TestMain makes the properties repeatable. The flag -rapid.seed chooses other cases.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func flagsOf(t rapid.TB, args ...string) *Flags {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := Add(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	return flags
}

var someName = model.JobName{Project: "lab", Location: "local", ID: "job"}

// parsed reads a file as the server would.
func parsed(t rapid.TB, file []byte) *jobspec.Job {
	t.Helper()
	job, err := jobspec.Parse(file, someName)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, file)
	}
	return job
}

func canonical(t rapid.TB, file []byte) string {
	t.Helper()
	text, err := parsed(t, file).JSON(false)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// commandJob returns a command's job as the server reads it, and checks that --dry-run's file is the same job.
func commandJob(t rapid.TB, flags *Flags, command ...string) *jobspec.Job {
	t.Helper()
	job, err := flags.ForCommand(command)
	if err != nil {
		t.Fatal(err)
	}
	printed, err := view.YAML(job.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(canonical(t, job.Bytes()), canonical(t, []byte(printed))); diff != "" {
		t.Fatalf("the printed file is another job: %s", diff)
	}
	return parsed(t, job.Bytes())
}

func TestArgumentsArriveExactly(t *testing.T) {
	pieces := []string{
		"", " ", "a", "'", `"`, "$HOME", "${X}", "$(id)", "`id`", `\`, `\n`, "\n", "\r\n", "\r", "\t", "*", "~", "-n", "%s", "#", "a=b", ";", "{{x}}", "null", "010",
		"é", "\u00a0", "\u2028", "\ufeff", "\ufffd", "“x”", "\x1b[0m", "\x01", "\x7f", "\xe9", "\xff\xfe",
	}
	argument := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		arguments := rapid.SliceOfN(argument, 1, 5).Draw(t, "arguments")
		command := slices.Concat([]string{"printf", `%s\0`}, arguments)
		want := strings.Join(arguments, "\x00") + "\x00"

		script := commandJob(t, flagsOf(t), command...).Batch.GetTaskGroups()[0].GetTaskSpec().GetRunnables()[0].GetScript()
		container := commandJob(t, flagsOf(t, "--image=debian"), command...).Batch.GetTaskGroups()[0].GetTaskSpec().GetRunnables()[0].GetContainer()
		for _, cmd := range []*exec.Cmd{exec.Command("/bin/sh", "-c", script.GetText()), exec.Command(container.GetEntrypoint(), container.GetCommands()...)} {
			got, err := cmd.Output()
			if err != nil || string(got) != want {
				t.Fatalf("%q printed %q (%v), want %q", cmd.Args, got, err, want)
			}
		}
	})
}

func TestValuesAreReadAsPeopleTypeThem(t *testing.T) {
	for line, want := range map[string]string{
		"--tasks=1":         `"computeResource":{"cpuMilli":"1000","memoryMib":"2000"}`,
		"--tasks=12":        `"taskCount":"12"`,
		"--cpus=4":          `"cpuMilli":"4000"`,
		"--cpus=.5":         `"cpuMilli":"500"`,
		"--cpus=1.001":      `"cpuMilli":"1001"`,
		"--cpus=250m":       `"cpuMilli":"250"`,
		"--memory=4G":       `"memoryMib":"4096"`,
		"--memory=1.5 gb":   `"memoryMib":"1536"`,
		"--memory=512Mi":    `"memoryMib":"512"`,
		"--memory=1TiB":     `"memoryMib":"1048576"`,
		"--memory=1025k":    `"memoryMib":"2"`,
		"--memory=512":      `"memoryMib":"512"`,
		"--time=90m":        `"maxRunDuration":"5400s"`,
		"--time=1:30:00":    `"maxRunDuration":"5400s"`,
		"--time=00:08:09":   `"maxRunDuration":"489s"`,
		"--time=2-12":       `"maxRunDuration":"216000s"`,
		"--time=1-00:00:01": `"maxRunDuration":"86401s"`,
		"--time=1.5s":       `"maxRunDuration":"1.500s"`,
		"--gpus=1":          `"candor":{"gpus":"1"}`,
		"--gpus=h100:8":     `"candor":{"gpus":"h100:8"}`,
		"--queue=010":       `"candor":{"queue":"010"}`,
		"--env=A=b=$c,d":    `"variables":{"A":"b=$c,d"}`,
		"--env=A=":          `"variables":{"A":""}`,
		"--env=PASSED":      `"variables":{"PASSED":"on"}`,
		"--output=a,b/**":   `"outputs":["a,b/**"]`,
	} {
		t.Setenv("PASSED", "on")
		got, _ := commandJob(t, flagsOf(t, line), "true").JSON(false)
		if !strings.Contains(string(got), want) {
			t.Errorf("%s gave %s, want %s", line, got, want)
		}
	}
}

func TestABadValueNamesItsFlag(t *testing.T) {
	for line, want := range map[string]string{
		"--cpus=0":         "above 0",
		"--cpus=-1":        "above 0",
		"--cpus=1,5":       "such as 4 or 0.5",
		"--cpus=0.0001":    "above 0",
		"--cpus=":          `not ""`,
		"--memory=16":      "write 16G or 16M",
		"--memory=0G":      "above 0",
		"--memory=4X":      "such as 4G",
		"--time=90":        "has no unit",
		"--time=1:30":      "write 1h30m or 1m30s",
		"--time=1:75:00":   "must be a duration",
		"--time=9999-00":   "must be from",
		"--tasks=0":        "above 0",
		"--tasks=1-10":     "whole number",
		"--gpus=h100":      "such as l4:2",
		"--gpus=":          "such as l4:2",
		"--queue=":         "needs a name",
		"--image=":         "needs the name",
		"--upload=":        "needs a folder",
		"--env==1":         "NAME=VALUE",
		"--env=NEVER_SET_": "is not set here",
		"--env=a.b=1":      "only letters",
		"--env=A=\xff":     "not UTF-8",
		"--output=\xff":    "not UTF-8",
	} {
		_, err := flagsOf(t, line).ForCommand([]string{"true"})
		name, _, _ := strings.Cut(line, "=")
		if err == nil || !strings.HasPrefix(err.Error(), name+": ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", line, err, want)
		}
	}
}

func TestFlagsReplaceAFilesValues(t *testing.T) {
	const plain = `# A comment.
labels: {candor-queue: day}
candor: {devices: {nvidia-l4: 2}, outputs: log}
task_groups:
  - task_spec:
      max_run_duration: 1h
      compute_resource: {cpu_milli: 500}
      environment: {variables: {A_B: old, AB: "010", N: 1.10, EMPTY: }}
      runnables:
        - script: &step {text: "echo one\n"}
        - script: {text: "echo one\n"}
`
	const inJSON = `{"labels": {"candor-queue": "day"}, "candor": {"devices": {"nvidia-l4": 2}, "outputs": ["log"], "nodes": null}, // A comment.
		"taskGroups": {"taskSpec": {"maxRunDuration": "1h", "computeResource": {"cpuMilli": 500},
		"environment": {"variables": {"A_B": "old", "AB": "010", "N": 1.10, "EMPTY": ""}},
		"runnables": [{"script": {"text": "echo one\n"}}, {"script": {"text": "echo one\n"}},]}}}`
	want := canonical(t, []byte(`{candor: {queue: night, gpus: 1, outputs: [log, "*.pt"], workdir: "`+someWorkdir+`"}, taskGroups: [{taskSpec: {
		computeResource: {cpuMilli: 500, memoryMib: 1024}, environment: {variables: {A_B: "new\r\n", AB: "010", N: "1.10", EMPTY: "", a_b: "null"}},
		runnables: [{script: {text: "echo one\n"}}, {script: {text: "echo one\n"}}]}}]}`))
	for name, file := range map[string]string{
		"YAML":          plain,
		"BOM and CRLF":  "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"an alias":      strings.Replace(plain, `script: {text: "echo one\n"}`, "script: *step", 1),
		"JSON":          inJSON,
		"Python's dict": strings.NewReplacer(`"log"`, "'log'", "null", "None").Replace(inJSON),
	} {
		t.Run(name, func(t *testing.T) {
			flags := flagsOf(t, "--memory=1G", "--time=0", "--gpus=1", "--queue=night", "--env=A_B=new\r\n", "--env=a_b=null", "--output=*.pt", "--upload=.")
			job, err := flags.ForFile([]byte(file))
			if err != nil {
				t.Fatal(err)
			}
			if err := job.SetWorkdir(someWorkdir); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, canonical(t, job.Bytes())); diff != "" {
				t.Error(diff)
			}
		})
	}
}

var someWorkdir = "gs://candor-lab/uploads/" + strings.Repeat("a", 64) + ".tar.zst"

func TestAFileWithoutFlagsIsSentAsItIs(t *testing.T) {
	const file = "not: [a job\r\n"
	job, err := flagsOf(t).ForFile([]byte(file))
	if err != nil || string(job.Bytes()) != file {
		t.Errorf("got %v, %v", job, err)
	}
}

func TestAFlagThatAFileWouldIgnoreIsRefused(t *testing.T) {
	for _, line := range []string{"--tasks=3", "--image=debian"} {
		if _, err := flagsOf(t, line).ForFile([]byte("taskGroups: [{taskEnvironments: [{}]}]")); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}

func TestGPUsReplaceAllOfAFilesGPUsAndNoOtherDevice(t *testing.T) {
	const job = "taskGroups: [{taskSpec: {runnables: [{script: {text: x}}]}}]\n"
	for file, want := range map[string]string{
		job + "candor: {devices: {nvidia-l4: 2}}":                                                                          "",
		job + "candor: {devices: {nvidia-l4: 2, example.com/fpga: 1}}":                                                     "example.com/fpga",
		job + "allocationPolicy: {instances: [{policy: {accelerators: [{type: nvidia-l4, count: 1}]}}]}":                   "allocationPolicy",
		job + "allocationPolicy: {instances: [{policy: {machineType: g2-standard-4}}]}":                                    "allocationPolicy",
		job + "allocation_policy: {instanceFlexibilityPolicy: {instanceSelections: {a: {machineTypes: [g2-standard-4]}}}}": "allocationPolicy",
		job + "allocationPolicy: {instances: {policy: {machineType: e2-standard-4, accelerators: []}}}":                    "",
		"priority: high": "",
	} {
		for _, line := range []string{"--gpus=0", "--gpus=1"} {
			_, err := flagsOf(t, line).ForFile([]byte(file))
			if (err != nil) != (want != "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s beside %q gave %v, want %q", line, file, err, want)
			}
		}
	}
}

func TestARefusalNamesTheFlagOrTheUsersLine(t *testing.T) {
	job, err := flagsOf(t, "--tasks=200000").ForFile([]byte("\n\ntaskGroups:\n\n  - taskSpec: {runnables: [{script: {text: x}}]}\n\n\npriority: 100\n"))
	if err != nil {
		t.Fatal(err)
	}
	_, refusal := jobspec.Parse(job.Bytes(), someName)
	got := job.Reword(refusal.Error())
	if !strings.Contains(got, "\n  --tasks: must be") || !strings.Contains(got, "\n  priority (line 8): must be") {
		t.Errorf("%v became %s", refusal, got)
	}
}
