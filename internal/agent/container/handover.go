package container

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

const (
	// defaultHome is the HOME of a user for whom neither the job nor the image names one.
	// It is not in /home, over which jobs often bind the node's.
	defaultHome = "/candor/home"
	// defaultUserName is the name of a user who has none on the node.
	defaultUserName = "candor"
	// rootFolderMode opens / as /tmp is open. A new owner is not enough, because Podman gives / back to root.
	rootFolderMode = 0o1777
	passwdFile     = "/etc/passwd"
	// maxCheckedWords bounds the requests that needsRootFolder makes.
	maxCheckedWords = 64
	// maxFolderDepth bounds the requests for one folder that is handed over.
	maxFolderDepth = 32
)

// handover is the changes by which a container's user gets a home, the working folder and a name.
//
// They are made in the container's own layer, between its creation and its start. Unlike a mount,
// that hides nothing of the image and copies nothing, and it goes away with the container.
type handover struct {
	image      string // its id
	user       User
	home       string
	jobSetHome bool
	workingDir string
	isReadOnly bool     // the container has --read-only, so only its volumes can be changed
	mounts     []string // what lies within these is not the image's
	command    []string
}

// planHandover also adds to the request the variables, and any volume, that the changes need.
func planHandover(request client.ContainerCreateOptions, image imageDefaults, user User) *handover {
	config := request.Config
	host := request.HostConfig
	h := &handover{
		image:      config.Image,
		user:       user,
		workingDir: path.Join("/", cmp.Or(config.WorkingDir, image.workingDir)),
		isReadOnly: host.ReadonlyRootfs,
		mounts:     targetsOf(host),
		command:    commandOf(request, image),
	}
	if _, err := strconv.Atoi(user.Name); err == nil || user.Name == "" {
		h.user.Name = defaultUserName
	}
	for _, name := range []string{"USER", "LOGNAME"} {
		if _, isSet := lookUpVariable(slices.Concat(image.env, config.Env), name); !isSet {
			config.Env = append(config.Env, name+"="+h.user.Name)
		}
	}
	h.home, h.jobSetHome = lookUpVariable(config.Env, "HOME")
	if h.jobSetHome {
		return h
	}
	h.home, _ = lookUpVariable(image.env, "HOME")
	canUseImagesHome := path.IsAbs(h.home) && path.Clean(h.home) != "/" && !h.isReadOnly
	if !canUseImagesHome {
		h.home = defaultHome
		config.Env = append(config.Env, "HOME="+h.home)
	}
	if h.isReadOnly && !h.isMounted(h.home) {
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeVolume, Target: path.Dir(h.home)})
	}
	return h
}

