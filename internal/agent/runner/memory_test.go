package runner

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestADefaultIsNeverCalledARequest(t *testing.T) {
	own := &agentproto.Assignment{Defaults: model.Defaults{CPU: true}}
	byDefault := &agentproto.Assignment{Defaults: model.Defaults{Memory: true}}
	none := &agentproto.Assignment{Defaults: model.Defaults{Memory: true}, Launch: model.Launch{NoMemoryLimit: true}}
	for want, got := range map[string]string{
		"asked for 64 MiB":                        requestClause(own, 64<<20),
		"had the default of 2000 MiB":             requestClause(byDefault, 2000<<20),
		"named no amount of memory":               requestClause(none, 1<<20),
		"was within the 64 MiB that it asked for": withinRequestClause(own, 64<<20),
		"was within the default of 2000 MiB":      withinRequestClause(byDefault, 2000<<20),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
