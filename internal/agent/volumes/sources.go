package volumes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/sharedfs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/mountopts"
)

// mountTimeout is above the two minutes for which mount.nfs retries, so that
// its own message comes through.
const mountTimeout = 3 * time.Minute

func withMountTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, mountTimeout, fmt.Errorf("no answer within %s", mountTimeout))
}

// sources makes the node's folders for one attempt. Network storage is mounted
// in the node's own namespace, where the container engine can see it.
type sources struct {
	Request
	view    *View
	buckets *Buckets
	mounted map[string]string // as in Node.Disks
	dir     string            // holds the attempt's mount points and scratch folders
	disks   map[string]string // scratch folders by deviceName
}

// prepare finds, makes or mounts the folder for one volume.
func (s *sources) prepare(ctx context.Context, volume *batchpb.Volume) (f Folder, err error) {
	o := mountopts.Of(volume)
	f = Folder{MountPath: filepath.Clean(volume.GetMountPath()), ReadOnly: o.ReadOnly(), uid: s.UID, gid: s.GID}
	if !filepath.IsAbs(f.MountPath) || f.MountPath == "/" {
		return f, errors.New("mountPath must be an absolute path other than /")
	}
	var unapplied []string
	f.flags, unapplied = folderFlags(o)

	switch {
	case volume.GetGcs() != nil:
		unapplied, err = s.bucket(ctx, &f, volume.GetGcs().GetRemotePath(), o)
	case volume.GetNfs() != nil:
		f.Source, err = s.nfs(ctx, volume.GetNfs(), o)
		unapplied = arguments(o.GCSFuse)
	case s.mounted[volume.GetDeviceName()] != "":
		f.Source = s.mounted[volume.GetDeviceName()]
		unapplied = nil // The VM has mounted the disk with these options.
	case volume.GetDeviceName() != "":
		f.Kind = Scratch
		f.Source, err = s.scratch(volume.GetDeviceName())
	default:
		err = errors.New("it has none of gcs, nfs and deviceName")
	}
	if err == nil && len(unapplied) > 0 && s.Note != nil {
		s.Note(fmt.Sprintf("mountOptions not applied to the volume at %s: %s", f.MountPath, strings.Join(unapplied, " ")))
	}
	return f, err
}

// bucket makes f the folder of a bucket: the node's own, or else the server's, or else Google's.
func (s *sources) bucket(ctx context.Context, f *Folder, remotePath string, o mountopts.Options) (unapplied []string, err error) {
	remote, err := bucketPath(remotePath + "/" + o.OnlyDir)
	if err != nil {
		return nil, err
	}
	m, err := s.buckets.mappingOf(remote)
	switch {
	case err != nil:
		return nil, err
	case m != nil:
		_, unapplied = folderFlags(o)
		return unapplied, s.openMapped(f, m, "."+strings.TrimPrefix(remote, m.key))
	case s.ServerBuckets.holds(remote):
		return s.fromServer(ctx, f, remote, o)
	}
	f.Kind = Shared
	f.Source, err = s.fromGoogle(ctx, remote, o)
	return nil, err
}

// openMapped makes f a folder within a mapped one.
func (s *sources) openMapped(f *Folder, m *mapping, rel string) (err error) {
	mapped := m.folder
	f.Source = mapped
	canShare := s.buckets.canShare(mapped)
	if s.UID == 0 {
		if canShare {
			f.Kind = RootsBucket
		}
		f.Source, err = f.resolve(rel)
		return err
	}
	isAllowed := func(part string) bool { return model.Covers(s.AllowedBuckets, path.Join(m.key, part)) }
	if !canShare {
		part, err := f.descend(rel, isAllowed)
		f.Source = filepath.Join(mapped, part)
		return err
	}

	user := sharedfs.User{UID: uint32(s.UID), GID: uint32(s.GID)}
	folder := sharedfs.Folder{Path: mapped, Alias: m.alias}
	f.Kind = Shared
	f.origin = mapped
	f.Source, err = s.buckets.mounter.Mount(s.dir, folder, user)
	if err != nil {
		return err
	}
	folder.Part, err = f.descend(rel, isAllowed)
	if err != nil || folder.Part == "." {
		return err
	}
	// In a mount of its own, the part outlasts a rename, and the helper knows which links stay within it.
	f.origin = filepath.Join(mapped, folder.Part)
	f.Source, err = s.buckets.mounter.Mount(s.dir, folder, user)
	return err
}