func lookUpVariable(env []string, name string) (value string, isSet bool) {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// commandOf returns the program and the arguments that a container will run.
func commandOf(request client.ContainerCreateOptions, image imageDefaults) []string {
	config := request.Config
	switch {
	case config.Entrypoint != nil:
		return slices.Concat(config.Entrypoint, config.Cmd)
	case len(config.Cmd) > 0:
		return slices.Concat(image.entrypoint, config.Cmd)
	}
	return slices.Concat(image.entrypoint, image.cmd)
}

func (h *handover) isMounted(file string) bool {
	return slices.ContainsFunc(h.mounts, func(target string) bool { return isWithin(target, file) })
}

// apply makes the changes in a container that has not started.
func (h *handover) apply(ctx context.Context, files containerFiles, cache handoverCache) (writer, error) {
	if h.isReadOnly {
		if h.jobSetHome || h.isMounted(h.home) {
			return nobody, nil
		}
		return theEngine, files.write(ctx, path.Dir(h.home), []archiveEntry{h.ownFolder(path.Base(h.home), 0o700)})
	}
	entries, err := cache.entriesFor(h, func() ([]archiveEntry, error) { return h.entries(ctx, files) })
	if err != nil {
		return nobody, err
	}
	return files.add(ctx, entries)
}

// entries looks at a new container's files, and returns what must be written among them.
func (h *handover) entries(ctx context.Context, files containerFiles) ([]archiveEntry, error) {
	entries, err := h.homeEntries(ctx, files)
	if err != nil {
		return nil, err
	}
	if h.workingDir != h.home {
		more, err := h.folderEntries(ctx, files, h.workingDir)
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	account, err := h.accountEntries(ctx, files)
	if err != nil {
		return nil, err
	}
	// If the container was removed meanwhile, as by `docker system prune`, its files only seemed to be missing.
	if _, err := files.stat(ctx, "/"); err != nil {
		return nil, err
	}
	return append(entries, account...), nil
}

func (h *handover) homeEntries(ctx context.Context, files containerFiles) ([]archiveEntry, error) {
	switch {
	case !path.IsAbs(h.home) || h.isMounted(h.home):
		return nil, nil
	case h.home == defaultHome: // No image has it, so the engine need not be asked.
		return []archiveEntry{h.ownFolder(path.Dir(h.home), 0o755), h.ownFolder(h.home, 0o700)}, nil
	}
	return h.folderEntries(ctx, files, h.home)
}

// folderEntries returns the entries that give the user a folder, and those above it that it could not pass through.
// The files in the folder keep their owner.
func (h *handover) folderEntries(ctx context.Context, files containerFiles, folder string) (entries []archiveEntry, err error) {
	folder = path.Clean(folder)
	if folder == "/" {
		return []archiveEntry{h.ownFolder("/", rootFolderMode)}, nil
	}
	if h.isMounted(folder) {
		return nil, nil
	}
	names := strings.Split(folder[1:], "/")
	if len(names) > maxFolderDepth {
		return nil, fmt.Errorf("%s lies more than %d folders deep", folder, maxFolderDepth)
	}
	reached := "/"
	for i, name := range names {
		var mode fs.FileMode
		reached, mode, err = files.follow(ctx, path.Join(reached, name))
		switch {
		case h.isMounted(reached):
			return entries, nil
		case errdefs.IsNotFound(err):
			entries = append(entries, h.ownFolder(reached, 0o755))
			continue
		case err != nil:
			return nil, err
		case !mode.IsDir():
			return nil, fmt.Errorf("%s is not a folder", reached)
		}
		needed := fs.FileMode(0o001)
		if i == len(names)-1 {
			needed = 0o007
		}
		if mode&needed != needed {
			entries = append(entries, h.ownFolder(reached, mode.Perm()|0o700))
		}
	}
	return entries, nil
}

func (h *handover) ownFolder(name string, mode fs.FileMode) archiveEntry {
	return archiveEntry{header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: int64(mode), Uid: h.user.UID, Gid: h.user.GID}}
}

// accountEntries returns the entry that adds the user to the image's /etc/passwd, if that lacks its id.
// Java, ssh and whoami look there, and not at the variables.
func (h *handover) accountEntries(ctx context.Context, files containerFiles) ([]archiveEntry, error) {
	if h.isMounted(passwdFile) {
		return nil, nil
	}
	passwd, err := files.read(ctx, passwdFile)
	if passwd == nil {
		return nil, err
	}
	for line := range strings.Lines(passwd.content) {
		fields := strings.Split(line, ":")
		if len(fields) > 2 && fields[2] == strconv.Itoa(h.user.UID) {
			return nil, nil
		}
	}
	home := h.home
	if strings.ContainsAny(home, ":\n") {
		home = "/"
	}
	if passwd.content != "" && !strings.HasSuffix(passwd.content, "\n") {
		passwd.content += "\n"
	}
	passwd.content += fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", h.user.Name, h.user.UID, h.user.GID, home)
	return []archiveEntry{*passwd}, nil
}

// mayLeaveRootFolder reports whether the container is to write to /, and has a home that could serve instead.
func (h *handover) mayLeaveRootFolder() bool {
	hasHome := path.IsAbs(h.home) && path.Clean(h.home) != "/"
	return h.workingDir == "/" && !h.isReadOnly && hasHome
}

// needsRootFolder reports whether the container's command names a file by a path that is relative to /, as ./run.sh does.
func (h *handover) needsRootFolder(ctx context.Context, files containerFiles) bool {
	words := strings.FieldsFunc(strings.Join(h.command, " "), func(r rune) bool { return strings.ContainsRune(" \t\n;&|<>()'\"=", r) })
	words = slices.DeleteFunc(words, func(word string) bool { return path.IsAbs(word) || strings.HasPrefix(word, "-") })
	for _, word := range words[:min(len(words), maxCheckedWords)] {
		file := path.Join("/", word)
		if _, err := files.stat(ctx, file); err == nil && file != "/" {
			return true
		}
	}
	return false
}
