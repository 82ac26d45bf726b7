package volumes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/spec/mountopts"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want an error with %q", err, says)
	}
}

// folderWith makes a folder of files that each hold their own name.
func folderWith(t *testing.T, files ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644))
	}
	return dir
}

func newNode(t *testing.T, buckets map[string]string) *Node {
	t.Helper()
	mapped, err := NewBuckets(buckets)
	if err != nil {
		t.Fatal(err)
	}
	node, err := NewNode(t.TempDir(), mapped)
	must(t, err)
	return node
}

func bucket(remotePath, mountPath string, options ...string) *batchpb.Volume {
	return &batchpb.Volume{Source: &batchpb.Volume_Gcs{Gcs: &batchpb.GCS{RemotePath: remotePath}}, MountPath: mountPath, MountOptions: options}
}

func disk(name, mountPath string) *batchpb.Volume {
	return &batchpb.Volume{Source: &batchpb.Volume_DeviceName{DeviceName: name}, MountPath: mountPath}
}

func TestBadBucketMaps(t *testing.T) {
	dir := folderWith(t, "file")
	for says, buckets := range map[string]map[string]string{
		"no such file":    {"b": dir + "/missing"},
		"is not a folder": {"b": dir + "/file"},
		"no folder":       {"b": ""},
		`".."`:            {"b/..": dir},
		"mapped twice":    {"b": dir, "gs://b/": t.TempDir()},
	} {
		_, err := NewBuckets(buckets)
		wantError(t, err, says)
	}
}

func TestABucketsFolder(t *testing.T) {
	whole, part, outside := folderWith(t, "in/a"), folderWith(t), folderWith(t)
	must(t, os.Symlink("in", whole+"/alias"))
	must(t, os.Symlink(outside, whole+"/out"))
	must(t, os.Symlink(outside+"/missing", whole+"/dangling"))
	s := &sources{buckets: newNode(t, map[string]string{"b": whole, "gs://b/fast/": part}).buckets}

	for want, volume := range map[string]*batchpb.Volume{
		whole:             bucket("b/", "/v"),
		whole + "/in":     bucket("b/alias", "/v"),
		whole + "/new/er": bucket("b/new", "/v", "--only-dir er"),
		whole + "/faster": bucket("b/faster", "/v"),
		part + "/x":       bucket("b/fast/x", "/v"),
	} {
		if got, err := s.prepare(t.Context(), volume); err != nil || got.Source != want {
			t.Errorf("%v is at %q (%v), want %s", volume, got.Source, err, want)
		}
	}
	for says, volume := range map[string]*batchpb.Volume{
		"b/../c has":       bucket("b/../c", "/v"),
		"b/.. has":         bucket("b", "/v", "--only-dir=.."),
		"leads out":        bucket("b/out", "/v"),
		"escapes":          bucket("b/out/new", "/v"),
		"outside":          bucket("b/dangling", "/v"),
		"no such file":     bucket("b/absent", "/v", "ro"),
		"an absolute path": bucket("b", "/"),
	} {
		_, err := s.prepare(t.Context(), volume)
		wantError(t, err, strings.Replace(says, "outside", outside, 1))
	}
	if made, _ := os.ReadDir(outside); len(made) > 0 {
		t.Errorf("made %v outside the bucket", made)
	}
}

func TestMountOptionsAsUsersWriteThem(t *testing.T) {
	type reading struct {
		ReadOnly  bool
		Flags     uintptr
		Unapplied []string
	}
	for entries, want := range map[string]reading{
		"ro":                            {ReadOnly: true},
		"-o ro,noexec":                  {ReadOnly: true, Flags: unix.MS_NOEXEC},
		"-o|ro|-o=rw":                   {},
		"--implicit-dirs ro":            {ReadOnly: true},
		"-o rw|-implicit-dirs":          {},
		"--uid|1000|--cache-size -1":    {Unapplied: []string{"--uid=1000", "--cache-size=-1"}},
		"rw,hard,vers=3|nodev , nosuid": {Flags: unix.MS_NODEV | unix.MS_NOSUID, Unapplied: []string{"hard", "vers=3"}},
	} {
		o := mountopts.Of(bucket("b", "/mnt/v", strings.Split(entries, "|")...))
		got := reading{ReadOnly: o.ReadOnly()}
		got.Flags, got.Unapplied = folderFlags(o)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s\n%s", entries, diff)
		}
	}
}

func TestNoVolumesNeedNoFolderAndNoPrivilege(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "volumes")
	node, err := NewNode(dir, new(Buckets))
	must(t, err)
	view, err := node.Mount(t.Context(), Request{})
	must(t, err)
	if err := view.Do(func() error { return os.Remove(dir) }); !os.IsNotExist(err) {
		t.Errorf("removing the folder for volumes gave %v, want that it does not exist", err)
	}
	must(t, view.Close())
	must(t, node.Clean())
}
