package cli

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/secretkey"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) doctorCommand() *cobra.Command {
	var readyOnly bool
	cmd := a.reading(a.command("doctor", "Check the database, disks, clocks, nodes and pools", func(ctx context.Context, _ []string) error {
		if _, err := client.Read(a.api.CheckReadiness(ctx)); refusedAs(err, "UNAVAILABLE") {
			return a.printFindings([]model.Finding{{Subject: "server", Level: model.Broken, Message: err.Error()}})
		} else if err != nil || readyOnly {
			return err
		}
		began := time.Now()
		server, err := client.Decode[struct {
			Findings []model.Finding
			Time     time.Time
		}](a.api.Examine(ctx))
		if err != nil {
			return err
		}
		findings := server.Findings
		if skew := time.Since(server.Time).Abs(); skew > 2*time.Second+time.Since(began) {
			findings = append(findings, model.Finding{Subject: "clocks", Level: model.Warning, Message: fmt.Sprintf("this machine and the server differ by %v", skew.Round(time.Second))})
		}
		nodes, err := client.Decode[struct{ Nodes []model.Node }](a.api.ListNodes(ctx))
		if err != nil {
			return a.printFindings(append(findings, model.Finding{Subject: "nodes", Level: model.Broken, Message: err.Error()}))
		}
		pools, err := client.Decode[struct{ Warnings []string }](a.api.ListQuotas(ctx))
		if err != nil {
			return a.printFindings(append(findings, model.Finding{Subject: "pools", Level: model.Broken, Message: err.Error()}))
		}
		return a.printFindings(append(findings, view.ClusterFindings(nodes.Nodes, pools.Warnings)...))
	}))
	cmd.Flags().BoolVar(&readyOnly, "ready", false, "only check that the server takes jobs, which needs no token")
	return cmd
}

func (a *app) printFindings(findings []model.Finding) (err error) {
	if a.json {
		err = a.printJSON(map[string]any{"findings": findings})
	} else {
		err = a.print(view.Findings(findings))
	}
	if err == nil && slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Level == model.Broken }) {
		return errReported
	}
	return err
}

func (a *app) backupCommand() *cobra.Command {
	var withoutKey bool
	cmd := a.command("backup FILE", "Save the database, while jobs run", func(ctx context.Context, args []string) error {
		download, err := os.CreateTemp(filepath.Dir(args[0]), ".candor-backup-")
		if err != nil {
			return Usagef("%w", err)
		}
		defer func() { _, _ = download.Close(), os.Remove(download.Name()) }()
		response, err := a.api.MakeBackup(ctx)
		if err != nil || response.StatusCode != http.StatusOK {
			_, err = client.Decode[struct{}](response, err)
			return err
		}
		defer response.Body.Close()
		size, err := io.Copy(download, response.Body)
		if err != nil {
			return fmt.Errorf("the backup broke off: %w", err)
		}
		backup, err := zip.NewReader(download, size)
		if err != nil {
			return fmt.Errorf("the backup is incomplete: %w", err)
		}
		key := a.keyOf(backup)
		if withoutKey {
			key = ""
		}
		if err := saveBackup(args[0], backup, key); err != nil {
			return err
		} else if key == "" {
			a.screen.say("The backup lacks the key of the secrets. Keep CANDOR_SECRET_KEY, or secret-key in the server's data folder, beside it.")
		} else {
			a.screen.say("The backup has the key of the secrets: guard it as you would them.")
		}
		return nil
	})
	cmd.ValidArgsFunction = nil
	cmd.Flags().BoolVar(&withoutKey, "without-key", false, "leave out the key of the secrets, even if this machine has it")
	return cmd
}

// keyOf is the key that this machine has, if it is the backup's. No route gives it out.
func (a *app) keyOf(backup *zip.Reader) string {
	var manifest struct{ KeyMark string }
	text, _ := fs.ReadFile(backup, "manifest.json") // without it, no key matches
	_ = json.Unmarshal(text, &manifest)
	kept, _ := datadir.Dir(a.dataDir).Read(datadir.SecretKey)
	for _, key := range []string{strings.TrimSpace(os.Getenv("CANDOR_SECRET_KEY")), kept} {
		if secretkey.Key(key).Mark() == manifest.KeyMark {
			return key
		}
	}
	return ""
}

func saveBackup(path string, backup *zip.Reader, key string) error {
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // a no-op once it is in place
	archive := zip.NewWriter(file)
	for _, entry := range backup.File {
		err = errors.Join(err, archive.Copy(entry))
	}
	if key != "" && err == nil {
		var entry io.Writer
		if entry, err = archive.Create(datadir.SecretKey); err == nil {
			_, err = io.WriteString(entry, key)
		}
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
