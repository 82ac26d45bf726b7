//go:build real

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

var static = []string{"CGO_ENABLED=0"}

// compiles runs a build. On a busy machine that can outlast the rig's waits, so only the limit of go test bounds it.
func compiles(t *testing.T, dir string, env []string, program string, args ...string) {
	t.Helper()
	cmd := rig.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func TestInstalledProgramsRunAJob(t *testing.T) {
	t.Parallel()
	f := rig.NewFolder(t)
	f.Write("job.json", rig.Job("echo installed"))
	compiles(t, checkout, nil, "scripts/dist", f.Path, "linux/amd64")
	succeeds(t, f.Path, nil, "sha256sum", "--check", "SHA256SUMS")
	// A stand-in for systemctl prints what it is asked.
	const dpkg = "PATH=$PWD/stand-ins:$PATH dpkg --root=$PWD/root --log=/dev/null --force-script-chrootless "
	succeeds(t, f.Path, nil, "sh", "-ec", "mkdir -p stand-ins root/var/lib/dpkg root/run/systemd/system && ln -s /bin/echo stand-ins/systemctl && tar -xzf candor_*.tar.gz")
	contains(t, succeeds(t, f.Path, nil, "sh", "-ec", dpkg+"--install candor_*.deb").Stdout, "daemon-reload")
	release := succeeds(t, f.Path, nil, "sh", "-ec", "dpkg-deb --field candor_*.deb Version").Stdout
	contains(t, succeeds(t, f.Path, nil, f.File("root/usr/bin/candor"), "--version").Stdout, release)
	succeeds(t, f.Path, nil, "git", "-c", "safe.directory=*", "clone", "--quiet", "file://"+checkout, "clone")
	compiles(t, f.File("clone"), append(static, "GOBIN="+f.Path), "go", "install", "-race=false", "./cmd/...")
	succeeds(t, f.Path, nil, "rm", "-rf", "clone")
	for _, program := range []string{f.File("root/usr/bin/candor"), rig.Must(filepath.Glob(f.File("candor_*/candor")))[0], f.File("candor")} {
		contains(t, succeeds(t, f.Path, nil, program, "run", "job.json").Stdout, "installed\n")
	}
	contains(t, succeeds(t, f.Path, nil, "sh", "-ec", dpkg+"--remove candor").Stdout, "disable --now")
	succeeds(t, checkout, nil, "promtool", "check", "rules", "deploy/alerts.yaml")
	compiles(t, checkout, append(static, "GOOS=darwin", "GOARCH=arm64"), "go", "build", "-race=false", "-o", os.DevNull, "./cmd/...")
}

// The test cannot pull images, so it builds its own. One holds this machine's Postgres. In
// another, a script stands in for the Go toolchain and hands over programs built outside.
func TestComposeRunsTheReadmesJob(t *testing.T) {
	t.Parallel()
	f := rig.NewFolder(t)
	compiles(t, checkout, static, "go", "build", "-race=false", "-buildvcs=false", "-o", f.File("built")+"/", "./cmd/...")
	succeeds(t, f.Path, nil, "bash", checkout+"/test/e2e/testdata/compose-images.sh")
	env := []string{"GO_IMAGE=candor-test/go", "BASE_IMAGE=candor-test/busybox", "POSTGRES_IMAGE=candor-test/postgres", "COMPOSE_PROJECT_NAME=candor-test", "DOCKER_BUILDKIT=0"}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(succeeds(t, checkout, env, "docker", "compose", "logs").Stdout)
		}
		succeeds(t, checkout, env, "docker", "compose", "down", "--volumes")
	})
	lines := regexp.MustCompile("(?s)```sh\n(docker compose up.*?)```").FindStringSubmatch(string(rig.Must(os.ReadFile(checkout + "/README.md"))))[1]
	contains(t, succeeds(t, checkout, env, "bash", "-ec", lines).Stdout, `"uid"`)
	succeeds(t, checkout, env, "docker", "compose", "exec", "-T", "candor", "candor", "wait", "hello")
	tasks := succeeds(t, checkout, env, "docker", "compose", "exec", "-T", "candor", "candor", "tasks", "hello").Stdout
	equal(t, "it ran on the worker", strings.Contains(tasks, "worker"), true)
}
