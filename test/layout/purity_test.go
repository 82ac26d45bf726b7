package layout

import (
	"os"
	"path"
	"regexp"
	"slices"
	"testing"
)

// purePackages decide, and leave every effect to their callers.
var purePackages = []string{
	"internal/control/engine/state",
	"internal/control/explain",
	"internal/control/quota",
	"internal/control/sched",
}

var (
	effectfulImports = []string{"context", "log/slog", "math/rand/v2", "net", "net/http", "os", module + "store"}
	usesTheClock     = regexp.MustCompile(`\btime\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)\b`)
)

func TestDecisionsUseNoStoreContextOrClock(t *testing.T) {
	checked := map[string]bool{}
	for file, imports := range importsByFile(t) {
		if !slices.Contains(purePackages, path.Dir(file)) {
			continue
		}
		checked[path.Dir(file)] = true
		for _, name := range imports {
			if slices.Contains(effectfulImports, name) {
				t.Errorf("%s imports %s", file, name)
			}
		}
		source, err := os.ReadFile(path.Join("../..", file))
		if err != nil {
			t.Fatal(err)
		}
		if call := usesTheClock.Find(source); call != nil {
			t.Errorf("%s calls %s; pass the time in instead", file, call)
		}
	}
	if len(checked) != len(purePackages) {
		t.Errorf("of the packages %v, only %v were found", purePackages, checked)
	}
}
