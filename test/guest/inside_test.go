//go:build slow

package guest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestASubmitterSendsCodeStepsInsideAndFetchesResults(t *testing.T) {
	c := newCluster(t)
	c.startDocker()
	t.Run("script", func(t *testing.T) { worker.checkInside(t, c.alpha, script) })
	t.Run("docker", func(t *testing.T) { local.checkInside(t, c.alpha, container) })
	t.Run("podman", func(t *testing.T) {
		c := newCluster(t)
		shell(t, "systemctl start podman.socket; podman import --quiet busybox.tar "+image)
		c.reconfigure(worker, "Environment=DOCKER_HOST=unix:///run/podman/podman.sock")
		c.awaitNode(worker, "has an engine", func(info model.Node) bool { return info.Has(model.FeatureContainers) })
		worker.checkInside(t, c.alpha, container)
	})
}

// checkInside uploads a page, which the task serves. A command of exec leaves a result there, and so ends the task.
func (n node) checkInside(t *testing.T, as rig.Client, run runnable) {
	// Podman 4 does not repeat a command's own group among its further ones, so they are compared as a set.
	const whereAmI = `{ id -u; id -g; id -G; pwd; cat /proc/self/cgroup; readlink /proc/self/ns/mnt; grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status; }`
	const work = whereAmI + ` >where; busybox httpd -p 127.0.0.1:8888; echo ready; until [ -e result ]; do sleep 1; done`
	as.T = t
	j := job{Client: as, id: uniqueName()}
	t.Cleanup(j.cancelAfterFailure)
	code := rig.NewFolder(t)
	code.Write("page.txt", "uploaded\n")
	file := code.Write("job.yaml", rig.Job("", run(work), request(100, 16), "candor: {nodeSelector: {name: "+n.name+"}}"))
	j.Do("submit", file, "--name", j.id, "--upload", code.Path, "--output", "result")
	j.awaitOutput("ready")

	equal(t, "where exec runs", j.Do("exec", j.id, "--", "sh", "-c", whereAmI), j.Do("exec", j.id, "--", "cat", "where"))
	j.Do("exec", j.id, "--", "sh", "-c", "setsid sleep 98765 </dev/null >/dev/null 2>&1 &")
	equal(t, "the daemons that exec has left", shell(t, "pgrep -f '^sleep 98765' || true"), "")

	forward := rig.Launch(t, j.CLI("port-forward", j.id, "0:8888"))
	var address string
	eventually(t, "port-forward listens", func() bool {
		if forward.Exited() {
			t.Fatalf("port-forward has exited: %s", forward.Stderr())
		}
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(forward.Stdout())
		return address != ""
	})
	page := rig.Run(t, rig.Command("curl", "--silent", "--show-error", "http://"+address+"/page.txt"))
	equal(t, "the page", page.Stdout+page.Stderr, "uploaded\n")

	// The task's end may cut this command off, so its exit code says nothing.
	j.Try("piped\n", "exec", j.id, "--", "sh", "-c", "cat >draft; mv draft result")
	j.succeeds()
	equal(t, "the exit code of port-forward", forward.Wait().Code, 0)
	fetched := rig.NewFolder(t)
	j.Do("fetch", j.id, fetched.Path)
	equal(t, "the result", strings.Join(fetched.Lines("result"), "\n"), "piped")
}
