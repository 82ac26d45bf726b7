package buckets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/candor-batch/candor/internal/shared/remove"
)

func (f *fixture) start(name string, size int64) (id string) {
	f.t.Helper()
	id, err := f.StartUpload(f.t.Context(), Target{Name: name, Attrs: Attrs{ContentType: "test/upload"}}, size, "owner")
	f.must(err)
	return id
}

func chunkOf(offset int, data string, total int64) Chunk {
	return Chunk{Offset: int64(offset), Length: int64(len(data)), Total: total, Data: strings.NewReader(data)}
}

func (f *fixture) send(id string, chunk Chunk) Upload {
	f.t.Helper()
	upload, err := f.service.Append(f.t.Context(), id, chunk)
	f.must(err)
	return upload
}

func (f *fixture) trySend(id string, chunk Chunk) error {
	_, err := f.service.Append(f.t.Context(), id, chunk)
	return err
}

func sessionFile(id string) string { return stagingName + "/" + sessionPrefix + keyOf(id) }

func TestAnUploadResumesAfterOverlapsBreaksAndRestarts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		data := make([]byte, random.IntN(3*bufferBytes))
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
		content := string(data)
		id := f.start("d/f", []int64{UnknownSize, int64(len(content))}[seed%2])
		upload := f.send(id, Chunk{Total: UnknownSize})
		for upload.Object == nil {
			f.refused("an unfinished object", f.tryStat("d/f"), NoObject)
			from := max(int(upload.Received)-random.IntN(1000), 0)
			to := min(from+random.IntN(bufferBytes+1000), len(content))
			chunk := chunkOf(from, content[from:to], UnknownSize)
			chunk.Last = to == len(content)
			server := f.anotherServer()
			switch random.IntN(3) {
			case 0:
				chunk.Data = io.MultiReader(strings.NewReader(content[from:(from+to)/2]), iotest.ErrReader(io.ErrUnexpectedEOF))
				if err := server.trySend(id, chunk); !errors.Is(err, io.ErrUnexpectedEOF) {
					t.Fatalf("seed %d: a broken chunk gave %v", seed, err)
				}
			case 1: // A server that is killed leaves bytes that the session does not count.
				f.must(os.Truncate(f.at(sessionFile(id)), upload.Received+5000))
			default:
				server.send(id, chunk)
			}
			upload = f.send(id, Chunk{Total: UnknownSize})
		}
		sameObject(t, *upload.Object, f.holds("d/f", content))
		f.hasTree("d/", "d/f")
		f.remove("d/f")
		sameObject(t, *f.send(id, chunkOf(0, "again", 5)).Object, *upload.Object)
		f.hasTree()
	}
}

func TestChunksThatDoNotFitAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	id := f.start("f", 6)
	f.send(id, chunkOf(0, "abc", UnknownSize))
	for what, chunk := range map[string]Chunk{
		"a gap":             chunkOf(4, "e", 6),
		"another total":     chunkOf(3, "d", 7),
		"too much":          chunkOf(3, "defg", UnknownSize),
		"a negative offset": chunkOf(-1, "a", 6),
		"an overflow":       {Offset: 1, Length: 1<<63 - 1, Total: 6, Data: strings.NewReader("")},
		"a short body":      {Offset: 0, Length: 3, Total: 6, Data: strings.NewReader("a")},
		"an early end":      {Offset: 3, Length: UnknownSize, Total: UnknownSize, Last: true, Data: strings.NewReader("")},
	} {
		f.refused(what, f.trySend(id, chunk), Invalid)
	}
	f.send(id, chunkOf(3, "def", 6))
	f.holds("f", "abcdef")

	for _, name := range []string{"empty", "folder/"} {
		f.send(f.start(name, UnknownSize), Chunk{Total: 0})
		f.holds(name, "")
	}
	f.hasTree("empty", "f", "folder/")
}

func TestConditionsAndHashesAreCheckedWhenAnUploadFinishes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	id, err := f.StartUpload(t.Context(), Target{Name: "f", If: Conditions{GenerationMatch: new(int64(0))}}, 1, "owner")
	f.must(err)
	f.plant("f", "first")
	f.refused("a condition", f.trySend(id, chunkOf(0, "x", 1)), PreconditionFailed)
	f.refused("the failed upload", f.trySend(id, chunkOf(0, "x", 1)), NoUpload)
	chunk := chunkOf(0, "x", 1)
	chunk.Hashes.CRC32C = new(uint32(1))
	f.refused("a hash", f.trySend(f.start("f", 1), chunk), BadHash)
	f.holds("f", "first")
	f.hasTree("f")
}

func TestASilentRequestIsOvertakenAndThenWritesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	id := f.start("f", UnknownSize)
	resume := pause(func() { f.anotherServer().send(id, chunkOf(0, "new", 3)) })
	silent := Chunk{Length: UnknownSize, Total: UnknownSize, Data: io.MultiReader(strings.NewReader("old"), resume, strings.NewReader("more"))}
	f.refused("the silent request", f.trySend(id, silent), Busy)
	f.holds("f", "new")
}

