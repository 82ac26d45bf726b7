package container

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/candor-batch/candor/internal/agent/sharedfs"
	"github.com/candor-batch/candor/internal/agent/volumes"
)

// imageDefaults is what an image says of how its containers run.
type imageDefaults struct {
	user, workingDir     string
	env, entrypoint, cmd []string
}

// create creates a container, ready to be started. If it fails, no container is left.
func (t *Task) create(ctx context.Context, request client.ContainerCreateOptions, image imageDefaults, spec Spec) (client.ContainerCreateResult, error) {
	if err := t.engine.pointToDriver(ctx, request); err != nil {
		return client.ContainerCreateResult{}, err
	}
	user := t.config.User
	hasTasksUser := user != nil && user.UID != 0 && request.Config.User == user.String()
	hasRootsBuckets := slices.ContainsFunc(t.config.Volumes, func(f volumes.Folder) bool { return f.Kind == volumes.RootsBucket })
	if hasRootsBuckets {
		t.shareBuckets(request, image, spec)
	}
	if !hasTasksUser {
		return t.engine.api.ContainerCreate(ctx, request)
	}
	return t.createForUser(ctx, request, image, spec)
}

func (e *Engine) defaultsOf(ctx context.Context, id string) (imageDefaults, error) {
	image, err := e.api.ImageInspect(ctx, id)
	if err != nil {
		return imageDefaults{}, fmt.Errorf("look at the container's image: %w", err)
	}
	c := image.Config
	if c == nil {
		return imageDefaults{}, nil
	}
	return imageDefaults{user: c.User, workingDir: c.WorkingDir, env: c.Env, entrypoint: c.Entrypoint, cmd: c.Cmd}, nil
}

// shareBuckets opens the buckets of a root task to a container that is not root.
func (t *Task) shareBuckets(request client.ContainerCreateOptions, image imageDefaults, spec Spec) {
	user := request.Config.User
	if user == "" {
		user = image.user
	}
	name, group, _ := strings.Cut(user, ":")
	if name == "" || name == "root" || name == "0" {
		return
	}
	// Only the engine knows the id behind a name. The files then seem to be root's, but can be used all the same.
	owner := sharedfs.User{UID: parseID(name), GID: parseID(group)}
	for _, b := range bindsOf(request.HostConfig) {
		holdsSource := func(f volumes.Folder) bool { return f.Kind == volumes.RootsBucket && isWithin(f.Source, b.source) }
		if !slices.ContainsFunc(t.config.Volumes, holdsSource) {
			continue
		}
		shared, err := t.config.Files.Share(b.source, owner)
		if err != nil {
			spec.note(fmt.Sprintf("the container can use only those files in %s that its user may: %v", b.target, err))
			continue
		}
		b.setSource(shared)
	}
}

// parseID returns 0 for a text that is not the id of a user or group.
func parseID(text string) uint32 {
	id, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0
	}
	return uint32(id)
}

// createForUser creates a container that runs as the task's user, for whom its image was not
// made, and gives that user a home, the working folder and a name.
func (t *Task) createForUser(ctx context.Context, request client.ContainerCreateOptions, image imageDefaults, spec Spec) (client.ContainerCreateResult, error) {
	bindFolders, err := t.holdBackFolders(request.HostConfig)
	if err != nil {
		spec.note("the container's user is not given a HOME or the working folder, because " + err.Error())
		return t.engine.api.ContainerCreate(ctx, request)
	}
	created, err := t.createInUsableFolder(ctx, request, planHandover(request, image, *t.config.User), spec)
	if err != nil {
		return created, err
	}
	if err := bindFolders(); err != nil {
		return created, errors.Join(err, t.engine.removeContainer(ctx, created.ID))
	}
	return created, nil
}

// createInUsableFolder creates a container and hands its folders over. If it is to start in /, and the engine
// ignores a change to that folder, it starts in its home instead. Only a container shows which is right,
// so it is first made as the image's last one was, and made again if that proves wrong.
func (t *Task) createInUsableFolder(ctx context.Context, request client.ContainerCreateOptions, plan *handover, spec Spec) (client.ContainerCreateResult, error) {
	imagesInHome := t.engine.handovers.imagesInHome
	mayMove := plan.mayLeaveRootFolder()
	wasInHome := mayMove && imagesInHome.Contains(plan.image)
	if wasInHome {
		plan.workingDir = plan.home
	}
	created, by, err := t.createAndHandOver(ctx, request, plan, spec)
	if !mayMove || by == nobody {
		return created, err
	}

	files := t.engine.filesOf(created.ID)
	rootIsClosed := by == theEngine && (wasInHome || files.isClosed(ctx, "/"))
	needsHome := rootIsClosed && !plan.needsRootFolder(ctx, files)
	if needsHome {
		plan.workingDir = plan.home
		imagesInHome.Add(plan.image, struct{}{})
		spec.note("the container starts in " + plan.home + ", because this engine cannot let its user write to /")
	} else {
		plan.workingDir = "/"
		imagesInHome.Remove(plan.image)
	}
	if rootIsClosed && !needsHome {
		spec.note(mayNotWrite + "the engine does not change the mode of /")
	}
	if needsHome == wasInHome {
		return created, nil
	}
	if err := t.engine.removeContainer(ctx, created.ID); err != nil {
		return created, err
	}
	created, _, err = t.createAndHandOver(ctx, request, plan, spec)
	return created, err
}

const mayNotWrite = "the container's user may be unable to write to its HOME or working folder: "

// createAndHandOver returns no error if the folders cannot be handed over, because the container may still do its work.
func (t *Task) createAndHandOver(ctx context.Context, request client.ContainerCreateOptions, plan *handover, spec Spec) (client.ContainerCreateResult, writer, error) {
	request.Config.WorkingDir = plan.workingDir
	created, err := t.engine.api.ContainerCreate(ctx, request)
	if err != nil {
		return created, nobody, err
	}
	by, err := plan.apply(ctx, t.engine.filesOf(created.ID), t.engine.handovers)
	if err != nil {
		spec.note(mayNotWrite + err.Error())
		return created, nobody, nil
	}
	return created, by, nil
}

// holdBackFolders puts an empty folder in the place of each folder of the node that a container binds,
// and returns the function that mounts the real ones there. The engine changes a container's files as
// root and with its binds in place, so a link in the image could otherwise lead it to the node's own files.
func (t *Task) holdBackFolders(host *container.HostConfig) (bindFolders func() error, err error) {
	if len(host.VolumesFrom) > 0 {
		return nil, errors.New("it has --volumes-from")
	}
	binds := bindsOf(host)
	var folders []bind
	for _, b := range binds {
		if b.propagates {
			return nil, errors.New("mounts propagate to " + b.target)
		}
		if b.isFolder() {
			folders = append(folders, b)
		}
	}
	points := make([]string, len(folders))
	steps := make([]func() error, len(folders))
	for i, folder := range folders {
		points[i], steps[i], err = t.config.Files.BindLater(folder.source)
		if err != nil {
			return nil, err
		}
		if err := makeMountPoints(points[i], folder.target, binds); err != nil {
			return nil, err
		}
	}
	for i, folder := range folders { // Nothing is changed until nothing can fail.
		folder.setSource(points[i])
	}
	return func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}, nil
}
