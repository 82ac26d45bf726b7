package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/shlex"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/openapi/client"
)

// exitMisuse is sbatch's and srun's code for a bad option.
const exitMisuse = 255

// submission is what sbatch has been asked for.
type submission struct {
	*session
	script string
	model.SlurmScript

	partition, project, reservation, exclude string
	limit, begin, dependency, array, export  string
	nodes, memory, memoryPerCPU              string
	gres, gpus, gpusPerNode                  string
	profile, frequency, openMode, wrap       string
	tasksPerNode                             int
	hold, parsable, wait, quiet              bool
}

func (b *submission) options() *options {
	o := b.session.options()
	o.misuse = exitMisuse
	o.SetInterspersed(false)
	o.StringVarP(&b.project, "account", "A", "", "the project")
	o.StringVarP(&b.array, "array", "a", "", "indexes such as 0-15, 1,3,5 or 1-99:2%4")
	o.StringVarP(&b.begin, "begin", "b", "", "the earliest start, such as 16:00 or now+1hour")
	o.StringVarP(&b.WorkDir, "chdir", "D", "", "the folder to run in")
	o.StringVar(&b.Comment, "comment", "", "any text")
	o.StringVarP(&b.Constraint, "constraint", "C", "", "labels that the nodes must have, with & between")
	o.IntVarP(&b.CPUsPerTask, "cpus-per-task", "c", 0, "CPUs for each task (default 1)")
	o.StringVarP(&b.dependency, "dependency", "d", "", "afterok:ID, afternotok:ID, afterany:ID or singleton")
	o.StringVarP(&b.Error, "error", "e", "", "the file for standard error")
	o.StringVarP(&b.exclude, "exclude", "x", "", "nodes to keep off")
	o.StringVar(&b.export, "export", "ALL", "the variables to pass on: ALL, NONE, NAME or NAME=VALUE, with commas between")
	o.StringVarP(&b.gpus, "gpus", "G", "", "GPUs for the whole job, as [TYPE:]COUNT")
	o.StringVar(&b.gpusPerNode, "gpus-per-node", "", "GPUs on each node, as [TYPE:]COUNT")
	o.StringVar(&b.gres, "gres", "", "devices on each node, as NAME[:TYPE][:COUNT]")
	o.BoolVarP(&b.hold, "hold", "H", false, "start nothing until it is released")
	o.StringVarP(&b.Input, "input", "i", "", "the file for standard input")
	o.StringVarP(&b.Name, "job-name", "J", "", "the name")
	o.StringVar(&b.memory, "mem", "", "memory on each node, such as 4G")
	o.StringVar(&b.memoryPerCPU, "mem-per-cpu", "", "memory for each CPU")
	o.StringVarP(&b.nodes, "nodes", "N", "", "how many nodes (default: the fewest that can hold the tasks)")
	o.IntVarP(&b.Tasks, "ntasks", "n", 0, "how many copies srun starts (default: one on each node)")
	o.IntVarP(&b.tasksPerNode, "ntasks-per-node", "", 0, "the same, for each node")
	o.StringVar(&b.openMode, "open-mode", "truncate", "or append")
	o.StringVarP(&b.Output, "output", "o", "", "the file for the output (default slurm-%j.out)")
	o.BoolVar(&b.parsable, "parsable", false, "print the job's id alone")
	o.StringVarP(&b.partition, "partition", "p", "", "the queue")
	o.StringVar(&b.profile, "profile", "", "the series to keep: all, none, task, energy, lustre or network")
	o.StringVar(&b.frequency, "acctg-freq", "", "seconds between samples, as task=SECONDS")
	o.BoolVarP(&b.quiet, "quiet", "Q", false, "print no id")
	o.StringVar(&b.reservation, "reservation", "", "the reservation to run in")
	o.StringVarP(&b.limit, "time", "t", "", "the time limit, such as 90, 1:30:00 or 2-0")
	o.BoolVarP(&b.wait, "wait", "W", false, "wait for the end, and exit with the job's code")
	o.StringVar(&b.wrap, "wrap", "", "a command to run in place of a script")
	o.ignore("Candor sends no mail", "mail-type= mail-user=")
	o.ignore("there is no QOS and no wckey", "qos/q= wckey=")
	o.BoolVar(&b.NoRequeue, "no-requeue", false, "fail, and do not start again, when preempted or when its node is stopped")
	o.ignore("a job is requeued when it is preempted or its node is stopped, and not when that is lost", "requeue")
	o.ignore("tasks are not bound to cores", "hint= mem-bind= gpu-bind= gres-flags=")
	o.ignore("#PBS lines are never read", "ignore-pbs")
	o.ignore("nothing more is logged", "verbose/v")
	o.aliases = map[string]string{"tasks-per-node": "ntasks-per-node", "workdir": "chdir"}
	o.unsupported = `batch bb bbf cluster-constraint clusters/M container contiguous core-spec/S cores-per-socket cpu-freq cpus-per-gpu deadline delay-boot
		distribution/m exclusive export-file extra-node-info/B get-user-env gid gpu-freq gpus-per-socket gpus-per-task kill-on-invalid-dep licenses/L
		mcs-label mem-per-gpu mincpus network nice no-kill/k nodefile/F nodelist/w ntasks-per-core ntasks-per-gpu ntasks-per-socket overcommit/O
		oversubscribe/s power prefer priority propagate reboot signal sockets-per-node spread-job switches test-only thread-spec threads-per-core
		time-min tmp uid use-min-nodes wait-all-nodes`
	return o
}

