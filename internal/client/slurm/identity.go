package slurm

import (
	"maps"
	"os/user"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/openapi/client"
)

// ofLocalUser are the variables that say who runs sbatch, and where that user's own files are.
var ofLocalUser = lazyregexp.New(`^(USER|LOGNAME|HOME|SHELL|MAIL|XDG_(RUNTIME_DIR|(CONFIG|CACHE|DATA|STATE)_HOME))$`)

// dropLocalIdentity removes those from captured variables if the job runs as another Unix user. Its node then sets that user's.
func (s *session) dropLocalIdentity(variables map[string]string) {
	if s.connect() != nil {
		return
	}
	me, err := client.Decode[struct{ UnixUser string }](s.api.GetCaller(s.ctx))
	if err != nil || me.UnixUser == "" { // The submission meets the same error, and reports it.
		return
	}
	if local, err := user.Current(); err == nil && local.Username == me.UnixUser {
		return
	}
	maps.DeleteFunc(variables, func(name, _ string) bool { return ofLocalUser.MatchString(name) })
}
