package buckets

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestAnUploadThatHasTakenEffectIsNotRefusedForAFullDatabase(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	db, err := pgx.Connect(t.Context(), f.url)
	f.must(err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), `
		CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER no_room BEFORE UPDATE ON uploads FOR EACH ROW WHEN (NEW.result IS NOT NULL) EXECUTE FUNCTION no_room()`)
	f.must(err)

	id := f.start("f", 4)
	f.refused("the last chunk", f.trySend(id, chunkOf(0, "data", 4)), Busy)
	f.refused("its repeat", f.trySend(id, chunkOf(0, "data", 4)), Busy)

	_, err = db.Exec(t.Context(), `DROP TRIGGER no_room ON uploads`)
	f.must(err)
	upload := f.send(id, chunkOf(0, "data", 4))
	if upload.Object == nil {
		t.Fatal("the upload has not finished")
	}
	sameObject(t, *upload.Object, f.holds("f", "data"))
}
