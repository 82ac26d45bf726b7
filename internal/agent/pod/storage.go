package pod

import (
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/shared/gateway"
)

// stateDir stands in for a HOME that this container's user cannot write to, as with a pool's runAsUser.
var stateDir = sync.OnceValues(func() (string, error) { return os.MkdirTemp("", "candor-") })

// offerStorage points gsutil and gcloud at the agent's storage endpoint.
func offerStorage(env map[string]string, settings gateway.TaskSettings) {
	settings.Apply(env)
	if unix.Access(env["HOME"], unix.W_OK) == nil {
		return
	}
	dir, err := stateDir()
	if err != nil { // The tools then say themselves that they cannot write, and other programs do not care.
		return
	}
	_ = gateway.MoveState(env, dir, func(name, text string) (string, error) {
		path := filepath.Join(dir, name)
		if known, _ := os.ReadFile(path); string(known) == text { // Another task may be reading it.
			return path, nil
		}
		return path, os.WriteFile(path, []byte(text), 0o600)
	})
}
