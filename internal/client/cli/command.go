package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
)

// command returns a command that connects to the server, and finds the project, before it runs.
func (a *app) command(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return a.commandWithoutProject(use, short, func(ctx context.Context, args []string) error {
		// After any answer, the command's own request tells best what is wrong.
		if err := a.findProject(ctx); neverSent(err) {
			return err
		}
		return run(ctx, args)
	})
}

// commandWithoutProject returns a command that sends nothing before it runs.
func (a *app) commandWithoutProject(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.connect(); err != nil {
				return err
			}
			return run(cmd.Context(), args)
		},
	}
}

// jobCommand returns a command that calls run for each job that its arguments name.
func (a *app) jobCommand(use, short string, run func(context.Context, jobRef) error) *cobra.Command {
	cmd := a.command(use, short, func(ctx context.Context, args []string) error {
		return forEach(args, func(arg string) error {
			job, err := a.findJob(ctx, arg)
			if err != nil {
				return err
			}
			return run(ctx, job)
		})
	})
	cmd.ValidArgsFunction = a.completeJobs
	return cmd
}

// forEach calls do for each name and joins the errors. It stops early if the server
// is unreachable or refuses the token, since every other name would fail alike.
func forEach(names []string, do func(string) error) error {
	var failures []error
	for _, name := range names {
		err := do(name)
		if unreachable(err) || refusedAs(err, "UNAUTHENTICATED") {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// optional returns a pointer to value, or nil for the zero value, which leaves it out of a query.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