func TestAnUploadThatWasPublishedJustBeforeAKillRepeatsItsAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	id := f.start("f", UnknownSize)
	f.send(id, chunkOf(0, "abc", UnknownSize))
	unfinished, err := f.service.loadSession(t.Context(), keyOf(id))
	f.must(err)
	finished := f.send(id, Chunk{Total: 3})
	f.must(f.service.saveSession(t.Context(), unfinished))
	sameObject(t, *f.anotherServer().send(id, Chunk{Total: 3}).Object, *finished.Object)
}

func TestAnUploadWhoseFileWasRemovedOrSwappedFails(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.plant("victim", "safe")
	for _, link := range []func(string, string) error{os.Symlink, os.Link} {
		id := f.start("f", UnknownSize)
		f.must(errors.Join(os.Remove(f.at(sessionFile(id))), link(f.at("victim"), f.at(sessionFile(id)))))
		f.refused("a swapped file", f.trySend(id, chunkOf(0, "x", 1)), NoUpload)
	}
	id := f.start("f", UnknownSize)
	f.must(remove.Tree(f.at(stagingName)))
	f.refused("a removed file", f.trySend(id, chunkOf(0, "x", 1)), NoUpload)
	f.holds("victim", "safe")
}

func TestAbandonedUploadsAreLimitedAndCleanedUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t).viewOf("candor-p", "")
	f.service.maxOpenUploads = 2
	cancelled, abandoned := f.start("a", 1), f.start("b", 1)
	_, err := f.StartUpload(t.Context(), Target{Name: "c"}, 1, "owner")
	f.refused("one upload too many", err, TooManyUploads)
	f.must(f.service.CancelUpload(t.Context(), cancelled))
	f.refused("a cancelled upload", f.trySend(cancelled, chunkOf(0, "x", 1)), NoUpload)
	f.plant(stagingName+"/"+tempPrefix+"crashed", "x")

	sweepAfter := func(wait time.Duration) {
		now := time.Now().Add(wait)
		f.must(errors.Join(f.service.sweepUploads(t.Context(), now), f.service.sweepStaging(t.Context(), now)))
	}
	sweepAfter(0)
	f.hasTree(stagingName+"/", sessionFile(abandoned), stagingName+"/"+tempPrefix+"crashed")
	sweepAfter(2 * tempLifetime)
	f.hasTree(stagingName+"/", sessionFile(abandoned))
	sweepAfter(uploadLifetime + time.Hour)
	f.hasTree()
	f.refused("an expired upload", f.trySend(abandoned, chunkOf(0, "x", 1)), NoUpload)
}

func TestAQuotaCountsFilesAndUnfinishedUploads(t *testing.T) {
	t.Parallel()
	quota := func(c *Config) { c.Quota = func(context.Context, string) (int64, error) { return 100, nil } }
	mapped := newFixture(t, quota)
	bytes := func(n int) string { return strings.Repeat("x", n) }
	mapped.put("f", bytes(101))
	f := mapped.viewOf("candor-p", "")
	f.plant("plain", bytes(30))
	id := f.start("resumable", UnknownSize)
	f.send(id, chunkOf(0, bytes(30), UnknownSize))

	unread := pause(func() { t.Error("the data of a refused upload were read") })
	_, err := f.Write(t.Context(), Target{Name: "f"}, 41, unread)
	f.refused("a known size", err, OverQuota)
	_, err = f.StartUpload(t.Context(), Target{Name: "f"}, 41, "owner")
	f.refused("a resumable upload", err, OverQuota)
	_, err = f.Write(t.Context(), Target{Name: "f"}, UnknownSize, strings.NewReader(bytes(41)))
	f.refused("an unknown size", err, OverQuota)
	meanwhile := pause(func() { f.refused("a second upload at once", f.tryPut("g", "x"), OverQuota) })
	_, err = f.Write(t.Context(), Target{Name: "f"}, 40, io.MultiReader(meanwhile, strings.NewReader(bytes(40))))
	f.must(err)

	f.put("f", bytes(40))
	_, err = f.Copy(t.Context(), Target{Name: "copy"}, f.Bucket, Source{Name: "f"}, nil)
	f.refused("a copy", err, OverQuota)
	_, err = f.Move(t.Context(), Source{Name: "f"}, "moved", Conditions{})
	f.must(err)
	f.refused("a further chunk", f.trySend(id, chunkOf(30, "x", UnknownSize)), OverQuota)
	f.remove("plain")
	for i := range 2 {
		f.put(fmt.Sprint(i), bytes(30))
	}
	f.hasTree("0", "1", "moved")
}

func TestOnADiskWithoutRoomObjectsCanStillBeDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(c *Config) { c.Reserve = 1 << 60 })
	f.plant("d/f", "x")
	f.refused("an upload", f.tryPut("g", "x"), DiskFull)
	_, err := f.StartUpload(t.Context(), Target{Name: "g"}, UnknownSize, "owner")
	f.refused("a resumable upload", err, DiskFull)
	f.remove("d/f")
	f.hasTree()
}
