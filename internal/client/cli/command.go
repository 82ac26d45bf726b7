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

// withJSONFlag gives a command the --json flag.
func (a *app) withJSONFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

// show returns a function that prints a response in render's words. With --json it
// prints the body as the server sent it, so that a newer server's fields are not
// lost. It calls render in both cases, since callers also use it to see the answer.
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
		text := render(answer, time.Now())
		if a.json {
			return a.printJSON(raw)
		}
		return a.print(text)
	}
}

// printDocument prints a response whole, as YAML or JSON.
func (a *app) printDocument(response *http.Response, err error) error {
	raw, err := client.Decode[json.RawMessage](response, err)
	if err != nil {
		return err
	}
	return a.printRaw(raw)
}

// printRaw prints a document that has been read: as YAML, or as JSON with --json.
func (a *app) printRaw(raw json.RawMessage) error {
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
	return a.screen.write(view.EscapeJSON(out.Bytes()))
}

// fileContentType is sent with every file. The server itself works out whether it is JSON or YAML.
const fileContentType = "application/json"

// maxFileBytes is the server's limit on a request. The client checks it too, so
// that it does not read an endless input.
const maxFileBytes = 1 << 20

// readFile reads a file, or standard input for "-". Only the server parses files,
// so the API and the commands cannot disagree about what one means.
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

// inFile adds the file's name to an error in which the server refuses its contents.
func inFile(path string, err error) error {
	if refusedAs(err, "INVALID_ARGUMENT") {
		return fmt.Errorf("%s: %w", fileName(path), err)
	}
	return err
}

// optional returns a pointer to value, or nil for the zero value, which leaves it out of a query.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// sayDone returns a function that prints message if a response reports success.
func (a *app) sayDone(message string) func(*http.Response, error) error {
	return func(response *http.Response, err error) error {
		if _, err := client.Decode[struct{}](response, err); err != nil {
			return err
		}
		a.screen.say(view.Escape(message))
		return nil
	}
}
