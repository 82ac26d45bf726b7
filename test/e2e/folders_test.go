package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/store/pgtest"
	"github.com/candor-batch/candor/test/rig"
)

// doctorSays waits, because a server answers the others only some time after its start.
func doctorSays(s *rig.Server, part string) (said string) {
	s.T.Helper()
	rig.Eventually(s.T, "doctor says "+part, func() bool {
		said = s.Try("", "doctor").Stdout
		return strings.Contains(said, part)
	})
	return said
}

func TestDoctorNoticesServersThatDoNotShareTheirFolders(t *testing.T) {
	t.Parallel()
	storage, shared, ours, theirs := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	common := []string{"--no-local-node", "--bucket", "shared=" + shared}
	first := rig.Start(t, append(common, "--storage-dir", storage, "--bucket", "apart="+ours, "--bucket", "lone/dir="+ours)...)
	contains(t, first.Try("", "doctor").Stdout, "no other server sees different ones")

	second := first.Peer(append(common, "--bucket", "apart="+theirs)...)
	for _, s := range []*rig.Server{first, second} {
		said := doctorSays(s, "do not share the folder of the bucket apart")
		contains(t, said, ours, theirs, "has the bucket lone/dir", "do not share the folder of the projects' own buckets")
		lacks(t, said, "the bucket shared")
	}
	for _, folder := range []string{storage, shared, ours, theirs} {
		equal(t, "what is left in "+folder, len(rig.Must(os.ReadDir(folder))), 0)
	}

	second.Stop()
	first.Peer(append(common, "--storage-dir", storage, "--bucket", "apart="+ours, "--bucket", "lone/dir="+theirs)...)
	rig.Eventually(t, "only the new server differs", func() bool {
		said := first.Try("", "doctor").Stdout
		return strings.Count(said, "do not share") == 1 && strings.Contains(said, "the folder of the bucket lone/dir")
	})
}

func TestDoctorNamesALostFolderAndAFullProject(t *testing.T) {
	t.Parallel()
	lost := t.TempDir()
	s := rig.Start(t, "--no-local-node", "--bucket", "lost="+lost)
	s.Apply("projects: [{name: default, maxStorageGib: 0.001}, {name: unused, maxStorageGib: 1}]")
	s.URL = s.Direct // The description of Candor's own API does not cover storage.
	s.Post("/upload/storage/v1/b/candor-default/o?uploadType=media&name=file", strings.Repeat("x", 1_000_000))
	if err := os.Remove(lost); err != nil {
		t.Fatal(err)
	}
	r := s.Try("", "doctor")
	exits(t, r, 1, "cannot use "+lost+", the folder of the bucket lost", "project default has used 93% of")
	lacks(t, r.Stdout, "unused")
}

func TestARestoreKeepsTheBucketsInTheDataFolder(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	const object = "/storage/v1/b/candor-default/o/file"
	s.URL = s.Direct
	s.Post("/upload/storage/v1/b/candor-default/o?uploadType=media&name=file", "kept")
	rig.Ask[any](s.Client, http.MethodPatch, object, `{"metadata": {"sample": "42"}}`)
	before := rig.Get[struct{ Generation string }](s.Client, object)
	s.Do("backup", f.File("backup.zip"))
	s.Stop()

	folder := t.TempDir()
	if err := os.Rename(s.Folder.Path(datadir.Buckets), filepath.Join(folder, datadir.Buckets)); err != nil {
		t.Fatal(err)
	}
	restore := func(database string) rig.Result {
		return rig.Run(t, rig.Command(rig.Program, "restore", f.File("backup.zip"), "--data-dir", folder, "--database-url", database))
	}
	exits(t, restore(s.Database()), 1, "only into an empty database")
	database := pgtest.URL(t)
	exits(t, restore(database), 0)
	again := rig.StartIn(t, folder, "--no-local-node", "--database-url", database)
	again.URL = again.Direct
	_, described := again.Call(http.MethodGet, object, "")
	contains(t, described, before.Generation, `"42"`)
	_, content := again.Call(http.MethodGet, object+"?alt=media", "")
	equal(t, "the content", content, "kept")
}
