package cli

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/spec/syntax"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Print CANDOR_TOKEN, the login's token, or else the data folder's admin token",
		Example: `  curl -H "Authorization: Bearer $(candor token)" ` + defaultURL + "/candor/v1/nodes",
		Args:    checkArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := a.readSettings(); err != nil {
				return err
			}
			if a.token != "" {
				return a.print(a.token + "\n")
			}
			token, err := datadir.Dir(a.dataDir).Read(datadir.AdminToken)
			if err != nil {
				return Usagef("there is no admin token to print: %w\n`candor serve` makes one. If it uses another folder, give that as --data-dir.", err)
			}
			return a.print(token + "\n")
		},
	}
	cmd.AddCommand(a.createTokenCommand(),
		a.withJSONFlag(a.command("list", "List the tokens that have not expired", func(ctx context.Context, _ []string) error {
			return show(a, view.Tokens)(a.api.ListTokens(ctx))
		})),
		a.command("revoke ID...", "Revoke tokens; the nodes that have joined with one stay until `candor node remove`", func(ctx context.Context, args []string) error {
			return forEach(args, func(arg string) error {
				id, err := strconv.ParseInt(arg, 10, 64)
				if err != nil {
					return Usagef("ID is a number from `candor token list`")
				}
				return a.sayDone("token " + arg + " is revoked")(a.api.RevokeToken(ctx, id))
			})
		}),
		a.command("exchange", "Trade an OpenID Connect token in CANDOR_TOKEN for one that lasts a day", func(ctx context.Context, _ []string) error {
			return show(a, func(t client.Token, _ time.Time) string { return t.Token + "\n" })(a.api.ExchangeToken(ctx))
		}))
	return cmd
}

func (a *app) auditCommand() *cobra.Command {
	var last int
	cmd := a.command("audit", "List admins' changes and everyone's cancels and deletions, the newest last", func(ctx context.Context, _ []string) error {
		return show(a, view.Audit)(a.api.ReadAudit(ctx, &client.ReadAuditParams{PageSize: &last}))
	})
	cmd.Flags().IntVarP(&last, "last", "n", 100, "list the newest `N`, up to 1000")
	return a.withJSONFlag(cmd)
}

func (a *app) createTokenCommand() *cobra.Command {
	roles := []string{string(client.RoleViewer), string(client.RoleSubmitter), string(client.RoleAdmin), string(client.RoleAgent)}
	var user, role, project, unixUser, lifetime string
	cmd := a.command("create --user NAME --role ROLE", "Make a token and print it, this once", func(ctx context.Context, _ []string) error {
		request := client.TokenRequest{User: user, Role: client.Role(strings.ToLower(role)), Project: project, UnixUser: unixUser}
		if !request.Role.Valid() {
			return Usagef("--role is one of %s, not %q", strings.Join(roles, ", "), role)
		}
		if request.User == "" {
			if request.Role != client.RoleAgent {
				return Usagef("--user is missing: whose token is it?")
			}
			request.User = string(client.RoleAgent)
		}
		if lifetime != "" {
			span, err := (&syntax.Node{Kind: syntax.Scalar, Text: lifetime}).AsDuration()
			if err != nil || span <= 0 {
				return Usagef("--expires is a span of time such as 12h or 90d, not %q", lifetime)
			}
			request.Lifetime = *seconds(span)
		}
		created, err := client.Decode[client.Token](a.api.CreateToken(ctx, request))
		if err != nil {
			return err
		}
		return a.print(created.Token + "\n")
	})
	cmd.Flags().StringVar(&user, "user", "", "whom the token is for (an agent's needs none)")
	cmd.Flags().StringVar(&role, "role", "", "what it allows: "+strings.Join(roles, ", "))
	cmd.Flags().StringVar(&unixUser, "unix-user", "", "the Unix user whom its jobs run as on own nodes (default: its project's user)")
	cmd.Flags().StringVar(&lifetime, "expires", "", "how long it is good for, such as 90d (default: until it is revoked)")
	// This shadows the shared flag, so that CANDOR_PROJECT does not silently narrow a token.
	cmd.Flags().StringVar(&project, "project", "", "the one project that it is good for (default: all)")
	cobra.CheckErr(cmd.MarkFlagRequired("role"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}
