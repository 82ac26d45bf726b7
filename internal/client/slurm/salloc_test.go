package slurm

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// fullSite reads a job and then refuses it, so that nothing is waited for.
type fullSite struct{ *site }

func (s fullSite) Submit(ctx context.Context, project, id string, file []byte) ([]string, error) {
	_, err := s.site.Submit(ctx, project, id, file)
	return nil, errors.Join(err, errors.New("the site is full"))
}

func (s *site) askFor(line string) (int, string) {
	var printed strings.Builder
	s.job = nil
	words := strings.Fields(line)
	streams := Streams{In: strings.NewReader(""), Out: &printed, Err: &printed}
	return Main(s.t.Context(), words[0], words[1:], fullSite{s}, streams), printed.String()
}

func TestAnAllocationAsksForWhatAScriptWould(t *testing.T) {
	t.Setenv("API_KEY", "hunter2")
	t.Setenv("SALLOC_MEM_PER_CPU", "1G")
	t.Setenv("SBATCH_PARTITION", "bigmem")
	s := newSite(t)
	for line, want := range map[string]string{
		"salloc true": "1x1 1G once",
		"salloc -N2 -n8 --mem=2G -t 30 true -N 9":          "2x4 2G tasks=8 for=30m once",
		"salloc -p gpu --gres=gpu:a100-80gb:2 -I5 -K true": "1x1 1G gpu:a100-80gb:2 in=gpu once",
		"salloc --exclusive -H --nice --no-shell":          "1x1 1G exclusive nice=100 held once",
	} {
		_, printed := s.askFor(line)
		if s.job == nil {
			t.Fatalf("%s: %s", line, printed)
		}
		d := s.job.Demand()
		if got := describe(s.job); got != want {
			t.Errorf("%s gives\n  %s, want\n  %s", line, got, want)
		}
		if hasLease := time.Duration(d.ClientTimeout) == time.Minute; hasLease == strings.Contains(line, "--no-shell") || !slurmspec.Of(&d).Allocation {
			t.Errorf("%s has the client timeout %v, and %s", line, d.ClientTimeout, d.Slurm)
		}
		if strings.Contains(s.job.Batch.String(), "hunter2") {
			t.Errorf("%s stores the user's environment", line)
		}
	}
}

func TestSallocRefusesBeforeItAsksForNodes(t *testing.T) {
	s := newSite(t)
	for line, want := range map[string]struct {
		code int
		says string
	}{
		"salloc -a 1-2 true":             {255, "invalid option -- 'a'"},
		"salloc --output=x true":         {255, "unrecognized option '--output"},
		"salloc --x11 true":              {255, "use candor port-forward"},
		"salloc -I-1 true":               {255, "Invalid --immediate"},
		"salloc -KNOPE true":             {255, "Invalid --kill-command"},
		"salloc --signal=B:USR1 true":    {255, "Invalid --signal"},
		"salloc --no-shell true":         {255, "--no-shell runs no command"},
		"salloc -n1 : -n2 true":          {255, "heterogeneous"},
		"salloc no-such-program":         {1, `Unable to find command "no-such-program"`},
		"salloc -D /no/such/folder true": {1, "/no/such/folder is not a folder"},
		"salloc -c 99 true":              {1, "Job submit/allocate failed: Requested node configuration is not available"},
		"salloc -I true":                 {1, "Unable to allocate resources: Requested nodes are busy"},
	} {
		if code, printed := s.askFor(line); code != want.code || !strings.Contains(printed, want.says) || s.job != nil {
			t.Errorf("%s: exit code %d, submitted %v\n%s", line, code, s.job != nil, printed)
		}
	}
	for _, bad := range []string{"60", "0s", "2h"} {
		t.Setenv(clientTimeoutVariable, bad)
		if code, printed := s.askFor("salloc true"); code != 255 || !strings.Contains(printed, "from 1s to 1h") {
			t.Errorf("a timeout of %s: exit code %d\n%s", bad, code, printed)
		}
	}
}
