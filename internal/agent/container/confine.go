package container

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/candor-batch/candor/internal/agent/sharedfs"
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
	if t.config.Confinement.ContainerRoot {
		refused = slices.DeleteFunc(refused, func(flag string) bool { return flag == "--user" })
	}
	ownBinds := &runflags.Options{Host: container.HostConfig{Binds: volumes}}
	for _, source := range append(flags.Sources(), ownBinds.Sources()...) {
		if !filepath.IsAbs(source) {
			refused = append(refused, "a named volume")
		}
	}
	if person := t.config.Confinement.UnixUser; person != "" && len(refused) > 0 {
		return fmt.Errorf("NOT_PERMITTED: a container of the Unix user %s may not have %s", person, strings.Join(slices.Compact(refused), ", "))
	}
	if len(refused) > 0 {
		return fmt.Errorf("NOT_PERMITTED: an admin must set allow.privileged for the project before its containers may have %s", strings.Join(slices.Compact(refused), ", "))
	}
	flags.Host.SecurityOpt = []string{"no-new-privileges"}
	// Root could make devices with the first, and read or forge other containers' traffic with the second.
	flags.Host.CapDrop = append(flags.Host.CapDrop, "MKNOD", "NET_RAW")
	return nil
}

// pin returns the path to bind for a file or folder that outlasts a confined task. The path must contain no links.
// A container that may be root, but is not privileged, writes through FUSE, so that it can leave no setuid program there.
func (t *Task) pin(path string, readOnly bool) (string, error) {
	confinement := t.config.Confinement
	if !confinement.ContainerRoot || confinement.Privileged {
		return t.config.Files.Pin(path)
	}
	if err := t.checkForRoot(path); err != nil {
		return "", err
	}
	if readOnly {
		return t.config.Files.PinReadOnly(path)
	}
	shared, err := t.config.Files.Share(path, sharedfs.User{})
	if err != nil {
		return "", fmt.Errorf("with allow.containerRoot, a container can write to the node's files only through FUSE: %w", err)
	}
	return shared, nil
}

// checkForRoot refuses a path that would lead a root container to Candor's own files. Hiding them
// would not do, because the container could move a folder above them, and bind that afterwards.
func (t *Task) checkForRoot(path string) error {
	if isWithin(t.config.Files.Dir(), path) { // The task's own NFS volumes are mounted there.
		return nil
	}
	held, err := t.privateFoldersIn(path)
	if err != nil {
		return err
	}
	if len(held) > 0 {
		return fmt.Errorf("NOT_PERMITTED: %s holds Candor's own files in %s, so with allow.containerRoot a container may bind only its other folders", path, held[0])
	}
	return nil
}

// privateFoldersIn lists the folders with Candor's own files that lie within a path. It refuses a path in one of them.
func (t *Task) privateFoldersIn(path string) ([]string, error) {
	private, err := t.config.Files.PrivateFolders()
	if err != nil {
		return nil, err
	}
	if model.Covers(private, path) {
		return nil, fmt.Errorf("NOT_PERMITTED: %s is among Candor's own files", path)
	}
	return slices.DeleteFunc(private, func(folder string) bool { return !isWithin(path, folder) }), nil
}

// hostPath returns the path to bind for a folder of the node itself. For a confined task, it
// follows links, which the task may have made, and checks that they lead to an allowed folder.
func (t *Task) hostPath(source string, readOnly bool) (string, error) {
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
	if err := t.checkReach("/", resolved); err != nil {
		return "", err
	}
	if confinement.Privileged {
		return t.pin(resolved, readOnly)
	}
	held, err := t.privateFoldersIn(resolved)
	if err != nil {
		return "", err
	}
	if confinement.ContainerRoot {
		return t.pin(resolved, readOnly)
	}
	return t.config.Files.PinWithout(resolved, held)
}