const sbatchVariables = `SBATCH_ACCOUNT=account SBATCH_ARRAY_INX=array SBATCH_CONSTRAINT=constraint SBATCH_ERROR=error SBATCH_EXPORT=export SBATCH_GPUS=gpus
	SBATCH_GPUS_PER_NODE=gpus-per-node SBATCH_GRES=gres SBATCH_INPUT=input SBATCH_JOB_NAME=job-name SBATCH_MEM_PER_CPU=mem-per-cpu SBATCH_MEM_PER_NODE=mem
	SBATCH_OPEN_MODE=open-mode SBATCH_OUTPUT=output SBATCH_PARTITION=partition SBATCH_PROFILE=profile SBATCH_ACCTG_FREQ=acctg-freq SBATCH_QOS=qos
	SBATCH_RESERVATION=reservation SBATCH_TIMELIMIT=time SBATCH_WAIT=wait`

func sbatch(s *session, args []string) error {
	// The command line is read twice: it names the script, and wins over that script's own options.
	first := &submission{session: s}
	given := first.options()
	clear(given.inert)
	if err := given.parse(args); err != nil {
		return err
	}
	b := &submission{session: s}
	o := b.options()
	if err := b.readScript(given.Args(), first.wrap, given.Changed("wrap")); err != nil {
		return err
	}
	if err := cmp.Or(b.readDirectives(o), o.fromEnvironment(sbatchVariables)); err != nil {
		return err
	}
	if given.Changed("mem") != given.Changed("mem-per-cpu") {
		b.memory, b.memoryPerCPU = "", ""
	}
	if err := o.parse(args); err != nil {
		return err
	}
	for name, count := range map[string]int{"ntasks": b.Tasks, "cpus-per-task": b.CPUsPerTask, "ntasks-per-node": b.tasksPerNode} {
		if o.Changed(name) && (count < 1 || count > maxCount) {
			return fmt.Errorf(`Invalid numeric value "%d" for --%s.`, count, name)
		}
	}
	b.name(given.Args(), given.Changed("wrap"))
	return b.submit()
}

