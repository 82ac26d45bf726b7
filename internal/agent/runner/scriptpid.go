package runner

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

var shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// withOwnPID has a shell put the first script's process id into a variable, and then become the script.
// That costs an exec, so a task of an array gets the variable only if its script names it.
func (a *Attempt) withOwnPID(i int, args, env []string) []string {
	steps := a.task.Launch.Steps
	if i > 0 || steps == nil || !shellName.MatchString(steps.PIDVariable) {
		return args
	}
	isOfArray := a.task.TaskCount > 1 && !steps.AcrossNodes
	if isOfArray && !strings.Contains(a.spec.GetRunnables()[0].GetScript().GetText(), steps.PIDVariable) {
		return args
	}
	// A shell may drop the variables that it cannot name, such as bash's functions.
	dropped := slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return shellName.MatchString(name)
	})
	starter := []string{defaultShell, "-c", "export " + steps.PIDVariable + `=$$; exec "$@"`, "sh"}
	programs := []string{args[0], defaultShell}
	if len(dropped) > 0 {
		const envProgram = "/usr/bin/env"
		starter = slices.Concat(starter, []string{envProgram, "--"}, dropped)
		programs = append(programs, envProgram)
	}
	// An interpreter that cannot run must still fail the launch, and not the script.
	if slices.ContainsFunc(programs, func(path string) bool { return !a.isPlainProgram(path) }) {
		return args
	}
	return append(starter, args...)
}

func (a *Attempt) isPlainProgram(path string) bool {
	if !strings.HasPrefix(path, "/") || strings.Contains(path, "=") {
		return false
	}
	var stat unix.Stat_t
	err := a.asUser(func() error { return unix.Stat(path, &stat) })
	return err == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Mode&0o111 != 0
}
