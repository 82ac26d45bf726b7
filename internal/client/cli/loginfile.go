package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v4"
)

// login is what `candor login` saves.
type login struct {
	URL     string `yaml:"url"` // or several, with commas between
	Token   string `yaml:"token"`
	Project string `yaml:"project,omitempty"` // the one that the token is for
	CAFile  string `yaml:"caFile,omitempty"`
}

const maxLoginBytes = 64 << 10

// loginPath is the same on every system, which os.UserConfigDir is not.
func loginPath() (string, error) {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", Usagef("there is no folder for the login; set HOME or XDG_CONFIG_HOME")
		}
		dir = filepath.Join(home, ".config")
	}
	return filepath.Join(dir, "candor", "config.yaml"), nil
}

// readLogin returns an empty login if there is none. A service, or a command under su, may have no home or a closed one.
func readLogin() (saved login, err error) {
	path, err := loginPath()
	if err == nil {
		_, err = os.Stat(path)
	}
	if isAbsent := err != nil; isAbsent {
		return login{}, nil
	}
	if err := saved.read(path); err != nil {
		return login{}, Usagef("%s: %w\n`candor login URL` writes it anew, and `candor logout` removes it.", path, err)
	}
	return saved, nil
}

func (l *login) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxLoginBytes+1))
	if err != nil {
		return err
	}
	if len(text) > maxLoginBytes {
		return errors.New("it is larger than the limit of 64 KiB")
	}
	// The parser's own message is left out, because it may quote the token.
	if yaml.Unmarshal(text, l) != nil || l.URL == "" {
		return errors.New("it is not YAML with a url and a token")
	}
	return nil
}

// write replaces the file in one step. Only its owner can ever read it, whatever mode an earlier one had.
func (l *login) write(path string) error {
	text, err := yaml.Marshal(l)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer draft.Cleanup() //nolint:errcheck // It has work to do only after another error.
	if _, err := draft.Write(text); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

// isFor reports whether the login was saved for every server in a list. The spelling
// must agree, since two names for one host today may be two hosts tomorrow.
func (l *login) isFor(urls string) bool {
	own, ownErr := splitURLs(l.URL)
	given, givenErr := splitURLs(urls)
	isOther := func(address string) bool { return !slices.Contains(own, address) }
	return ownErr == nil && givenErr == nil && !slices.ContainsFunc(given, isOther)
}
