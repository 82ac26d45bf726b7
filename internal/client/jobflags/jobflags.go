// Package jobflags writes the job file that a command line stands for: a command with flags, or a
// file with flags that change it. It calls no server.
package jobflags

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/spec/gpus"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	groupPath     = "taskGroups[0]"
	specPath      = groupPath + ".taskSpec"
	cpuPath       = specPath + ".computeResource.cpuMilli"
	variablesPath = specPath + ".environment.variables"
	imagePath     = specPath + ".runnables[0].container.imageUri"
	devicesPath   = "candor.devices"
	workdirPath   = "candor.workdir"
	outputsPath   = "candor.outputs"

	// commandCPUMilli is what a command gets without --cpus. A job file gets Google's two CPUs.
	commandCPUMilli int64 = 1000
)

// scalarFlag is a flag that sets one field.
type scalarFlag struct {
	name, usage, path string
	read              func(text string) (any, error)
	// replaces is another field that says the same, and is removed.
	replaces string
}

var scalarFlags = []scalarFlag{
	{name: "cpus", usage: "each task gets `N` CPUs, such as 4 or 0.5 (default for a command: 1)", path: cpuPath, read: cpuMilli},
	{name: "memory", usage: "each task gets this `amount` of memory, such as 4G or 512M", path: specPath + ".computeResource.memoryMib", read: memoryMiB},
	{name: "gpus", usage: "each task gets `[TYPE:]N` GPUs; without TYPE, of whatever kind the cluster has", path: gpus.Path, read: gpuRequest, replaces: devicesPath},
	{name: "time", usage: "each task's time limit, as a `duration` such as 90m, 2d or 1:30:00", path: specPath + ".maxRunDuration", read: timeLimit},
	{name: "tasks", usage: "run `N` tasks, each with its own $BATCH_TASK_INDEX", path: groupPath + ".taskCount", read: taskCount},
	{name: "queue", usage: "the `queue` in which the job waits", path: "candor.queue", read: queueName, replaces: "labels.candor-queue"},
}

// Flags are the flags that describe a job.
type Flags struct {
	// Upload is the folder that becomes the tasks' working folder. The caller sends it, and calls Job.SetWorkdir.
	Upload string

	set                *pflag.FlagSet
	image              string
	variables, outputs []string
}

// Add adds the flags to a command's own.
func Add(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set}
	for _, flag := range scalarFlags {
		set.String(flag.name, "", flag.usage)
	}
	set.StringVar(&f.image, "image", "", "run the command in a container of this `image`")
	set.StringArrayVar(&f.variables, "env", nil, "set a variable as `NAME=VALUE`, or pass NAME on from here; may be repeated")
	set.StringVar(&f.Upload, "upload", "", "send this `folder`, less what .gitignore and .candorignore exclude, as each task's working folder")
	set.StringArrayVar(&f.outputs, "output", nil, "keep the files that match this `pattern`, such as 'results/**'; may be repeated")
	return f
}

// HasImage reports whether --image was given. Such a job needs no command.
func (f *Flags) HasImage() bool { return f.set.Changed("image") }

// Job is a job file that may have been written or changed by flags.
type Job struct {
	file     []byte           // the user's own; nil for a command
	document *syntax.Document // nil while no flag has changed the file
	// flagAt names the flag that has set the field at each path.
	flagAt map[string]string
}

// Bytes returns the file to submit. That of a command is JSON.
func (j *Job) Bytes() []byte {
	if j.document == nil {
		return j.file
	}
	return []byte(j.document.Text)
}

var shellName = lazyregexp.New(`^[A-Za-z_]\w*$`)

// ForCommand returns the job that runs a command with exactly these arguments.
func (f *Flags) ForCommand(command []string) (*Job, error) {
	if f.HasImage() && f.image == "" {
		return nil, errors.New("--image: needs the name of an image")
	}
	step, err := runnable(command, f.image)
	if err != nil {
		return nil, err
	}
	spec := map[string]any{"runnables": []any{step}, "computeResource": map[string]any{"cpuMilli": commandCPUMilli}}
	text, err := json.Marshal(map[string]any{"taskGroups": []any{map[string]any{"taskSpec": spec}}})
	if err != nil {
		return nil, err
	}
	job := &Job{flagAt: map[string]string{imagePath: "--image"}}
	job.document, err = syntax.Open(string(text), "taskGroups")
	if err != nil {
		return nil, err
	}
	return job, f.apply(job)
}

