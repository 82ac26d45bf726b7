//go:build slow

package guest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/test/rig"
)

// The machine begins with the first package. The second differs only in its version.
const (
	firstVersion  = "1.0.0"
	secondVersion = "1.0.1"
)

func TestMain(m *testing.M) {
	dir := rig.Must(os.MkdirTemp("", "candor-guest-"))
	code := 1
	if err := install(dir); err != nil {
		fmt.Fprintln(os.Stderr, "install the package in the machine of scripts/with-guest:", err)
	} else {
		code = m.Run()
	}
	_ = remove.Tree(dir)
	os.Exit(code)
}

// install builds the packages in dir, and installs the first. Its program also serves as the client out here.
func install(dir string) error {
	const script = `
		CANDOR_VERSION=$first ../../scripts/dist "$dir" linux/amd64
		CANDOR_VERSION=$second ../../scripts/dist "$dir" linux/amd64
		dpkg-deb --extract "$dir/candor_${first}_amd64.deb" "$dir"
		guest 'cat >first.deb' <"$dir/candor_${first}_amd64.deb"
		guest 'cat >second.deb' <"$dir/candor_${second}_amd64.deb"
		guest 'cat >install.sh' <testdata/install.sh
		guest bash install.sh`
	cmd := exec.Command("bash", "-ec", script)
	cmd.Env = append(os.Environ(), "dir="+dir, "first="+firstVersion, "second="+secondVersion)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	rig.Program = filepath.Join(dir, "usr/bin/candor")
	return nil
}
