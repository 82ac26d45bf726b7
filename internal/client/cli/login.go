package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/shared/textfile"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) loginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "login URL",
		Short: "Save a server and a token for all later commands",
		Long: "Read a token from a prompt or standard input, check it, and save it with the URL for all later commands.\n\n" +
			"Flags and variables win over what is saved. The saved token is sent to no other server.",
		Example:           "  candor login https://candor.example.com",
		Args:              checkArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.logIn(cmd.Context(), args[0]) },
	}
}

func (a *app) logIn(ctx context.Context, url string) error {
	addresses, err := splitURLs(url)
	if err != nil {
		return err
	}
	path, err := loginPath()
	if err != nil {
		return err
	}
	a.url = strings.Join(addresses, ",")
	if a.token == "" {
		typed, err := a.readHidden("Token: ")
		if err != nil {
			return err
		}
		a.token = strings.TrimSpace(textfile.Decode(typed))
	}
	if a.token == "" {
		return Usagef("the token is empty; an admin makes one with `candor token create`")
	}
	if err := a.connect(); err != nil {
		return err
	}
	caller, err := client.Decode[client.Caller](a.api.GetCaller(ctx))
	if refusedAs(err, "UNAUTHENTICATED") {
		return Usagef("nothing was saved: %w", err)
	}
	if err != nil {
		return err
	}

	saved := login{URL: a.url, Token: a.token, Project: caller.Project}
	if a.caFile != "" {
		saved.CAFile, err = filepath.Abs(a.caFile)
		if err != nil {
			return err
		}
	}
	if err := saved.write(path); err != nil {
		return fmt.Errorf("save the login: %w", err)
	}
	a.screen.say(view.Escape(fmt.Sprintf("Logged in to %s as %s, %s of %s.", a.url, caller.User, caller.Role, cmp.Or(caller.Project, "all projects"))))
	for _, name := range []string{"CANDOR_URL", "CANDOR_TOKEN"} {
		if os.Getenv(name) != "" {
			a.screen.say(name + " is set in this shell, and wins over the login until you unset it.")
		}
	}
	return nil
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "Remove what `candor login` has saved; the token itself stays valid",
		Args: checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			path, err := loginPath()
			if err != nil {
				return err
			}
			err = os.Remove(path)
			switch {
			case errors.Is(err, fs.ErrNotExist):
				a.screen.say("You were not logged in.")
			case err != nil:
				return err
			default:
				a.screen.say("Logged out.")
			}
			return nil
		},
	}
}
