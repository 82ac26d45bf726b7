package cli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v4"

	"github.com/candor-batch/candor/internal/shared/textfile"
)

// login is what `candor login` saves.
type login struct {
	URL     string `yaml:"url"` // or several, with commas between
	Token   string `yaml:"token"`
	Project string `yaml:"project,omitempty"` // the one that the token is for
	CAFile  string `yaml:"caFile,omitempty"`
}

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

// read takes keys in any letter case. Its errors quote nothing of the file, which holds a token.
func (l *login) read(path string) error {
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	var values map[string]string
	errForm := errors.New("it is not YAML with a url and a token")
	if yaml.Unmarshal([]byte(text), &values) != nil {
		return errForm
	}
	fields := map[string]*string{"url": &l.URL, "token": &l.Token, "project": &l.Project, "cafile": &l.CAFile}
	for key, value := range values {
		name := strings.ToLower(key)
		field, isKnown := fields[name]
		if !isKnown {
			return errors.New("it may have only the keys url, token, project and caFile, each once")
		}
		*field = value
		delete(fields, name)
	}
	if l.URL == "" {
		return errForm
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
