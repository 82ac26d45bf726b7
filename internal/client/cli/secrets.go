package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) secretCommand() *cobra.Command {
	var file string
	set := a.command("set SECRET", "Store standard input as a secret's next version", func(ctx context.Context, args []string) error {
		project, id, err := a.findSecret(args[0])
		if err != nil {
			return err
		}
		value, err := a.readSecret(file)
		if err != nil {
			return err
		}
		secret, err := client.Decode[client.Secret](a.api.SetSecret(ctx, project, id, client.SecretValue{Value: value}))
		if err != nil {
			return err
		}
		return a.print(view.Escape(fmt.Sprintf("%s/versions/%d", secret.Name, secret.Version)) + "\n")
	})
	set.Long = set.Short + ", and print the name that jobs use for it.\n\n" +
		"Standard input loses UTF-8's byte order mark and one line break at its end; --from-file keeps every byte.\n" +
		"The value is never an argument, which other users and the shell's history would see."
	set.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 { // checkArgs would quote the extra argument, which may be the secret.
			return fmt.Errorf("the value is not an argument; give it on standard input, or with --from-file")
		}
		return checkArgs(cmd, args)
	}
	set.Flags().StringVar(&file, "from-file", "", "store the exact bytes of this `file` (- for standard input)")

	list := a.withJSONFlag(a.command("list", "List the project's secrets, without their values", func(ctx context.Context, _ []string) error {
		return show(a, view.Secrets)(a.api.ListSecrets(ctx, a.project))
	}))
	remove := a.command("delete SECRET", "Remove a secret with all of its versions", func(ctx context.Context, args []string) error {
		project, id, err := a.findSecret(args[0])
		if err != nil {
			return err
		}
		return a.sayDone(args[0] + " is deleted")(a.api.DeleteSecret(ctx, project, id))
	})
	return commandGroup("secret", "Set, list or delete the secrets that jobs may use", set, list, remove)
}

// findSecret resolves a secret's id or full name.
func (a *app) findSecret(arg string) (project, id string, err error) {
	if parts := fullSecretName.FindStringSubmatch(arg); parts != nil {
		return parts[1], parts[2], nil
	}
	if !bareID.MatchString(arg) {
		return "", "", Usagef("a secret is named by an id of letters, digits, - and _, or as projects/P/secrets/ID")
	}
	return a.project, arg, nil
}

var fullSecretName = lazyregexp.New(`^projects/([^/.]+)/secrets/([^/.]+)$`)

func (a *app) readSecret(file string) (value []byte, err error) {
	if file != "" {
		value, err = a.readFile(file)
	} else {
		value, err = a.readHidden("Value: ")
	}
	if err == nil && len(value) == 0 {
		return nil, Usagef("the value is empty; give it on standard input, or with --from-file")
	}
	return value, err
}

// readHidden reads a line from a terminal without showing it, or else all of standard input without what an editor adds at its ends.
func (a *app) readHidden(prompt string) ([]byte, error) {
	if keyboard, isFile := a.stdin.(*os.File); isFile && term.IsTerminal(int(keyboard.Fd())) {
		fmt.Fprint(a.screen.stderr, prompt)
		defer fmt.Fprintln(a.screen.stderr)
		return term.ReadPassword(int(keyboard.Fd()))
	}
	value, err := a.readFile("-")
	value = bytes.TrimPrefix(value, []byte("\ufeff"))
	if line, ended := bytes.CutSuffix(value, []byte("\n")); ended {
		value = bytes.TrimSuffix(line, []byte("\r"))
	}
	return value, err
}
