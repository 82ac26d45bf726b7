package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/test/rig"
)

func TestStorageIsWiredBesideTheOtherRoutes(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node", "--log-level", "debug")
	token := s.NewToken("ada", "submitter", "lab")
	bearer := "Authorization: Bearer " + token
	curl := func(args ...string) rig.Result {
		return rig.Run(t, rig.Command("curl", append([]string{"-sS", "--noproxy", "*"}, args...)...))
	}
	const uploads = "/upload/storage/v1/b/candor-lab/o?name=a&uploadType="

	session := curl("-H", bearer, "-d", "", "-w", "%header{location}", s.Direct+uploads+"resumable").Stdout
	exits(t, curl("-X", "PUT", "-d", "hello", session), 0, `"size":"5"`)
	exits(t, curl("-H", bearer, s.Direct+"/candor-lab/a"), 0, "hello")
	refused(t, s.Client, http.MethodGet, "/nothing/here", "", http.StatusNotFound, "no route")

	// The console's cookie works for the API, and not for storage.
	jar := filepath.Join(t.TempDir(), "cookies")
	curl("-c", jar, "-d", `{"token": "`+token+`"}`, s.Direct+"/candor/v1/session")
	exits(t, curl("-b", jar, s.Direct+"/candor/v1/caller"), 0, "ada")
	exits(t, curl("-b", jar, "-d", "other", s.Direct+uploads+"media"), 0, "authError")

	// What the local node passes on for a task reaches storage, and not the route that trusts its socket.
	relay := func(args ...string) rig.Result {
		cmd := rig.Command("curl", append([]string{"-sS", "--noproxy", "*", "--unix-socket", datadir.NodeSocket, "-H", "X-Forwarded-Proto: http"}, args...)...)
		cmd.Dir = string(s.Folder)
		return rig.Run(t, cmd)
	}
	exits(t, relay("-H", bearer, "http://localhost/candor-lab/a"), 0, "hello")
	exits(t, relay("http://localhost/candor-lab/a"), 0, "AuthenticationRequired")
	exits(t, relay("-H", bearer, "-d", "{}", "http://localhost/candor/v1/nodes:join"), 0, "NotImplemented")

	_, metrics := s.Call(http.MethodGet, "/metrics", "")
	contains(t, metrics, `candor_storage_requests_total{code="200",operation="objects.resume"} 1`)
	lacks(t, s.Stderr(), token, session[len(session)-20:])
}
