package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

// exitMisuse is sbatch's and srun's code for a bad option.
const exitMisuse = 255

// submission is a job that sbatch, salloc or srun has been asked for.
type submission struct {
	*session
	given  *options
	script string
	slurmspec.Script
	name model.JobName
	size size

	accountName, array, wrap, openMode, clusters          string
	export, exportFile, distribution, profile, frequency  string
	nodes, layout, nodeList, nodeFile, exclude, exclusive string
	partitions, reservations                              list
	limit, minLimit, signal, begin, deadline              string
	dependency, killOnInvalid, priority                   string
	nice                                                  int
	hold, useMinNodes, parsable, wait, quiet, testOnly    bool
}

var errHeterogeneous = errors.New("Candor does not support heterogeneous jobs; submit each part as a job of its own")

func sbatch(s *session, args []string) error {
	// The command line is read twice. The first reading finds the script, and the second
	// overrides the options in that script and in the environment.
	first := &submission{session: s}
	commandLine := first.options()
	clear(commandLine.inert) // The second reading gives the warnings and refusals.
	clear(commandLine.refused)
	if err := commandLine.parse(args); err != nil {
		return err
	}
	operands := commandLine.Args()
	isWrapped := commandLine.Changed("wrap")
	if commandLine.Arg(0) == ":" {
		s.complain("%v", errHeterogeneous)
		return exit(exitMisuse)
	}
	if len(operands) > 0 {
		operands[0] = findScript(operands[0])
	}

	b := &submission{session: s}
	if err := b.readScript(operands, first.wrap, isWrapped); err != nil {
		return err
	}
	if err := b.readOptions(args, commandLine); err != nil {
		return err
	}
	b.warnOfForeignDirectives()
	b.warnOfClusters()
	b.describeSubmitter()
	b.describeScript(operands, isWrapped)
	return b.submit()
}

// readOptions reads the script, the environment and the command line, each of which overrides those before it.
func (b *submission) readOptions(args []string, commandLine *options) error {
	environment := (&submission{session: b.session}).options()
	if err := environment.fromEnvironment(sbatchVariables); err != nil {
		return err
	}
	o := b.options()
	directivesErr := b.readDirectives(o)
	o.yieldTo(environment)
	if err := o.fromEnvironment(sbatchVariables); err != nil {
		return err
	}
	o.yieldTo(commandLine)
	if directivesErr != nil {
		clear(o.inert) // Warnings would only bury the mistakes.
	}
	if err := o.parse(args); err != nil {
		return err
	}
	return directivesErr
}

func (b *submission) warnOfClusters() {
	if !slices.Contains([]string{"", "all", slurmspec.ClusterName}, b.clusters) {
		b.warn("--clusters has no effect: %s", oneCluster)
	}
}

// findScript looks along PATH for a script that is not in the current folder.
func findScript(name string) string {
	if _, err := os.Stat(name); err == nil {
		return name
	}
	found, _ := exec.LookPath(name) // Opening the script reports that there is none.
	return cmp.Or(found, name)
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
	text, err := io.ReadAll(io.LimitReader(decoded, model.MaxJobBytes+1))
	b.script = strings.ReplaceAll(string(text), "\r\n", "\n")
	switch {
	case err != nil:
		return fmt.Errorf("line %d of the script cannot be read: %w", strings.Count(b.script, "\n")+1, err)
	case len(text) > model.MaxJobBytes:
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

func (b *submission) submit() error {
	if err := b.connect(); err != nil {
		return err
	}
	b.chooseProject()
	d, err := b.draft()
	if err != nil {
		return b.explainRefusal(err)
	}
	if b.testOnly {
		return b.explainRefusal(b.predict(d))
	}
	number, err := b.createJob(d)
	if err != nil {
		return b.explainRefusal(err)
	}
	b.announce(number)
	if !b.wait {
		return nil
	}
	if err := b.out.Flush(); err != nil {
		return err
	}
	if err := b.host.Wait(b.ctx, b.name); err != nil {
		return err
	}
	return b.exitAsJob(number)
}

// send submits the job, and says what the server has changed in it.
func (b *submission) send(ctx context.Context, d *draft) error {
	warnings, err := b.host.Submit(ctx, b.name.Project, b.name.ID, d.file())
	for _, warning := range warnings {
		b.warn("%s", warning)
	}
	return err
}

// createJob submits the job, and returns the number that it has got.
func (b *submission) createJob(d *draft) (int64, error) {
	if err := b.send(b.ctx, d); err != nil {
		return 0, err
	}
	atOnce := &client.WaitForJobParams{Timeout: new("0s")}
	job, err := client.Decode[model.JobSummary](b.api.WaitForJob(b.ctx, b.name.Project, b.name.Location, b.name.ID, atOnce))
	return job.Number, err
}

func (b *submission) announce(number int64) {
	switch {
	case b.parsable && b.clusters != "":
		b.print("%d;%s", number, slurmspec.ClusterName)
	case b.parsable:
		b.print("%d", number)
	case b.quiet:
	case b.clusters != "":
		b.print("Submitted batch job %d on cluster %s", number, slurmspec.ClusterName)
	default:
		b.print("Submitted batch job %d", number)
	}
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
