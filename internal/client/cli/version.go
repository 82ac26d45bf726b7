package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/shared/version"
	"github.com/candor-batch/candor/openapi/client"
)

// optionalRequestTimeout bounds a request whose answer a command can do without.
const optionalRequestTimeout = 2 * time.Second

func (a *app) versionCommand() *cobra.Command {
	return a.withJSONFlag(a.commandWithoutProject("version", "Print this program's version, and the server's if one answers", func(ctx context.Context, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, optionalRequestTimeout)
		defer cancel()
		server, _ := client.Decode[client.ServerVersion](a.api.GetVersion(ctx))
		if a.json {
			return a.printJSON(struct {
				Client string `json:"client"`
				Server string `json:"server,omitempty"`
			}{version.String(), server.Version})
		}
		text := "candor " + version.String() + "\n"
		if server.Version != "" {
			text += "server " + view.Escape(server.Version) + "\n"
		}
		return a.print(text)
	}))
}
