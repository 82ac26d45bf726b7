//go:build real

package agent

import (
	"archive/tar"
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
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

// A node writes to a container's layer itself, unless it cannot tell that the engine is on its machine, as behind a proxy.
func TestAContainerIsHandedOverAlikeWithAndWithoutTheEngine(t *testing.T) {
	t.Parallel()
	image := buildImage(t, `mkdir -p /srv/app /home/own; chown 5:6 /srv; chmod 2751 /srv; chmod 750 /srv/app; ln -s srv/app /app
		echo kept >/srv/app/f; chmod 604 /etc/passwd`, "ENV HOME=/home/own")
	const show = `stat -c '%n %a %u:%g' / /srv /srv/app /home ~ /etc /etc/passwd; cat /app/f 2>/dev/null; whoami`
	spec := runnables(shellIn(image, show), shellIn(image, show, "options: -w /app"), shellIn(image, show, "options: -w /srv/app/new"))
	var seen []string
	for _, way := range []func(*server, *node){func(*server, *node) {}, new(handoverCalls).watch} {
		s, _ := connect(t, withDocker, way)
		a := s.assign(spec, inSandbox(70001))
		a.ends("", 0)
		seen = append(seen, a.log(model.Stdout))
	}
	equal(t, seen[0], seen[1])
	contains(t, seen[0], "/ 1777 70001:", "/srv 2751 5:6\n/srv/app 750 70001:", "/etc/passwd 604 0:0\nkept\ncandor\n")
}

func TestAnImagesVolumeIsHandedOver(t *testing.T) {
	t.Parallel()
	image := buildImage(t, "mkdir /data; echo kept >/data/f", "WORKDIR /data", "VOLUME /data")
	s, _ := connect(t, withDocker)
	s.assign(runnables(shellIn(image, "cp f new && cat new")), inSandbox(70001)).prints("kept\n")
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

// handoverCalls counts the costly requests of a node to its engine.
type handoverCalls struct {
	// ignoresRootFolder drops / from archives, as later versions of Docker do.
	ignoresRootFolder bool
	creations, reads  atomic.Int64
}

func (c *handoverCalls) watch(_ *server, n *node) {
	proxyEngine(n, func(r *http.Request) {
		switch {
		case r.Method == http.MethodPut && c.ignoresRootFolder:
			r.Body = withoutRootFolder(r.Body)
			r.ContentLength = -1
		case strings.HasSuffix(r.URL.Path, "/containers/create"):
			c.creations.Add(1)
		case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/archive"):
			c.reads.Add(1)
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
	calls := &handoverCalls{ignoresRootFolder: true}
	s, _ := connect(t, withDocker, calls.watch)
	plain := shell("echo >here.log && pwd")
	relative := shell("./bin/echo $PWD")
	s.assign(runnables(plain, plain, relative, relative), inSandbox(70001)).prints("/candor/home\n/candor/home\n/\n/\n")
	equal(t, calls.creations.Load(), 6) // Only the first of each kind is made twice.
}

func TestAnImageIsReadOnceForEachUserAndHome(t *testing.T) {
	t.Parallel()
	calls := &handoverCalls{}
	s, _ := connect(t, withDocker, calls.watch)
	const show = `echo $(grep ^candor: /etc/passwd | cut -d: -f3,6) $(ls ~); touch ~/left`
	s.assign(runnables(shell(show), shell(show+" ~/too")), inSandbox(70001)).prints("70001:/candor/home\n70001:/candor/home\n")
	equal(t, calls.reads.Load(), 1)
	s.assign(runnables(shell(show), shell(show, "options: -e HOME=/own")), inSandbox(70002)).prints("70002:/candor/home\n70002:/own\n")
	equal(t, calls.reads.Load(), 3)
}
