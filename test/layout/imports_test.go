// Package layout holds the source to the rules of docs/architecture.md.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/candor-batch/candor/"

// mayImport lists, for each folder, what else of ours the code below it may import. A file
// belongs to the longest folder that holds it. Tests may import anything.
var mayImport = map[string][]string{
	"internal/model":    {},
	"internal/shared":   {"internal/model"},
	"internal/spec":     {"internal/model"},
	"migrations":        {},
	"openapi":           {},
	"store":             {"internal/model", "internal/shared", "internal/spec", "migrations"},
	"internal/control":  {"internal/model", "internal/shared", "internal/spec", "store"},
	"internal/agent":    {"internal/model", "internal/shared", "internal/spec"},
	"internal/client":   {"internal/model", "internal/shared", "internal/spec", "openapi"},
	"provisioner":       {"internal/model", "internal/shared", "internal/spec", "store", "internal/control"},
	"server":            {"internal/model", "internal/shared", "internal/spec", "store", "internal/control", "provisioner", "openapi"},
	"cmd/internal":      {"internal/shared", "internal/client"},
	"cmd/candor":        {"cmd/internal"},
	"cmd/candor-agent":  {"cmd/internal", "internal/shared", "internal/client", "internal/agent"},
	"cmd/candor-server": {"cmd/internal", "internal/model", "internal/shared", "internal/spec", "internal/client", "provisioner", "server"},
	"examples":          {"openapi/client"},
}

func isWithin(name, folder string) bool {
	return name == folder || strings.HasPrefix(name, folder+"/")
}

// folderOf is the entry of mayImport that a file belongs to, or "".
func folderOf(file string) string {
	longest := ""
	for folder := range mayImport {
		if isWithin(file, folder) && len(folder) > len(longest) {
			longest = folder
		}
	}
	return longest
}

func isAllowed(file, imported string) bool {
	folder := folderOf(file)
	if folder == "" {
		return false
	}
	holdsImport := func(allowed string) bool { return isWithin(imported, allowed) }
	return holdsImport(folder) || slices.ContainsFunc(mayImport[folder], holdsImport)
}

// importsByFile reads the imports of the program's files, whatever their build tags.
func importsByFile(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS("../.."), ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"test", ".git", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), path.Join("../..", file), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		imports[file] = nil
		for _, spec := range parsed.Imports {
			imports[file] = append(imports[file], strings.Trim(spec.Path.Value, `"`))
		}
		return nil
	})
	if err != nil || len(imports) == 0 {
		t.Fatalf("found %d files: %v", len(imports), err)
	}
	return imports
}

func TestImportsFollowTheLayers(t *testing.T) {
	for file, imports := range importsByFile(t) {
		if folderOf(file) == "" {
			t.Errorf("%s is in no layer: move it, or give its folder a rule", file)
			continue
		}
		for _, name := range imports {
			imported, isOurs := strings.CutPrefix(name, module)
			if isOurs && !isAllowed(file, imported) {
				t.Errorf("%s imports %s, but %s may import only %v", file, imported, folderOf(file), mayImport[folderOf(file)])
			}
		}
	}
}

func TestTheRulesRefuseWhatTheDesignForbids(t *testing.T) {
	for file, imported := range map[string]string{
		"internal/model/job.go":             "internal/spec/hostlist",
		"internal/spec/jobspec/job.go":      "internal/agent/container",
		"store/jobs.go":                     "internal/control/quota",
		"internal/control/engine/engine.go": "provisioner",
		"internal/agent/agent.go":           "internal/client/slurm",
		"internal/client/cli/cli.go":        "internal/control/vault",
		"provisioner/kube/pod.go":           "internal/agent/pod",
		"provisioner/local/local.go":        "internal/agent",
		"cmd/candor/main.go":                "internal/agent",
		"cmd/candor-agent/main.go":          "server",
		"cmd/candor-server/main.go":         "internal/agent",
		"server/wire.go":                    "test/fakecompute",
	} {
		if isAllowed(file, imported) {
			t.Errorf("%s may import %s", file, imported)
		}
	}
}
