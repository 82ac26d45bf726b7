package localdb

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	binVariable = "CANDOR_POSTGRES_BIN"
	// oldestMajor is the oldest version of Postgres that Candor supports.
	oldestMajor = 14
)

// MissingError says that no usable Postgres is installed.
type MissingError struct {
	Searched []string
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("found no Postgres %d or newer in %s: install the package postgresql (Debian, Ubuntu) "+
		"or postgresql-server (Fedora, RHEL), set %s to the folder that holds initdb, or use --database-url",
		oldestMajor, strings.Join(e.Searched, ", "), binVariable)
}

// VersionError says that the data needs another major version of Postgres.
type VersionError struct {
	Dir       string
	Data      string // the major version that wrote it
	Installed int    // the newest that is installed
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("the data in %s is from Postgres %[2]s, but the Postgres found here is %[3]d: "+
		"install the package postgresql-%[2]s, set %[4]s to the folder that holds its initdb, or convert the data with pg_upgrade",
		e.Dir, e.Data, e.Installed, binVariable)
}

// installation is a folder of Postgres's programs.
type installation struct {
	bin   string
	major int
}

// findInstallations returns at least one, the newest first.
func findInstallations() ([]installation, error) {
	bins, searched := binFolders()
	var found []installation
	for _, bin := range bins {
		if major, ok := majorVersion(bin); ok && major >= oldestMajor {
			found = append(found, installation{bin, major})
		}
	}
	if len(found) == 0 {
		return nil, &MissingError{Searched: searched}
	}
	slices.SortStableFunc(found, func(a, b installation) int { return cmp.Compare(b.major, a.major) })
	return found, nil
}

func binFolders() (bins, searched []string) {
	if named := os.Getenv(binVariable); named != "" {
		bin, _ := filepath.Abs(named)
		return []string{bin}, []string{binVariable + "=" + named}
	}
	patterns := []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin"}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		bins = append(bins, matches...)
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		bins = append(bins, filepath.Dir(initdb))
	}
	return bins, append(patterns, "PATH")
}

// majorVersion is not ok for a folder with the client programs only.
func majorVersion(bin string) (major int, ok bool) {
	out, err := exec.Command(filepath.Join(bin, "initdb"), "--version").Output()
	if err == nil {
		_, err = fmt.Sscanf(string(out), "initdb (PostgreSQL) %d", &major)
	}
	return major, err == nil
}

// installationFor picks the one that can read data of the given major version.
func installationFor(found []installation, dir, major string) (installation, error) {
	for _, in := range found {
		if strconv.Itoa(in.major) == major {
			return in, nil
		}
	}
	return installation{}, &VersionError{Dir: dir, Data: major, Installed: found[0].major}
}
