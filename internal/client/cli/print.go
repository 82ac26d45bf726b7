package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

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