func (b *submission) readScript(operands []string, wrap string, wrapped bool) error {
	source := b.In
	switch {
	case wrapped && len(operands) > 0:
		return errors.New("Script arguments not permitted with --wrap option")
	case wrapped:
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
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(encoding.UTF8Validator)), jobspec.MaxBytes+1))
	switch b.script = strings.ReplaceAll(string(text), "\r\n", "\n"); {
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

// readDirectives reads the #SBATCH lines before the first command, and warns of those that Slurm would pass over.
func (b *submission) readDirectives(o *options) error {
	begun, number := false, 0
	for line := range strings.Lines(b.script) {
		number++
		trimmed := strings.TrimSpace(line)
		begun = begun || trimmed != "" && trimmed[0] != '#'
		rest, isDirective := strings.CutPrefix(line, "#SBATCH")
		switch {
		case isDirective && begun:
			b.warn("line %d is ignored, as in Slurm: #SBATCH comes after the first command", number)
		case !isDirective && !begun && strings.HasPrefix(strings.ToUpper(trimmed), "#SBATCH"):
			b.warn("line %d is ignored, as in Slurm: #SBATCH must begin its line, in capitals", number)
		case isDirective:
			words, err := shlex.Split(rest)
			if err == nil {
				err = o.parseAmong(o.names(), words)
			}
			if err == nil && o.NArg() > 0 {
				err = fmt.Errorf("Invalid directive found in batch script: %s", o.Arg(0))
			}
			if _, said := errors.AsType[exit](err); err != nil && !said {
				b.complain("%v", err)
			}
			if err != nil {
				b.complain("that is in line %d of the script", number)
				return exit(exitMisuse)
			}
		}
	}
	return nil
}

func (b *submission) name(operands []string, wrapped bool) {
	b.SubmitDir, _ = os.Getwd()     // without one, the node says where it runs instead
	b.SubmitHost, _ = os.Hostname() // it is only shown
	mask := syscall.Umask(0)
	syscall.Umask(mask)
	b.Umask = fmt.Sprintf("%03o", mask)
	if !filepath.IsAbs(b.WorkDir) {
		b.WorkDir = filepath.Join(b.SubmitDir, b.WorkDir)
	}
	switch {
	case wrapped:
		b.Name = cmp.Or(b.Name, "wrap")
	case len(operands) == 0:
		b.Name = cmp.Or(b.Name, "sbatch")
	default:
		path, _ := filepath.Abs(operands[0]) // it has been opened
		b.Name, b.Args = cmp.Or(b.Name, filepath.Base(path)), operands[1:]
		b.Command = strings.Join(append([]string{path}, b.Args...), " ")
		b.Command = strings.ToValidUTF8(b.Command[:min(len(b.Command), 1024)], "")
	}
}

// misuse is a mistake in an option's value.
type misuse struct{ error }

func (b *submission) submit() error {
	if err := b.connect(); err != nil {
		return err
	}
	project, location, _ := b.host.Settings()
	name := model.JobName{Project: cmp.Or(b.project, project), Location: location, ID: jobID(b.Name)}
	file, err := b.jobFile()
	if err == nil {
		err = b.host.Submit(b.ctx, name.Project, name.ID, file)
	}
	var job model.JobSummary
	if err == nil {
		job, err = client.Decode[model.JobSummary](b.api.WaitForJob(b.ctx, name.Project, name.Location, name.ID, &client.WaitForJobParams{Timeout: new("0s")}))
	}
	if err != nil {
		return b.refusal(err)
	}
	if b.parsable {
		b.print("%d", job.Number)
	} else if !b.quiet {
		b.print("Submitted batch job %d", job.Number)
	}
	if !b.wait {
		return nil
	}
	if err := cmp.Or(b.out.Flush(), b.host.Wait(b.ctx, name)); err != nil {
		return err
	}
	return b.result(job.Number)
}

func (b *submission) refusal(err error) error {
	if _, said := errors.AsType[exit](err); said {
		return err
	} else if _, misused := errors.AsType[misuse](err); misused {
		b.complain("%v", err)
		return exit(exitMisuse)
	}
	switch text := err.Error(); {
	case strings.Contains(text, "candor.queue"):
		b.complain("invalid partition specified: %s", b.partition)
		err = errors.New("Invalid partition name specified")
	case strings.Contains(text, "candor.after"):
		b.complain("%s", text)
		err = errDependency
	}
	return fmt.Errorf("Batch job submission failed: %w", err)
}

// result is the highest exit code of the job's elements, and 1 for any other failure.
func (b *submission) result(number int64) error {
	jobs, err := b.jobs(query{refs: []ref{{number: number, task: -1}}})
	code := 0
	for _, j := range jobs {
		if status, _ := exitOf(j.outcome); j.state != completed {
			code = max(code, status, 1)
		}
	}
	return cmp.Or(err, error(exit(code)))
}
