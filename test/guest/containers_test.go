//go:build slow

package guest

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func TestDockerWithTheSystemdDriver(t *testing.T) {
	c := newCluster(t)
	c.startDocker()
	equal(t, "Docker's cgroup driver", shell(t, "docker info --format '{{.CgroupDriver}}'"), "systemd")
	c.checkEngine(local)
	c.checkCPUShares(local, container)
	eventually(t, "no container is left", func() bool { return shell(t, "docker ps --all --quiet") == "" })
}

func TestPodman(t *testing.T) {
	c := newCluster(t)
	shell(t, "systemctl start podman.socket; podman import --quiet busybox.tar "+image)
	c.reconfigure(worker, "Environment=DOCKER_HOST=unix:///run/podman/podman.sock")
	c.awaitNode(worker, "has an engine", func(info model.Node) bool { return info.Has(model.FeatureContainers) })
	worker.submit(c.alpha, container("echo $container")).prints("podman\n")
	c.checkEngine(worker)
	equal(t, "the containers that are left", shell(t, "podman ps --all --quiet"), "")
}

// checkEngine checks what a submitter's container may write, how it is measured, and that it is killed for memory.
func (c *cluster) checkEngine(n node) {
	c.t.Helper()
	// The pause is for a node that can only sample a container's counters.
	const work = `set -e; touch "$HOME/file" file; timeout 3 sh -c 'while :; do :; done' || true; sleep 2; exit 7`
	outcome := n.submit(c.alpha, container(useMemory(100)+"; "+work)).failsWith(model.CauseExitCode)
	equal(c.t, "the exit code", outcome.ExitCode, 7)
	checkPeak(c.t, outcome, 100, 200)
	if outcome.Usage.CPUTime < model.Duration(100*time.Millisecond) {
		c.t.Errorf("a busy container used %v of CPU time", outcome.Usage.CPUTime)
	}
	c.checkOnlyTheHogDies(n, container)
}
