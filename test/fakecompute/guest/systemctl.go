package guest

import (
	"fmt"
	"net/rpc"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/shared/remove"
)

func systemctl(vm Config, args []string) error {
	words := operands(args)
	if len(words) == 0 {
		return unsupported(args)
	}
	verb := words[0]
	now := slices.Contains(args, "--now")
	switch verb {
	case "daemon-reload", "reset-failed":
		return nil
	case "reboot":
		return reboot(vm, nil)
	case "poweroff", "halt":
		return powerOff(vm, nil)
	case "start", "restart", "enable":
		if err := vm.injectReboot(false); err != nil {
			return err
		}
	}
	steps := []string{verb}
	switch {
	case verb == "restart":
		steps = []string{"stop", "start"}
	case verb == "enable" && now:
		steps = append(steps, "start")
	case (verb == "disable" || verb == "mask") && now:
		steps = append(steps, "stop")
	}
	for _, name := range words[1:] {
		if !strings.Contains(name, ".") {
			name += ".service"
		}
		for _, step := range steps {
			if err := controlUnit(step, name, slices.Contains(args, "--quiet") || slices.Contains(args, "-q")); err != nil {
				return err
			}
		}
	}
	return nil
}

func controlUnit(verb, name string, quiet bool) error {
	link := filepath.Join(enabledDir, name)
	answer := func(yes bool, ifYes, ifNo string, status exitStatus) error {
		word, err := ifYes, error(nil)
		if !yes {
			word, err = ifNo, status
		}
		if !quiet {
			fmt.Println(word)
		}
		return err
	}
	switch verb {
	case "start":
		_, err := callInit("Start", name)
		return err
	case "stop":
		_, err := callInit("Stop", name)
		return err
	case "is-active", "status":
		active, err := callInit("IsActive", name)
		if err != nil {
			return err
		}
		return answer(active, "active", "inactive", 3)
	case "enable":
		u, err := readUnit(name)
		if err != nil || u.last("WantedBy") == "" { // As in systemd, such a unit has nothing to enable.
			return err
		}
		return writeFile(link, "", 0o644)
	case "disable", "mask":
		return remove.Tree(link)
	case "is-enabled":
		return answer(exists(link), "enabled", "disabled", 1)
	}
	return unsupported([]string{verb, name})
}

func callInit(method string, argument any) (reply bool, err error) {
	client, err := rpc.Dial("unix", initSocket)
	if err != nil {
		return false, err
	}
	defer client.Close()
	err = client.Call("init."+method, argument, &reply)
	return reply, err
}

// operands returns the arguments that are not options. The options in valued take a
// value, which is left out too.
func operands(args []string, valued ...string) []string {
	var words []string
	for i := 0; i < len(args); i++ {
		if slices.Contains(valued, args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			words = append(words, args[i])
		}
	}
	return words
}

// values returns the value of each use of an option.
func values(args []string, option string) []string {
	var found []string
	for i, arg := range args {
		if value, joined := strings.CutPrefix(arg, option+"="); joined {
			found = append(found, value)
		} else if arg == option && i+1 < len(args) {
			found = append(found, args[i+1])
		}
	}
	return found
}
