//go:build real

package agent

import (
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const npuResource = "huawei.com/Ascend910"

// withStandInNPUs starts a node in a mount namespace with a /dev of its own. Its three NPUs are really full, random and urandom.
func withStandInNPUs(t *testing.T) *server {
	const makeDev = `mount -t tmpfs -o mode=755 dev /dev; cd /dev; mkdir pts shm; mount -t devpts devpts pts; ln -s /proc/self/fd fd; ` +
		`mknod -m 666 null c 1 3; mknod -m 666 ptmx c 5 2; mknod -m 666 davinci_manager c 1 5; ` +
		`for i in 0 1 2; do mknod -m 666 davinci$i c 1 $((7 + i)); done; cd /; exec "$@"`
	var probed []string
	for i := range 3 {
		probed = append(probed, fmt.Sprintf(`{"id": "Ascend910-%d", "resource": %q}`, i, npuResource))
	}
	s, _ := connect(t, func(_ *server, n *node) {
		n.wrapper = "exec unshare -m sh -ec '" + makeDev + `' sh "$@"`
		n.config.DeviceProbe = "echo '[" + strings.Join(probed, ", ") + "]'"
	})
	s.await("the devices", func() bool { return len(s.status.Devices) == len(probed) })
	return s
}

func withNPUs(numbers ...int) func(*assignment) {
	return func(task *assignment) {
		for _, number := range numbers {
			task.Devices = append(task.Devices, agentproto.Device{ID: fmt.Sprint("Ascend910-", number), Resource: npuResource})
		}
	}
}

func TestAScriptWithNPUsLooksLikeAContainerToTheirDriver(t *testing.T) {
	t.Parallel()
	s := withStandInNPUs(t)
	// Like the runtime, this opens every chip that exists.
	const opensAll = `set -e; cd /dev; for f in davinci* ptmx; do true <$f; done; echo davinci* $ASCEND_RT_VISIBLE_DEVICES; `
	const volume = "volumes: [{deviceName: d, mountPath: /mnt/d}]\n"
	s.assign(script(opensAll), withNPUs(2)).prints("davinci2 davinci_manager 0\n")
	s.assign(volume+script(opensAll+"touch /mnt/d/f"), withNPUs(2, 1), inSandbox(70000)).prints("davinci1 davinci2 davinci_manager 0,1\n")
	const hasAuditRead = `echo $((0x$(grep CapEff /proc/self/status | cut -f2) >> 37 & 1))`
	s.assign(script(hasAuditRead), withNPUs(0, 1, 2)).prints("0\n")

	job := jobNumbers.Add(1)
	const namespace = "$(readlink /proc/self/ns/mnt)"
	first := s.assign(script(opensAll+"echo "+namespace+" >/dev/shm/first; grep NoNewPrivs /proc/self/status; sleep 600"), withNPUs(1), inSandbox(70000), elementOf(job, 0))
	first.awaitOutput("davinci1 davinci_manager 0\nNoNewPrivs:\t1")
	second := script(opensAll + "other=$(cat /dev/shm/first); test $other != " + namespace)
	s.assign(second, withNPUs(2), inSandbox(70000), elementOf(job, 1)).prints("davinci2 davinci_manager 0\n")
	first.stop(model.StopCancelled)
	first.ends("CANCELLED", 0)

	s.assign(script("cd /dev; echo davinci?")).prints("davinci0 davinci1 davinci2\n")
}

func TestARefusedDeviceIsNotBlamedOnTheTasksUser(t *testing.T) {
	t.Parallel()
	s := withStandInNPUs(t)
	opens := script("head -c 1 /dev/davinci1")
	for _, task := range []*attempt{s.assign(opens), s.assign(opens, inSandbox(70000))} {
		contains(t, task.ends("EXIT_CODE", 1).Detail, "/dev/davinci1 is not one of this task's devices")
	}
	contains(t, s.assign(script("mkdir /dev/new"), inSandbox(70000)).ends("EXIT_CODE", 1).Detail, "not as root")
}