// bucketPath cleans BUCKET[/DIR].
func bucketPath(remote string) (string, error) {
	remote = model.TrimBucketURL(remote)
	if slices.Contains(strings.Split(remote, "/"), "..") {
		return "", fmt.Errorf(`%s has a ".." in it, which could lead out of the bucket`, remote)
	}
	if remote == "" || remote[0] == '.' || remote[0] == '-' {
		return "", fmt.Errorf("%q does not start with a bucket's name", remote)
	}
	return path.Clean(remote), nil
}

func (s *sources) fromGoogle(ctx context.Context, remote string, o mountopts.Options) (string, error) {
	program, err := findProgram("gcsfuse")
	if err != nil {
		return "", fmt.Errorf("no --bucket of this node covers %s, and gcsfuse is not installed", remote)
	}
	return s.mountWith(ctx, program, slices.Concat(s.gcsfuseFlags(remote, o.Mount), arguments(o.GCSFuse), []string{model.BucketOf(remote)}))
}

// gcsfuseFlags make gcsfuse show BUCKET[/DIR] to the task's user.
func (s *sources) gcsfuseFlags(remote string, mountOptions []string) []string {
	flags := []string{"-o", strings.Join(append([]string{"allow_other"}, mountOptions...), ",")}
	if s.UID != 0 {
		flags = append(flags, fmt.Sprint("--uid=", s.UID), fmt.Sprint("--gid=", s.GID))
	}
	if _, dir, _ := strings.Cut(remote, "/"); dir != "" {
		flags = append(flags, "--only-dir="+dir)
	}
	return flags
}

func (s *sources) nfs(ctx context.Context, nfs *batchpb.NFS, o mountopts.Options) (string, error) {
	server := nfs.GetServer()
	if strings.Contains(server, ":") && !strings.HasPrefix(server, "[") {
		server = "[" + server + "]"
	}
	args := []string{"-t", "nfs"}
	if len(o.Mount) > 0 {
		args = append(args, "-o", strings.Join(o.Mount, ","))
	}
	return s.mountWith(ctx, "mount", append(args, "--", server+":"+path.Join("/", nfs.GetRemotePath())))
}

// mountWith runs a program whose last argument is a new mount point.
func (s *sources) mountWith(ctx context.Context, program string, args []string) (string, error) {
	point, err := os.MkdirTemp(s.dir, "mount")
	if err != nil {
		return "", err
	}
	ctx, cancel := withMountTimeout(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append(args, point)...)
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	cmd.WaitDelay = time.Second // A daemon may keep the pipe.
	var output bytes.Buffer
	cmd.Stdout = &output
	cmd.Stderr = &output
	err = procs.Unmarked(cmd.Start) // gcsfuse's daemon must not be mistaken for a task's process.
	if err == nil {
		err = cmd.Wait()
	}
	name := filepath.Base(program) + " " + args[len(args)-1]
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s: %w", name, context.Cause(ctx))
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		const tailBytes = 1000
		tail := output.Bytes()[max(0, output.Len()-tailBytes):]
		return "", fmt.Errorf("%s: %w: %s", name, err, strings.Join(strings.Fields(string(tail)), " "))
	}
	// With the option bg, mount.nfs succeeds without having mounted.
	mounts, err := mountinfo.GetMounts(mountinfo.SingleEntryFilter(point))
	if err != nil || len(mounts) == 0 {
		return "", errors.Join(fmt.Errorf("%s succeeded but mounted nothing", name), err)
	}
	return point, nil
}

// scratch returns the folder that stands in for a disk. The task's user owns it. Any user may write to it,
// because a container may pick its own user. The permissions of its parent keep the node's other users out.
func (s *sources) scratch(deviceName string) (string, error) {
	if dir, ok := s.disks[deviceName]; ok {
		return dir, nil
	}
	dir, err := os.MkdirTemp(s.dir, "disk")
	if err != nil {
		return "", err
	}
	s.disks[deviceName] = dir
	if s.UID != 0 {
		if err := os.Chown(dir, s.UID, s.GID); err != nil {
			return "", err
		}
	}
	return dir, os.Chmod(dir, 0o777) //nolint:gosec // See above.
}
