package layout

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// clientLibraries are the modules that the client may link. Every command pays for the initialisers of all of
// them, so look at what `GODEBUG=inittrace=1 candor --version` says of a module before you add it.
var clientLibraries = []string{
	"al.essio.dev/pkg/shellescape",
	"github.com/agnivade/levenshtein",
	"github.com/apapsch/go-jsonmerge/v2",
	"github.com/bmatcuk/doublestar/v4",
	"github.com/cenkalti/backoff/v5",
	"github.com/clipperhouse/uax29/v2",
	"github.com/coder/websocket",
	"github.com/gofrs/flock",
	"github.com/google/renameio/v2",
	"github.com/google/uuid",
	"github.com/hashicorp/yamux",
	"github.com/klauspost/compress",
	"github.com/lestrrat-go/strftime",
	"github.com/mattn/go-runewidth",
	"github.com/oapi-codegen/runtime",
	"github.com/pavlo-v-chernykh/keystore-go/v4",
	"github.com/prometheus/procfs",
	"github.com/segmentio/asm",
	"github.com/segmentio/encoding",
	"github.com/spf13/cobra",
	"github.com/spf13/pflag",
	"github.com/tailscale/hujson",
	"go.yaml.in/yaml/v4",
	"golang.org/x/crypto",
	"golang.org/x/crypto/x509roots/fallback",
	"golang.org/x/net",
	"golang.org/x/sync",
	"golang.org/x/sys",
	"golang.org/x/term",
	"golang.org/x/text",
	"mvdan.cc/sh/v3",
	"software.sslmate.com/src/go-pkcs12",
}

func TestTheClientLinksOnlyItsOwnLibraries(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", module+"internal/client/cli")
	list.Env = append(os.Environ(), "GOOS=linux")
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	linked := slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	if !slices.Equal(linked, clientLibraries) {
		t.Errorf("the client links\n%s\nbut clientLibraries has\n%s", linked, clientLibraries)
	}
}

func TestTheClientCompilesNoRegularExpressionAtItsStart(t *testing.T) {
	files := `{{if .Module}}{{if .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}{{end}}`
	out, err := exec.Command("go", "list", "-deps", "-f", files, module+"internal/client/cli").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("found %q: %v", out, err)
	}
	compilesAtStart := regexp.MustCompile(`(?m)^(var |\t)\w+ += regexp\.MustCompile`)
	for file := range strings.Lines(string(out)) {
		source, err := os.ReadFile(strings.TrimSpace(file))
		if err != nil {
			t.Fatal(err)
		}
		if found := compilesAtStart.Find(source); found != nil {
			t.Errorf("%s has %q; use lazyregexp.New", strings.TrimSpace(file), found)
		}
	}
}
