package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) consoleCommand() *cobra.Command {
	return a.command("console", "Print a link that signs a browser in to the console, once", func(ctx context.Context, _ []string) error {
		link, err := client.Decode[client.SignInLink](a.api.CreateSignInLink(ctx))
		if err != nil {
			return err
		}
		first, _, _ := strings.Cut(a.url, ",")
		return a.print(strings.TrimRight(strings.TrimSpace(first), "/") + link.Path + "\n")
	})
}
