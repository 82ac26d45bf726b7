package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

// exitMisuse is sbatch's and srun's code for a bad option.
const exitMisuse = 255

// submission is what sbatch has been asked for.
type submission struct {
	*session
	script string
	slurmspec.Script

	partition, project, reservation, exclude string
	limit, begin, dependency, array, export  string
	nodes, memory, memoryPerCPU              string
	gres, gpus, gpusPerNode                  string
	profile, frequency, openMode, wrap       string
	tasksPerNode                             int
	hold, parsable, wait, quiet              bool
}

func sbatch(s *session, args []string) error {
	// The command line is read twice. The first reading finds the script, and the second
	// overrides the options in that script and in the environment.
	first := &submission{session: s}
	commandLine := first.options()
	clear(commandLine.inert) // The second reading gives the warnings.
	if err := commandLine.parse(args); err != nil {
		return err
	}
	operands := commandLine.Args()
	isWrapped := commandLine.Changed("wrap")

	b := &submission{session: s}
	o := b.options()
	if err := b.readScript(operands, first.wrap, isWrapped); err != nil {
		return err
	}
	if err := b.readDirectives(o); err != nil {
		return err
	}
	if err := o.fromEnvironment(sbatchVariables); err != nil {
		return err
	}
	if commandLine.Changed("mem") != commandLine.Changed("mem-per-cpu") { // Either of them overrides both.
		b.memory = ""
		b.memoryPerCPU = ""
	}
	if err := o.parse(args); err != nil {
		return err
	}
	for name, count := range map[string]int{"ntasks": b.Tasks, "cpus-per-task": b.CPUsPerTask, "ntasks-per-node": b.tasksPerNode} {
		if o.Changed(name) && (count < 1 || count > maxCount) {
			return fmt.Errorf(`Invalid numeric value "%d" for --%s.`, count, name)
		}
	}
	b.describeSubmitter()
	b.describeScript(operands, isWrapped)
	return b.submit()
}

func (b *submission) readScript(operands []string, wrap string, isWrapped bool) error {
	source := b.In
	switch {
	case isWrapped && len(operands) > 0:
		return errors.New("Script arguments not permitted with --wrap option")
	case isWrapped:
		b.script = "#!/bin/sh\n" + wrap + "\n"
		return nil
	case len(operands) > 0:
		file, err := os.Open(operands[0])
		if err != nil {
			return fmt.Errorf("Unable to open file %s", operands[0])
		}
		defer file.Close()
		source = file
	}
	decoded := transform.NewReader(source, unicode.BOMOverride(encoding.UTF8Validator))
	text, err := io.ReadAll(io.LimitReader(decoded, jobspec.MaxBytes+1))
	b.script = strings.ReplaceAll(string(text), "\r\n", "\n")
	switch {
	case err != nil:
		return fmt.Errorf("line %d of the script cannot be read: %w", strings.Count(b.script, "\n")+1, err)
	case len(text) > jobspec.MaxBytes:
		return errors.New("the script is larger than the limit of 1 MiB")
	case strings.TrimSpace(b.script) == "":
		return errors.New("Batch script is empty!")
	case !strings.Contains(b.script, "\n") && strings.Contains(b.script, "\r"):
		return errors.New("the script's lines end in carriage returns alone; save it with Unix line breaks")
	case !strings.HasPrefix(b.script, "#!"):
		b.complain("This does not look like a batch script.  The first")
		b.complain("line must start with #! followed by the path to an interpreter.")
		return errors.New("For instance: #!/bin/sh")
	}
	return nil
}

// describeSubmitter records the folder, host and umask with which sbatch runs.
func (b *submission) describeSubmitter() {
	b.SubmitDir, _ = os.Getwd()     // Without one, the job runs in a folder of its own.
	b.SubmitHost, _ = os.Hostname() // It is only shown.
	if !filepath.IsAbs(b.WorkDir) {
		b.WorkDir = filepath.Join(b.SubmitDir, b.WorkDir)
	}
	mask := syscall.Umask(0) // Setting the umask is the only way to read it.
	syscall.Umask(mask)
	b.Umask = fmt.Sprintf("%03o", mask)
}

// maxCommandBytes bounds the command line that listings show.
const maxCommandBytes = 1024

// describeScript records the script's arguments, and names the job after it by default.
func (b *submission) describeScript(operands []string, isWrapped bool) {
	defaultName := "sbatch"
	switch {
	case isWrapped:
		defaultName = "wrap"
	case len(operands) > 0:
		path, _ := filepath.Abs(operands[0]) // The file has been opened, so the path is good.
		defaultName = filepath.Base(path)
		b.Args = operands[1:]
		command := strings.Join(append([]string{path}, b.Args...), " ")
		b.Command = model.Truncate(strings.ToValidUTF8(command, ""), maxCommandBytes)
	}
	b.Name = cmp.Or(b.Name, defaultName)
}

// misuse is a mistake in an option's value.
type misuse struct{ error }

func (b *submission) submit() error {
	if err := b.connect(); err != nil {
		return err
	}
	project, location, _ := b.host.Settings()
	name := model.JobName{Project: cmp.Or(b.project, project), Location: location, ID: jobID(b.Name)}
	number, err := b.createJob(name)
	if err != nil {
		return b.explainRefusal(err)
	}
	switch {
	case b.parsable:
		b.print("%d", number)
	case !b.quiet:
		b.print("Submitted batch job %d", number)
	}
	if !b.wait {
		return nil
	}
	if err := b.out.Flush(); err != nil {
		return err
	}
	if err := b.host.Wait(b.ctx, name); err != nil {
		return err
	}
	return b.exitAsJob(number)
}

// createJob submits the job, and returns the number that it has got.
func (b *submission) createJob(name model.JobName) (int64, error) {
	file, err := b.jobFile()
	if err != nil {
		return 0, err
	}
	if err := b.host.Submit(b.ctx, name.Project, name.ID, file); err != nil {
		return 0, err
	}
	atOnce := &client.WaitForJobParams{Timeout: new("0s")}
	job, err := client.Decode[model.JobSummary](b.api.WaitForJob(b.ctx, name.Project, name.Location, name.ID, atOnce))
	return job.Number, err
}

var dependencyField = regexp.MustCompile(`candor\.after[^:]*`)

// explainRefusal words a failed submission as Slurm does.
func (b *submission) explainRefusal(err error) error {
	if isExit(err) {
		return err
	}
	if _, misused := errors.AsType[misuse](err); misused {
		b.complain("%v", err)
		return exit(exitMisuse)
	}
	switch text := err.Error(); {
	case strings.Contains(text, "candor.queue"):
		b.complain("invalid partition specified: %s", b.partition)
		err = errors.New("Invalid partition name specified")
	case strings.Contains(text, "candor.after"):
		// The user has written an option, and no file with fields and lines.
		b.complain("%s", dependencyField.ReplaceAllString(text, "--dependency"))
		err = errDependency
	}
	return fmt.Errorf("Batch job submission failed: %w", err)
}

// exitAsJob exits with the highest exit code of the job's elements, or with 1 for any other failure.
func (b *submission) exitAsJob(number int64) error {
	jobs, err := b.jobs(query{refs: []ref{{number: number, task: -1}}})
	if err != nil {
		return err
	}
	code := 0
	for _, j := range jobs {
		if j.state != completed {
			status, _ := exitOf(j.outcome)
			code = max(code, status, 1)
		}
	}
	return exit(code)
}
