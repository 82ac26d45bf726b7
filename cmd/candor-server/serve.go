//go:build linux

package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/cmd/internal/program"
	"github.com/candor-batch/candor/internal/client/cli"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/sibling"
	"github.com/candor-batch/candor/internal/spec/syntax"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/server"
	"github.com/candor-batch/candor/server/auth"
)

func serveCommand() *cobra.Command {
	var c server.Config
	cmd := program.Serve.New()
	cmd.Example = "  candor serve\n  candor serve --listen :8443 --tls-cert cert.pem --tls-key key.pem --no-local-node"
	flags := cmd.Flags()
	flags.StringVar(&c.Listen, "listen", "127.0.0.1:8080", "the address to serve on")
	flags.StringVar((*string)(&c.DataDir), "data-dir", string(datadir.Default()), "the data folder")
	flags.StringVar(&c.DatabaseURL, "database-url", "", "a Postgres to use in place of the data folder's")
	flags.BoolVar(&c.NoAuth, "no-auth", false, "ask for no token; on loopback only")
	flags.IntVar(&c.RateLimit, "rate-limit", auth.DefaultRate, "the requests a second that one token may make")
	flags.StringVar(&c.TLSCert, "tls-cert", "", "the certificate to serve, in PEM")
	flags.StringVar(&c.TLSKey, "tls-key", "", "its key")
	flags.StringVar(&c.CAFile, "ca-file", "", "the certificates that VMs are to trust for this server, in PEM")
	flags.StringVar(&c.AdvertiseURL, "advertise-url", "", "where other machines reach this server (default: the listen address)")
	flags.StringVar(&c.PeerURL, "peer-url", "", "where the other servers reach this one, if --advertise-url is a load balancer")
	c.Retention.Jobs = 60 * 24 * time.Hour
	flags.Var((*age)(&c.Retention.Jobs), "retention", "how long a finished job is kept; 0 for ever")
	flags.Var((*age)(&c.Retention.Logs), "log-retention", "how long its logs are (default: as long as the job)")
	flags.Var((*age)(&c.Retention.Profiles), "profile-retention", "how long its profile is (default: as long as the job)")
	flags.DurationVar(&c.NodeLease, "node-lease", 5*time.Minute, "how long a node may be silent before its tasks are given up")
	flags.Int64Var(&c.MaxLogMiB, "max-log-mib", 128, "how much log is kept of one attempt")
	flags.Int64Var(&c.DiskReserveMiB, "disk-reserve-mib", 0, "how much of a disk logs and uploads leave free (default: a quarter, up to 2048)")
	flags.DurationVar(&c.CloudPoll, "cloud-poll", provisioner.DefaultPoll, "how often a pool's cloud is read while jobs use it")
	flags.DurationVar(&c.SetupTimeout, "setup-timeout", provisioner.DefaultSetupTimeout, "how long a VM may take to boot, and for each step of its set-up")
	flags.BoolVar(&c.NoLocalNode, "no-local-node", false, "run no tasks on this machine")
	flags.StringVar(&c.LocalName, "local-name", "", `the local node's name (default "local", with a suffix beside other servers)`)
	flags.StringVar(&c.StorageDir, "storage-dir", "", "the folder for the projects' own buckets (default: buckets in the data folder)")
	var node program.NodeFlags
	localFlags := addLocalNodeFlags(flags, &node)
	return program.Daemon(cmd, func(ctx context.Context, logger *slog.Logger) (err error) {
		c.Buckets, err = servedBuckets(node.Buckets)
		if err != nil {
			return err
		}
		c.AdminToken = strings.TrimSpace(os.Getenv("CANDOR_ADMIN_TOKEN"))
		c.SecretKey = strings.TrimSpace(os.Getenv("CANDOR_SECRET_KEY"))
		c.LocalFlags = localFlags()
		c.Logger = logger
		if err := c.Check(); err != nil {
			return cli.Usagef("%v", err)
		}
		c.AgentProgram, err = openAgentProgram()
		if err != nil {
			return err
		}
		defer c.AgentProgram.Close()
		return server.Run(ctx, c)
	})
}

func openAgentProgram() (*os.File, error) {
	path, err := sibling.Path(sibling.Agent)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// servedBuckets reads the values of --bucket. As on a node, a name may have gs:// before it and slashes around it.
func servedBuckets(given []string) (map[string]string, error) {
	cleaned := make([]string, len(given))
	for i, pair := range given {
		cleaned[i] = pair
		if name, folder, isPair := strings.Cut(pair, "="); isPair && name != "" {
			cleaned[i] = path.Clean(model.TrimBucketURL(name)) + "=" + folder
		}
	}
	return program.Pairs("bucket", "NAME=DIR", cleaned)
}

// addLocalNodeFlags offers the flags of a node, and returns a function that
// spells those that were given as `candor agent` takes them.
func addLocalNodeFlags(flags *pflag.FlagSet, node *program.NodeFlags) func() []string {
	agentsName := map[string]string{}
	node.FlagSet().VisitAll(func(flag *pflag.Flag) {
		own := *flag
		if slices.Contains([]string{"cpus", "memory-mib", "label", "address"}, flag.Name) {
			own.Name = "local-" + flag.Name
		}
		agentsName[own.Name] = flag.Name
		flags.AddFlag(&own)
	})
	return func() (args []string) {
		flags.Visit(func(flag *pflag.Flag) {
			values := []string{flag.Value.String()}
			if list, repeats := flag.Value.(pflag.SliceValue); repeats {
				values = list.GetSlice()
			}
			for _, value := range values {
				if name := agentsName[flag.Name]; name != "" {
					args = append(args, "--"+name+"="+value)
				}
			}
		})
		return args
	}
}

// age is a flag for a span of time that may be in days.
type age time.Duration

func (a *age) Type() string { return "duration" }

func (a *age) String() string {
	if *a == 0 {
		return "0"
	}
	return fmt.Sprint(time.Duration(*a).Hours()/24, "d")
}

func (a *age) Set(text string) (err error) {
	var span time.Duration
	if text != "0" {
		span, err = (&syntax.Node{Kind: syntax.Scalar, Text: text}).AsDuration()
	}
	*a = age(span)
	return err
}
