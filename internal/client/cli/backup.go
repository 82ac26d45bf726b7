package cli

import (
	"archive/zip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/secretkey"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) backupCommand() *cobra.Command {
	var withoutKey bool
	cmd := a.command("backup FILE", "Save the database, while jobs run", func(ctx context.Context, args []string) error {
		download, err := os.CreateTemp(filepath.Dir(args[0]), ".candor-backup-")
		if err != nil {
			return Usagef("%w", err)
		}
		defer func() {
			_ = download.Close()
			_ = os.Remove(download.Name())
		}()
		backup, err := a.downloadBackup(ctx, download)
		if err != nil {
			return err
		}
		key := ""
		if !withoutKey {
			key = a.findSecretKey(backup)
		}
		if err := saveBackup(args[0], backup, key); err != nil {
			return err
		}
		if key == "" {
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

// downloadBackup writes a new backup into file, and opens it as an archive.
func (a *app) downloadBackup(ctx context.Context, file *os.File) (*zip.Reader, error) {
	response, err := a.api.MakeBackup(ctx)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_, refusal := client.Read(response, nil)
		return nil, refusal
	}
	defer response.Body.Close()
	size, err := io.Copy(file, response.Body)
	if err != nil {
		return nil, fmt.Errorf("the backup broke off: %w", err)
	}
	backup, err := zip.NewReader(file, size)
	if err != nil {
		return nil, fmt.Errorf("the backup is incomplete: %w", err)
	}
	return backup, nil
}

// findSecretKey returns the key of the backup's secrets, or "" if this machine does not
// have it. The key can only be found locally, since no route of the server gives it out.
func (a *app) findSecretKey(backup *zip.Reader) string {
	// If the manifest cannot be read, the mark stays empty and no key matches.
	var manifest struct{ KeyMark string }
	text, _ := fs.ReadFile(backup, "manifest.json")
	_ = json.Unmarshal(text, &manifest)

	fromEnvironment := strings.TrimSpace(os.Getenv("CANDOR_SECRET_KEY"))
	fromFolder, _ := datadir.Dir(a.dataDir).Read(datadir.SecretKey)
	for _, key := range []string{fromEnvironment, fromFolder} {
		if secretkey.Key(key).Mark() == manifest.KeyMark {
			return key
		}
	}
	return ""
}

// saveBackup copies the archive to path atomically, and adds the key if there is one.
func saveBackup(path string, backup *zip.Reader, key string) error {
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // This does nothing once the file is in place.
	archive := zip.NewWriter(file)
	for _, entry := range backup.File {
		if err := archive.Copy(entry); err != nil {
			return err
		}
	}
	if key != "" {
		entry, err := archive.Create(datadir.SecretKey)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(entry, key); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
