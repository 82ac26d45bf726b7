package slurm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/shared/step"
)

const (
	// startTaskWord makes srun the start of one copy, on that copy's node. It does what only
	// the copy's own process can do, such as to learn its id, and then becomes the command.
	startTaskWord   = "--start-task"
	maxPrologBytes  = 1 << 20 // of its output
	taskErrorPrefix = "slurmstepd: error: "
)

// resourceLimits are those that --propagate may name.
var resourceLimits = map[string]int{
	"AS": unix.RLIMIT_AS, "CORE": unix.RLIMIT_CORE, "CPU": unix.RLIMIT_CPU, "DATA": unix.RLIMIT_DATA, "FSIZE": unix.RLIMIT_FSIZE,
	"MEMLOCK": unix.RLIMIT_MEMLOCK, "NOFILE": unix.RLIMIT_NOFILE, "NPROC": unix.RLIMIT_NPROC, "RSS": unix.RLIMIT_RSS, "STACK": unix.RLIMIT_STACK,
}

// starterArgs are what startTask is told for every copy.
func (r *stepRun) starterArgs() ([]string, error) {
	args := []string{startTaskWord, "--path", os.Getenv("PATH")}
	if namesProgram(r.taskProlog) {
		args = append(args, "--prolog", r.taskProlog)
	}
	names := splitList(strings.ToUpper(r.propagate))
	if runtime.GOOS != "linux" && !r.given["propagate"] { // Such a system's limits, as 256 open files, were not chosen for a node.
		names = nil
	}
	if slices.Contains(names, "ALL") {
		names = slices.Sorted(maps.Keys(resourceLimits))
	}
	for _, name := range names {
		if _, isKnown := resourceLimits[name]; isKnown {
			args = append(args, "--limit", fmt.Sprint(name, "=", inheritedLimit(resourceLimits[name])))
		} else if name != "NONE" {
			return nil, fmt.Errorf("--propagate: %.40q is not the name of a limit", name)
		}
	}
	return args, nil
}

// inheritedLimit returns a soft limit as srun's parent has set it.
func inheritedLimit(resource int) uint64 {
	var limit syscall.Rlimit
	if resource == unix.RLIMIT_NOFILE {
		// Go raises this limit as a program starts, and tells the old one to nobody. But it restores that for an exec, even one that fails.
		var raised syscall.Rlimit
		_ = syscall.Getrlimit(resource, &raised)
		_ = syscall.Exec("/", nil, nil)
		defer syscall.Setrlimit(resource, &raised) //nolint:errcheck // It is within the hard limit.
	}
	_ = syscall.Getrlimit(resource, &limit) // The resource is valid.
	return limit.Cur
}

// stepUmask is SLURM_UMASK, or else srun's own.
func stepUmask() int {
	if mask, err := strconv.ParseUint(os.Getenv("SLURM_UMASK"), 8, 9); err == nil {
		return int(mask)
	}
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return mask
}

// startTask returns only if the copy cannot start.
func startTask(s *session, args []string) error {
	err := becomeTask(s, args)
	s.say("%s%v", taskErrorPrefix, err)
	if failed, isExec := errors.AsType[*execError](err); isExec { // Slurm exits with the number of the error.
		errno, _ := errors.AsType[syscall.Errno](failed.err)
		return exit(errno)
	}
	return exit(1)
}

func becomeTask(s *session, args []string) error {
	flags := pflag.NewFlagSet(startTaskWord, pflag.ContinueOnError)
	path := flags.String("path", "", "where else to look for the program")
	prolog := flags.String("prolog", "", "a program to run first")
	input := flags.String("input", "", "a file to read")
	limits := flags.StringArray("limit", nil, "a soft limit, as NAME=VALUE")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		return errors.New("No command given to execute.")
	}
	syscall.CloseOnExec(step.StartedFD)
	syscall.Umask(stepUmask())
	if err := os.Setenv("SLURM_TASK_PID", strconv.Itoa(os.Getpid())); err != nil {
		return err
	}
	if err := runTaskProlog(s, *prolog); err != nil {
		return fmt.Errorf("--task-prolog: %w", err)
	}
	if err := redirectInput(*input); err != nil {
		return fmt.Errorf("Could not open stdin file: %w", err)
	}
	command := flags.Args()
	command[0] = findProgram(command[0], os.Getenv("PATH")+":"+*path)
	env := os.Environ()
	for _, limit := range *limits {
		setSoftLimit(limit)
	}
	return &execError{program: command[0], err: syscall.Exec(command[0], command, env)}
}

type execError struct {
	program string
	err     error
}

func (e *execError) Error() string {
	return "execve(): " + e.program + ": " + capitalize(e.err.Error())
}

// setSoftLimit takes NAME=VALUE. It goes as near to the value as the node's hard limit allows.
func setSoftLimit(text string) {
	name, digits, _ := strings.Cut(text, "=")
	resource, isKnown := resourceLimits[name]
	value, err := strconv.ParseUint(digits, 10, 64)
	var limit syscall.Rlimit
	if !isKnown || err != nil || syscall.Getrlimit(resource, &limit) != nil {
		return
	}
	limit.Cur = min(value, limit.Max)
	_ = syscall.Setrlimit(resource, &limit) // It is within the hard limit.
}

func redirectInput(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Dup2(int(file.Fd()), syscall.Stdin)
}

// runTaskProlog obeys the lines "export NAME=VALUE", "unset NAME" and "print TEXT" that a program writes.
func runTaskProlog(s *session, program string) error {
	if program == "" {
		return nil
	}
	prolog := exec.CommandContext(s.ctx, findProgram(program, os.Getenv("PATH")))
	prolog.Stderr = s.Err
	pipe, err := prolog.StdoutPipe()
	if err != nil {
		return err
	}
	if err := prolog.Start(); err != nil {
		return err
	}
	output, readErr := io.ReadAll(io.LimitReader(pipe, maxPrologBytes))
	_ = pipe.Close() // A program that has more to write fails.
	errs := []error{readErr, prolog.Wait()}
	for line := range bytes.Lines(output) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		switch name, value, _ := strings.Cut(strings.TrimSpace(rest), "="); verb {
		case "export":
			errs = append(errs, os.Setenv(name, value))
		case "unset":
			errs = append(errs, os.Unsetenv(name))
		case "print":
			fmt.Fprintln(s.Out, rest)
		}
	}
	return errors.Join(errs...)
}

// findProgram looks along a PATH. Otherwise the name is left to mean a file in the working folder.
func findProgram(name, path string) string {
	if strings.Contains(name, "/") {
		return name
	}
	for _, folder := range filepath.SplitList(path) {
		program := folder + "/" + name
		info, err := os.Stat(program)
		if folder != "" && err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return program
		}
	}
	return name
}
