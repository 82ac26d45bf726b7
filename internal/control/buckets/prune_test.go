package buckets

import (
	"os"
	"slices"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
)

func TestAFolderVanishesWithItsLastObject(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	placeholder := f.put("a/", "")
	f.put("a/b/c/f", "")
	f.refused("a folder that is only a prefix", f.tryStat("a/b/"), NoObject)
	f.remove("a/b/c/f")
	f.hasTree("a/")
	sameObject(t, f.anotherServer().holds("a/", ""), placeholder)

	f.plant("a/f", "")
	sameObject(t, f.stat("a/"), placeholder)
	f.remove("a/")
	f.refused("a deleted placeholder", f.tryStat("a/"), NoObject)
	f.remove("a/f")
	f.hasTree()
}

func TestAnEmptyFolderIsAPlaceholderAndBlocksNoName(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.must(os.MkdirAll(f.at("a/b"), 0o755))
	f.holds("a/b/", "")
	f.remove("a/b/")
	f.hasTree()

	f.must(os.MkdirAll(f.at("a/b/c"), 0o755))
	f.put("a", "file")
	f.hasTree("a")
}

// runJob stores a running job with a volume, and returns what ends it.
func (f *fixture) runJob(remotePath string) (end func()) {
	ctx := f.t.Context()
	volume := &batchpb.Volume{Source: &batchpb.Volume_Gcs{Gcs: &batchpb.GCS{RemotePath: remotePath}}}
	spec, err := proto.Marshal(&batchpb.Job{TaskGroups: []*batchpb.TaskGroup{{TaskSpec: &batchpb.TaskSpec{Volumes: []*batchpb.Volume{volume}}}}})
	f.must(err)
	execute := func(sql string, args ...any) {
		conn, err := pgx.Connect(ctx, f.url)
		f.must(err)
		defer func() { _ = conn.Close(ctx) }()
		_, err = conn.Exec(ctx, sql, args...)
		f.must(err)
	}
	execute(`WITH job AS (INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
VALUES ('p', 'l', 'j', 'u', 'o', now(), 0, 'q', '{}', '{}', $1) RETURNING number)
INSERT INTO job_states (job, state, held, pending, running, update_time) SELECT number, 'RUNNING', false, 0, 1, now() FROM job`, spec)
	return func() { execute(`UPDATE job_states SET state = 'SUCCEEDED', running = 0, end_time = now()`) }
}

func (f *fixture) showsPrefixes(all []string, want ...string) {
	f.t.Helper()
	got, err := f.visiblePrefixes(f.t.Context(), all)
	if err != nil || !slices.Equal(got, want) {
		f.t.Errorf("the prefixes are %q, %v, want %q", got, err, want)
	}
}

func TestARunningTaskKeepsItsFoldersButTheirPrefixesVanish(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	end := f.runJob("data/a/volume/")
	for _, name := range []string{"a/volume/work/f", "a/other/f"} {
		f.put(name, "")
		f.remove(name)
	}
	folders := []string{"a/", "a/volume/", "a/volume/work/"}
	f.must(f.service.sweepLeftovers(t.Context()))
	f.hasTree(folders...)
	f.showsPrefixes(folders)
	f.refused("a leftover", f.tryStat("a/volume/work/"), NoObject)
	f.refused("replacing the volume", f.tryPut("a", ""), Conflict)

	f.plant("a/volume/work/result", "")
	f.showsPrefixes(folders, folders...)
	f.remove("a/volume/work/result")
	f.showsPrefixes(folders)
	end()
	f.must(f.service.sweepLeftovers(t.Context()))
	f.hasTree()
}

func TestAClosedFolderIsNotMadeAgainAsAnOpenOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.must(os.Chmod(f.dir, 0o755))
	f.must(os.Mkdir(f.at("closed"), 0o700))
	f.put("closed/f", "")
	f.remove("closed/f")
	f.showsPrefixes([]string{"closed/"})
	f.put("closed/f", "")
	f.hasMode("closed/f", 0o600)
}

func (f *fixture) hasMode(name string, want os.FileMode) {
	f.t.Helper()
	info, err := os.Stat(f.at(name))
	f.must(err)
	if got := info.Mode() &^ os.ModeDir; got != want {
		f.t.Errorf("%s has the mode %v, want %v", name, got, want)
	}
}

func TestNewFilesAreOpenToThoseToWhomTheirFolderIs(t *testing.T) {
	withBothStagings(t, func(_ *testing.T, f *fixture) {
		for _, c := range []struct{ parent, folder, file os.FileMode }{
			{0o755, 0o755, 0o644}, {0o750, 0o750, 0o640}, {0o777, 0o777, 0o666}, {0o777 | os.ModeSticky, 0o755, 0o644},
		} {
			f.must(os.Chmod(f.dir, c.parent))
			f.put("d/f", "")
			f.hasMode("d", c.folder)
			f.hasMode("d/f", c.file)
			f.remove("d/f")
		}
		f.plant("program", "")
		f.must(os.Chmod(f.at("program"), 0o750|os.ModeSetuid))
		f.put("program", "new")
		f.hasMode("program", 0o750)
	})
}