// ForFile returns a job file with the flags in place of its own values. Without flags, the file is not even read.
func (f *Flags) ForFile(file []byte) (*Job, error) {
	if f.HasImage() {
		return nil, errors.New("--image is for a command; in a job file, give the runnable a container")
	}
	job := &Job{file: file, flagAt: map[string]string{}}
	isChanged := slices.ContainsFunc(scalarFlags, func(flag scalarFlag) bool { return f.set.Changed(flag.name) }) ||
		slices.ContainsFunc([]string{"env", "upload", "output"}, f.set.Changed)
	if !isChanged {
		return job, nil
	}
	var err error
	job.document, err = syntax.Open(string(file), "taskGroups")
	if err != nil {
		return nil, err
	}
	if job.document.CheckEditable() != nil {
		if err := job.document.Flatten(); err != nil {
			return nil, fmt.Errorf("flags cannot change this file: %w", err)
		}
	}
	if f.set.Changed("tasks") && job.document.Find(groupPath+".taskEnvironments") != nil {
		return nil, errors.New("--tasks: the file has one task for each of its taskEnvironments")
	}
	if f.set.Changed("gpus") {
		if err := job.checkGPUsReplaceable(); err != nil {
			return nil, fmt.Errorf("--gpus: %w", err)
		}
	}
	return job, f.apply(job)
}

func (f *Flags) apply(job *Job) error {
	if f.set.Changed("upload") && f.Upload == "" {
		return errors.New("--upload: needs a folder, such as . for this one")
	}
	for _, flag := range scalarFlags {
		if !f.set.Changed(flag.name) {
			continue
		}
		if err := job.setScalar(flag, f.set.Lookup(flag.name).Value.String()); err != nil {
			return fmt.Errorf("--%s: %w", flag.name, err)
		}
	}
	startsInShell := job.file == nil && f.image == ""
	for _, text := range f.variables {
		if err := job.setVariable(text, startsInShell); err != nil {
			return fmt.Errorf("--env: %w", err)
		}
	}
	if err := job.addOutputs(f.outputs); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	return nil
}

func (j *Job) setScalar(flag scalarFlag, text string) error {
	value, err := flag.read(text)
	if err != nil {
		return err
	}
	if flag.replaces != "" {
		if err := j.set(flag.replaces, nil); err != nil {
			return err
		}
	}
	j.flagAt[flag.path] = "--" + flag.name
	return j.set(flag.path, value)
}

func (j *Job) setVariable(text string, startsInShell bool) error {
	name, value, err := variable(text)
	switch {
	case err != nil:
		return err
	case !utf8.ValidString(name) || !utf8.ValidString(value):
		return fmt.Errorf("%s is not UTF-8", syntax.Quote(name))
	case startsInShell && !shellName.MatchString(name):
		// The script that starts the command would drop such a variable.
		return fmt.Errorf("the name %s may hold only letters, digits and _; to set another, begin the command with env NAME=VALUE", syntax.Quote(name))
	}
	j.flagAt[variablesPath+syntax.PathKey(name)] = "--env"
	return cannotSet(variablesPath, j.document.SetEntry(variablesPath, name, value))
}

// addOutputs keeps the file's own patterns too, so that no flag loses a result.
func (j *Job) addOutputs(patterns []string) error {
	if len(patterns) == 0 {
		return nil
	}
	var all []any
	for _, own := range items(j.document.Find(outputsPath)) {
		pattern, err := own.AsText()
		if err != nil {
			return cannotSet(outputsPath, err)
		}
		all = append(all, pattern)
	}
	for _, pattern := range patterns {
		if !utf8.ValidString(pattern) {
			return fmt.Errorf("%s is not UTF-8", syntax.Quote(pattern))
		}
		j.flagAt[syntax.Index(outputsPath, len(all))] = "--output"
		all = append(all, pattern)
	}
	return j.set(outputsPath, all)
}

// SetWorkdir names the archive of the folder in Flags.Upload.
func (j *Job) SetWorkdir(url string) error {
	j.flagAt[workdirPath] = "--upload"
	return j.set(workdirPath, url)
}

func (j *Job) set(path string, value any) error { return cannotSet(path, j.document.Set(path, value)) }

func cannotSet(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s cannot be set in the file: %w", path, err)
}
