package container

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

// confine repeats the server's check of a non-admin's container, now that its
// variables are filled in.
func (t *Task) confine(flags *runflags.Options, volumes []string) error {
	if t.config.Confinement == nil || t.config.Confinement.Privileged {
		return nil
	}
	refused := flags.Privileges()
	ownBinds := &runflags.Options{Host: container.HostConfig{Binds: volumes}}
	for _, source := range append(flags.Sources(), ownBinds.Sources()...) {
		if !filepath.IsAbs(source) {
			refused = append(refused, "a named volume")
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("NOT_PERMITTED: an admin must set allow.privileged for the project before its containers may have %s", strings.Join(slices.Compact(refused), ", "))
	}
	flags.Host.SecurityOpt = []string{"no-new-privileges"}
	return nil
}

// hostPath returns the path to bind for a folder of the node itself. For a confined task, it
// follows links, which the task may have made, and checks that they lead to an allowed folder.
func (t *Task) hostPath(source string) (string, error) {
	confinement := t.config.Confinement
	if confinement == nil {
		return source, nil
	}
	var allowed []string
	for _, entry := range confinement.HostPaths {
		if resolved, err := filepath.EvalSymlinks(entry); err == nil {
			entry = resolved
		}
		allowed = append(allowed, entry)
	}
	resolved, err := filepath.EvalSymlinks(source)
	if err != nil && model.Covers(confinement.HostPaths, source) {
		return "", err
	}
	if err != nil || !model.Covers(allowed, resolved) {
		return "", fmt.Errorf("NOT_PERMITTED: %s does not lead into the project's allow.hostPaths", source)
	}
	return t.config.Pin(resolved)
}
