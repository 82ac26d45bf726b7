//go:build real

package agent

import (
	"archive/tar"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

// buildImage makes an image by running a script in busybox, with further lines of a Dockerfile.
func buildImage(t *testing.T, script string, lines ...string) string {
	name := "candor-test/" + strings.ToLower(t.Name())
	id := docker(t, "create", busybox, "sh", "-ec", script)
	docker(t, "start", "--attach", id)
	args := []string{"commit"}
	for _, line := range lines {
		args = append(args, "--change", line)
	}
	docker(t, append(args, id, name)...)
	docker(t, "rm", id)
	t.Cleanup(func() { docker(t, "rmi", name) })
	return name
}

// shellIn is shell for another image.
func shellIn(image, text string, fields ...string) string {
	return strings.Replace(shell(text, fields...), busybox, image, 1)
}

func TestAContainerOfTheTasksUserCanWriteWhereItExpectsTo(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	const write = `set -e; mkdir -p "$HOME/.config"; echo >here.log; echo $HOME $PWD $(whoami) $USER`
	spec := "volumes: [{deviceName: d, mountPath: /mnt/d}]\n" + runnables(
		shell("chmod 700 /mnt/d && "+write+"; bin/echo relative"),
		shell(write, "options: -w /new/folder -e HOME=/own/home"),
		shell(write, "options: -w /mnt/d --read-only"),
	)
	a := s.assign(spec, inSandbox(70001))
	a.prints("/candor/home / candor candor\nrelative\n/own/home /new/folder candor candor\n/candor/home /mnt/d candor\n")
	lacks(t, a.log(model.Notice), "HOME")
	s.assign(runnables(shell(`touch "$HOME/f" f && id -u`)), func(task *assignment) { task.RunAsNonRoot = true }).prints("65534\n")
}

func TestAnImagesWorkingFolderAndHomeKeepTheirFiles(t *testing.T) {
	t.Parallel()
	image := buildImage(t, `mkdir -p /closed/app /home/own; chmod 700 /closed; ln -s closed/app /app
		echo 'echo ran' >/app/run.sh; chmod +x /app/run.sh; echo settings >/home/own/rc`, "WORKDIR /app", "ENV HOME=/home/own")
	s, _ := connect(t, withDocker)
	s.assign(runnables(shellIn(image, "./run.sh >out && cat out ~/rc >~/new && cat ~/new")), inSandbox(70001)).prints("ran\nsettings\n")
}

func TestAFolderOfTheNodeIsNeverHandedOver(t *testing.T) {
	t.Parallel()
	image := buildImage(t, "mkdir /app; ln -s /app /alias", "WORKDIR /app")
	allowed := t.TempDir()
	onNode(t, allowed, "chmod 755 .; mkdir inner; echo node >f")
	s, _ := connect(t, withDocker)
	spec := runnables(
		shellIn(image, "cat f", "volumes: ['"+allowed+":/alias']"),
		shellIn(image, "cat f", "volumes: ['"+allowed+":/app']"),
		shellIn(image, "touch new && cat /ro/inner/f", "volumes: ['"+allowed+":/ro:ro', '"+allowed+":/ro/inner']"),
	)
	s.assign(spec, inSandbox(70001, allowed)).prints("node\nnode\nnode\n")
	s.assign(spec, func(task *assignment) { task.RunAsNonRoot = true }).prints("node\nnode\nnode\n")
	equal(t, onNode(t, allowed, "stat -c '%u %a' .; ls"), "0 755 f inner")
}

// ignoringRootFolder puts a proxy before the engine that drops / from archives, as later versions of Docker do.
func ignoringRootFolder(_ *server, n *node) {
	proxyEngine(n, func(r *http.Request) {
		if r.Method == http.MethodPut {
			r.Body = withoutRootFolder(r.Body)
			r.ContentLength = -1
		}
	})
}

func withoutRootFolder(archive io.Reader) io.ReadCloser {
	var kept bytes.Buffer
	in := tar.NewReader(archive)
	out := tar.NewWriter(&kept)
	for {
		header, err := in.Next()
		if err != nil {
			_ = out.Close()
			return io.NopCloser(&kept)
		}
		if header.Name != "/" {
			_ = out.WriteHeader(header)
			_, _ = io.Copy(out, in)
		}
	}
}

func TestWithAnEngineThatKeepsTheRootFolderAContainerStartsInItsHome(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker, ignoringRootFolder)
	spec := runnables(shell("echo >here.log && pwd"), shell("./bin/echo $PWD"))
	s.assign(spec, inSandbox(70001)).prints("/candor/home\n/\n")
}
