package program

import (
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/shared/sibling"
)

// Command is a command that only one of the programs has.
type Command struct {
	use, short string
	program    string
}

// These are the commands that the client does not have itself.
var (
	Serve   = Command{"serve", "Run the server, with its own Postgres and this machine as a node", sibling.Server}
	Restore = Command{"restore FILE", "Fill an empty data folder from a backup", sibling.Server}
	Agent   = Command{"agent --server URL --token TOKEN", "Join this machine to a server as a node", sibling.Agent}
)

// New returns the command without flags or an action, for its own program to fill in.
func (c Command) New() *cobra.Command {
	return &cobra.Command{Use: c.use, Short: c.short}
}

// Elsewhere returns the command for the other programs. Running it, showing its help
// and completing it are all left to its own program.
func (c Command) Elsewhere() *cobra.Command {
	cmd := c.New()
	cmd.DisableFlagParsing = true
	cmd.RunE = func(*cobra.Command, []string) error { return c.exec() }
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		err := c.exec()
		cmd.PrintErrln("candor:", err)
		os.Exit(1) // Cobra gives a help function no way to fail.
	})
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		cobra.CompErrorln(c.exec().Error())
		return nil, cobra.ShellCompDirectiveError
	}
	return cmd
}

// exec replaces this process with the command's program, and returns only if that fails. The process
// keeps its id and its arguments, so systemd, signals and `ps` see no difference.
func (c Command) exec() error {
	path, err := sibling.Path(c.program)
	if err != nil {
		return err
	}
	err = syscall.Exec(path, os.Args, os.Environ())
	return fmt.Errorf("run %s: %w", path, err)
}
