//go:build real

package agent

import (
	"net/http"
	"os"
	"testing"

	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestAContainerReachesStorageByTheBridgeIfTheNodeCannotEnterItsNetwork(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker, func(_ *server, n *node) {
		proxyEngine(n, func(*http.Request) {}) // Behind a TCP port, the engine's processes may be out of sight.
		n.env = append(n.env, "GCE_METADATA_HOST=127.0.0.1:1")
	})
	const script = `awk '/gs_json_host/ {print $3}' ${BOTO_PATH##*:}; ` +
		`wget -q -O - --header 'Metadata-Flavor: Google' http://$GCE_METADATA_ROOT/computeMetadata/v1/project/project-id; echo`
	s.assign(runnables(shell(script)), func(task *assignment) {
		task.Storage = &agentproto.StorageAccess{Project: "lab"}
	}).prints(os.Getenv("CANDOR_RIG_HOST_IP") + "\nlab\n")
}
