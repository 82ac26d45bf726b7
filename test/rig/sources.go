package rig

import (
	"os"
	"os/exec"
	"strings"
	"sync"
)

const mainPackages = "github.com/candor-batch/candor/cmd/..."

// listSources prints the folders and files of this module from which a package is built.
const listSources = `{{if and .Module .Module.Main}}{{println .Dir}}{{println .Module.GoMod}}` +
	`{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}{{end}}`

// dependOnSources makes Go's test cache see the programs. The cache knows nothing of a
// build in another process, but it does note each file that a running test opens.
var dependOnSources = sync.OnceFunc(func() {
	listed := Must(exec.Command("go", "list", "-buildvcs=false", "-deps", "-f", listSources, mainPackages).Output())
	for path := range strings.Lines(string(listed)) {
		_ = Must(os.Open(strings.TrimSuffix(path, "\n"))).Close()
	}
})
