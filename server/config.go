package server

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/janitor"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/server/auth"
)

// Config is how a server is set up. docs/server.md describes each setting.
type Config struct {
	Listen, AdvertiseURL, PeerURL string
	TLSCert, TLSKey, CAFile       string
	DataDir                       datadir.Dir
	DatabaseURL                   string

	// Buckets maps BUCKET or BUCKET/DIR to the folder that is served for it.
	Buckets map[string]string
	// StorageDir holds the projects' own buckets. If it is empty, the data folder does.
	StorageDir string

	NoAuth    bool
	RateLimit int
	// AdminToken and SecretKey are made and kept in the data folder if they are empty.
	AdminToken, SecretKey string

	// AgentProgram is candor-agent, which the local node and the pools' machines run. It is an open
	// file, so that they keep this server's version after an upgrade has replaced the programs.
	AgentProgram *os.File
	agentCopy    *os.File // nil unless copyAgentProgram has made one

	NoLocalNode bool
	LocalName   string
	LocalFlags  []string // of `candor agent`

	NodeLease               time.Duration
	MaxLogMiB               int64
	CloudPoll, SetupTimeout time.Duration

	Retention janitor.Retention
	// DiskReserveMiB is how much of a disk logs and uploads leave free. Zero is the default.
	DiskReserveMiB int64

	Logger *slog.Logger
}

// Check finds the mistakes that need no look at the machine.
func (c *Config) Check() error {
	for flag, text := range map[string]string{"advertise-url": c.AdvertiseURL, "peer-url": c.PeerURL} {
		if text != "" && !isWebURL(text) {
			return fmt.Errorf("--%s must be a URL such as https://batch.example.com, not %q", flag, text)
		}
	}
	switch {
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.NodeLease < time.Second:
		return fmt.Errorf("--node-lease must be at least 1s, not %v", c.NodeLease)
	case c.MaxLogMiB < 1 || c.MaxLogMiB > 1<<20:
		return fmt.Errorf("--max-log-mib must be from 1 to %d, not %d", 1<<20, c.MaxLogMiB)
	case c.DiskReserveMiB < 0 || c.DiskReserveMiB > 1<<30:
		return fmt.Errorf("--disk-reserve-mib must be from 0 to %d, not %d", 1<<30, c.DiskReserveMiB)
	case c.CloudPoll <= 0 || c.SetupTimeout <= 0 || c.RateLimit <= 0:
		return errors.New("--rate-limit, --cloud-poll and --setup-timeout must be positive")
	case strings.ContainsFunc(c.AdminToken, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("CANDOR_ADMIN_TOKEN must be printable ASCII without spaces")
	}
	return nil
}

// storageDir is the folder that holds the projects' own buckets.
func (c *Config) storageDir() string { return cmp.Or(c.StorageDir, c.DataDir.Path(datadir.Buckets)) }

// bucketNames lists the buckets of which all or a part is mapped to a folder.
func (c *Config) bucketNames() []string {
	var names []string
	for key := range c.Buckets {
		names = append(names, model.BucketOf(key))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return false
	}
	return u.Scheme == "http" || u.Scheme == "https"
}

// credential returns the given value, or else the one that the data folder keeps.
func credential(folder datadir.Dir, entry, given string) (string, error) {
	if given != "" {
		return given, nil
	}
	kept, err := folder.Read(entry)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		kept = auth.NewToken()
		return kept, folder.Write(entry, kept)
	case err == nil && kept == "":
		return "", fmt.Errorf("%s is empty: restore it, or remove it to have a new one made", folder.Path(entry))
	}
	return kept, err
}
