package cli

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/client/slurm"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

// slurmHost gives Slurm's commands the app's settings and connection.
type slurmHost struct{ *app }

func (h slurmHost) AddFlags(flags *pflag.FlagSet) { h.addFlags(flags) }

func (h slurmHost) Connect() (*client.Client, error) {
	err := h.connect()
	return h.api, err
}

func (h slurmHost) Settings() (project, location, token string) {
	h.awaitProject(context.Background())
	return h.project, h.location, h.token
}

func (h slurmHost) Server() *url.URL {
	first, _, _ := strings.Cut(h.url, ",")
	server, _ := url.Parse(strings.TrimSpace(first)) // Connect has checked it.
	return server
}

func (h slurmHost) Submit(ctx context.Context, project, id string, file []byte) (warnings []string, err error) {
	h.project = project
	h.knowsProject = true
	job, err := h.createJob(ctx, file, runOptions{name: id})
	return job.warnings(), err
}

func (h slurmHost) Wait(ctx context.Context, name model.JobName) error {
	for {
		job, err := retryUntilAnswered(ctx, h.app, func() (client.JobSummary, error) {
			return h.poll(ctx, jobRef{project: name.Project, location: name.Location, id: name.ID}, nil, longPoll)
		})
		if err != nil || finished(job) {
			return err
		}
	}
}

func (a *app) runSlurm(name string, args []string) int {
	return slurm.Main(context.Background(), name, args, slurmHost{a}, slurm.Streams{In: a.stdin, Out: a.screen.stdout, Err: a.screen.stderr})
}

// slurmCommands returns placeholders that only appear in the help. Main runs the
// real commands itself, so that cobra never parses their options.
func slurmCommands() (all []*cobra.Command) {
	for _, name := range slurmspec.Commands {
		all = append(all, &cobra.Command{Use: name, Short: slurm.Summary(name), Long: "See: candor " + name + " --help", Run: func(*cobra.Command, []string) {}})
	}
	return all
}

func (a *app) linkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "slurm-links DIR", Short: "Make links in a folder, by which these commands go without \"candor\"", Args: checkArgs,
		Example: "  candor slurm-links ~/.local/bin",
		RunE: func(_ *cobra.Command, args []string) error {
			program, err := os.Executable()
			if err != nil {
				return err
			}
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			// An existing file, such as Slurm's own command, is reported and never replaced.
			var failures []error
			for _, name := range slurmspec.Commands {
				link := filepath.Join(args[0], name)
				if target, _ := os.Readlink(link); target != program {
					failures = append(failures, os.Symlink(program, link))
				}
			}
			return errors.Join(failures...)
		},
	}
}
