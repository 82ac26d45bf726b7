package volumes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/candor-batch/candor/internal/agent/servermount"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/mountopts"
)

// ServerBuckets are the buckets that the server serves to one attempt.
type ServerBuckets struct {
	Names  []string
	Server servermount.Server
}

func (b *ServerBuckets) holds(remote string) bool {
	return b != nil && slices.Contains(b.Names, model.BucketOf(remote))
}

// serverMount is a volume that gcsfuse has mounted from the server.
type serverMount struct {
	*servermount.Mount
	mountPath string
}

// ErrNotSaved marks the error of View.Close if something that the task wrote may not have reached the server.
var ErrNotSaved = errors.New("may not have been saved")

// fromServer makes f a mount of one of the server's buckets, and returns the options that it leaves out.
func (s *sources) fromServer(ctx context.Context, f *Folder, remote string, o mountopts.Options) (unapplied []string, err error) {
	program, err := findProgram("gcsfuse")
	if err != nil {
		return nil, fmt.Errorf("this node has no folder for %s, and gcsfuse is not installed", remote)
	}
	flags, unapplied := servermount.Flags(o.GCSFuse)
	request := servermount.Request{
		Program: program,
		Flags:   append(s.gcsfuseFlags(remote, nil), flags...),
		Bucket:  model.BucketOf(remote),
		Server:  s.ServerBuckets.Server,
	}
	request.Dir, err = os.MkdirTemp(s.dir, "gcsfuse")
	if err != nil {
		return nil, err
	}
	request.Point, err = os.MkdirTemp(s.dir, "mount")
	if err != nil {
		return nil, err
	}
	ctx, cancel := withMountTimeout(ctx)
	defer cancel()
	mount, err := servermount.Start(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("mount %s from the server: %w", remote, err)
	}
	s.view.serverMounts = append(s.view.serverMounts, serverMount{Mount: mount, mountPath: f.MountPath})
	f.Kind = Shared
	f.Source = request.Point
	// The options for mount apply when the folder is bound, as they do on a node that has the bucket's own.
	_, unappliedToBind := folderFlags(mountopts.Options{Mount: o.Mount})
	return append(unappliedToBind, unapplied...), nil
}

// Abort cuts the view off from the server's buckets, so that no process stays stuck in one. It may overlap with any call.
func (v *View) Abort() {
	for _, mount := range v.serverMounts {
		mount.Abort()
	}
}

// awaitServerMounts waits until all that was written to the server's buckets is there. They must be unmounted.
func (v *View) awaitServerMounts() error {
	var errs []error
	for _, mount := range v.serverMounts {
		conflict, err := mount.Wait()
		if conflict != "" && v.note != nil {
			v.note(fmt.Sprintf("a write to the volume at %s gave way to someone else's change of that file: %s", mount.mountPath, conflict))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("what the task wrote to the volume at %s %w: %w", mount.mountPath, ErrNotSaved, err))
		}
	}
	return errors.Join(errs...)
}
