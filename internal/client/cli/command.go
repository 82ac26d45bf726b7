package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

// command is a command that talks to the server.
func (a *app) command(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: takes, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.connect(); err != nil {
				return err
			}
			return run(cmd.Context(), args)
		},
	}
}

// jobCommand is a command that is run for each job that its arguments name.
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

// forEach goes on past the refusal of one name, but not past a failure that
// every name would meet.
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

// reading marks a command as one that can answer in JSON.
func (a *app) reading(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

// show prints a response as render words it or, with --json, as the server sent
// it: a newer server's fields are then not lost. Render sees the answer either way.
func show[T any](a *app, render func(T, time.Time) string) func(*http.Response, error) error {
	return func(response *http.Response, err error) error {
		raw, err := client.Decode[json.RawMessage](response, err)
		if err != nil {
			return err
		}
		var answer T
		if err := json.Unmarshal(raw, &answer); err != nil {
			return fmt.Errorf("read the server's answer: %w", err)
		}
		if text := render(answer, time.Now()); !a.json {
			return a.print(text)
		}
		return a.printJSON(raw)
	}
}

// printDocument prints a response whole, as YAML or JSON.
func (a *app) printDocument(response *http.Response, err error) error {
	raw, err := client.Decode[json.RawMessage](response, err)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(raw)
	}
	text, err := view.YAML(raw)
	if err != nil {
		return err
	}
	return a.print(text)
}

func (a *app) print(text string) error { return a.screen.write([]byte(text)) }

func (a *app) printJSON(value any) error {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return a.screen.write(view.TameJSON(out.Bytes()))
}

// anyFile is the Content-Type of a file, whose real form the server works out.
const anyFile = "application/json"

// maxFileBytes is the server's limit on a request, known here so that an
// endless input is refused too.
const maxFileBytes = 1 << 20

// readFile reads a file, or standard input for "-". What its bytes mean is for
// the server alone to say, so the API and the commands cannot disagree.
func (a *app) readFile(path string) ([]byte, error) {
	source := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, Usagef("%w", err)
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, Usagef("%w", err)
	case len(data) > maxFileBytes:
		return nil, Usagef("%s is larger than the limit of 1 MiB (%d bytes)", fileName(path), maxFileBytes)
	}
	return data, nil
}

func fileName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// inFile says which file the server found fault with.
func inFile(path string, err error) error {
	if refusedAs(err, "INVALID_ARGUMENT") {
		return fmt.Errorf("%s: %w", fileName(path), err)
	}
	return err
}

// optional leaves a zero value out of a query.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// sayDone confirms a change whose response has nothing to add.
func (a *app) sayDone(message string) func(*http.Response, error) error {
	return func(response *http.Response, err error) error {
		if _, err := client.Decode[struct{}](response, err); err != nil {
			return err
		}
		a.screen.say(view.Escape(message))
		return nil
	}
}
