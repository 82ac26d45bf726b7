package program

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/client/cli"
	"github.com/candor-batch/candor/internal/shared/hangup"
)

// Daemon gives a command what `serve` and `agent` share: flags that can also come from
// the environment, a logger, and a context that ends with the first stop signal.
func Daemon(cmd *cobra.Command, run func(context.Context, *slog.Logger) error) *cobra.Command {
	var level slog.Level
	cmd.Flags().TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	asJSON := cmd.Flags().Bool("log-json", false, "write the log as JSON lines")
	cmd.Long = cmd.Short + ".\n\nEach flag is also a variable: --data-dir is CANDOR_DATA_DIR. There, commas separate a repeated flag's values."
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := fillFromEnvironment(cmd.Flags()); err != nil {
			return err
		}
		debug.SetGCPercent(usualGCPercent)
		options := &slog.HandlerOptions{Level: level}
		var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
		if *asJSON {
			handler = slog.NewJSONHandler(os.Stderr, options)
		}
		ctx, stop := hangup.UntilSignalled(cmd.Context())
		defer stop()
		return run(ctx, slog.New(handler))
	}
	return cmd
}

// fillFromEnvironment sets each flag that is not on the command line from its CANDOR_ variable.
func fillFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "CANDOR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		text := strings.TrimSpace(os.Getenv(name))
		if flag.Changed || text == "" {
			return
		}
		values := []string{text}
		if _, repeats := flag.Value.(pflag.SliceValue); repeats {
			values = strings.Split(text, ",")
		}
		for _, value := range values {
			if setErr := flags.Set(flag.Name, strings.TrimSpace(value)); setErr != nil {
				err = cli.Usagef("%s: %v", name, setErr)
			}
		}
	})
	return err
}
