//go:build real

package storage

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	gcs "cloud.google.com/go/storage"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/test/rig"
)

// session is a resumable upload, driven by hand.
type session struct {
	t    *testing.T
	user rig.Client
	// path is the session's URL without its host, so that any server can be asked.
	path string
	data []byte
}

func startSession(t *testing.T, user rig.Client, name string, data []byte) session {
	t.Helper()
	started := send(t, bearer(user.Token), http.MethodPost, user.URL+"/upload/storage/v1/b/data/o?uploadType=resumable&name="+name, nil)
	equal(t, "starting an upload", started.status, http.StatusOK)
	return session{t, user, rig.Must(url.Parse(started.header.Get("Location"))).RequestURI(), data}
}

func (s session) contentRange(from, to int) string {
	return fmt.Sprintf("bytes %d-%d/%d", from, to-1, len(s.data))
}

// put sends a part of the data, and returns the status.
func (s session) put(from, to int) int {
	s.t.Helper()
	return send(s.t, bearer(s.user.Token), http.MethodPut, s.user.URL+s.path, s.data[from:to], "Content-Range", s.contentRange(from, to)).status
}

// received asks how many bytes the server has.
func (s session) received() int {
	s.t.Helper()
	answer := send(s.t, bearer(s.user.Token), http.MethodPut, s.user.URL+s.path, nil, "Content-Range", fmt.Sprintf("bytes */%d", len(s.data)))
	last, found := strings.CutPrefix(answer.header.Get("Range"), "bytes=0-")
	if answer.status != http.StatusPermanentRedirect || !found {
		s.t.Fatalf("asking for the upload's state: %d %v %s", answer.status, answer.header, answer.body)
	}
	return rig.Must(strconv.Atoi(last)) + 1
}

// sendHalf starts a request, and leaves it open after half of its body.
func sendHalf(t *testing.T, user rig.Client, method, path, header string, body []byte) *net.TCPConn {
	t.Helper()
	host := strings.TrimPrefix(user.URL, "http://")
	conn := rig.Must(net.Dial("tcp", host)).(*net.TCPConn)
	t.Cleanup(func() { _ = conn.Close() })
	_, err := fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n%s\r\n\r\n%s",
		method, path, host, user.Token, len(body), header, body[:len(body)/2])
	check(t, err)
	return conn
}

func TestAnUploadResumesAfterTheServerIsKilled(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	bucket := goClient(t, l.ada).Bucket("data")
	data := noise(1, 32*mib)
	s := startSession(t, l.ada, "large", data)
	equal(t, "the first chunk", s.put(0, mib), http.StatusPermanentRedirect)
	// More is sent than the sockets hold, so the server is in the middle of this chunk when it dies.
	sendHalf(t, l.ada, http.MethodPut, s.path, "Content-Range: "+s.contentRange(mib, len(data)), data[mib:])
	l.Kill()
	l.Restart()

	equal(t, "the objects before the upload's end", list(t, bucket, nil), nil)
	received := s.received()
	equal(t, "the acknowledged chunk is kept", received >= mib, true)
	equal(t, "the last chunk", s.put(received, len(data)), http.StatusOK)
	holds(t, bucket.Object("large"), data)
	equal(t, "the crc32c", rig.Must(bucket.Object("large").Attrs(t.Context())).CRC32C, crcOf(data))
}

func TestAnUploadThatIsCutNeverAppears(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	bucket := goClient(t, l.ada).Bucket("data")
	old := put(t, bucket.Object("old"), []byte("old"))
	data := noise(1, mib)
	related := fmt.Appendf(nil, "--b\r\nContent-Type: application/json\r\n\r\n{}\r\n--b\r\n\r\n%s\r\n--b--", data)
	for _, name := range []string{"old", "folder/new"} {
		path := "/upload/storage/v1/b/data/o?name=" + name
		s := startSession(t, l.ada, name, data)
		for _, conn := range []*net.TCPConn{
			sendHalf(t, l.ada, http.MethodPost, path+"&uploadType=media", "Content-Type: text/plain", data),
			sendHalf(t, l.ada, http.MethodPost, path+"&uploadType=multipart", "Content-Type: multipart/related; boundary=b", related),
			sendHalf(t, l.ada, http.MethodPut, s.path, "Content-Range: "+s.contentRange(0, len(data)), data),
		} {
			check(t, conn.CloseWrite())
			var answer strings.Builder
			_, _ = conn.WriteTo(&answer) // The server hangs up once it is done with the request.
			equal(t, "a cut upload is acknowledged", strings.HasPrefix(answer.String(), "HTTP/1.1 2"), false)
		}
	}
	equal(t, "the listing", list(t, bucket, &gcs.Query{Delimiter: "/"}), []string{"old"})
	holds(t, bucket.Object("old").Generation(old.Generation), []byte("old"))
}

func TestTwoServersShareAFolder(t *testing.T) {
	t.Parallel()
	storage := t.TempDir()
	l := startLab(t, "--storage-dir", storage)
	// Servers need the same key to accept each other's uploads.
	second := datadir.Dir(t.TempDir())
	check(t, second.Write(datadir.SecretKey, rig.Must(l.Folder.Read(datadir.SecretKey))))
	elsewhere := l.ada
	elsewhere.URL = rig.StartIn(t, string(second), "--database-url", l.Database(), "--no-local-node", "--bucket", "data="+l.data, "--storage-dir", storage).Direct
	here, there := goClient(t, l.ada).Bucket("data"), goClient(t, elsewhere).Bucket("data")

	equal(t, "the listing at first", list(t, there, nil), nil)
	written := put(t, here.Object("note"), []byte("text"), func(w *gcs.Writer) { w.Metadata = map[string]string{"by": "ada"} })
	equal(t, "the listing on the other server", list(t, there, nil), []string{"note"})
	seen := rig.Must(there.Object("note").Attrs(t.Context()))
	equal(t, "the generation on the other server", seen.Generation, written.Generation)
	equal(t, "the metadata on the other server", seen.Metadata, written.Metadata)

	s := startSession(t, l.ada, "large", noise(1, mib))
	equal(t, "a chunk on one server", s.put(0, 256*kib), http.StatusPermanentRedirect)
	s.user = elsewhere
	equal(t, "the rest on the other", s.put(s.received(), mib), http.StatusOK)
	holds(t, here.Object("large"), s.data)

	// Of all who replace the same generation at once, on either server, one wins.
	const writers = 8
	results := make(chan error)
	for i := range writers {
		object := []*gcs.BucketHandle{here, there}[i%2].Object("note").If(gcs.Conditions{GenerationMatch: written.Generation})
		go func() {
			_, err := upload(t, object, noise(byte(i), kib))
			results <- err
		}()
	}
	winners := 0
	for range writers {
		if err := <-results; err == nil {
			winners++
		} else {
			failsWith(t, "a writer that lost", err, http.StatusPreconditionFailed)
		}
	}
	equal(t, "the winners", winners, 1)
}

func TestOthersAreRefused(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	ctx := t.Context()
	viewer := goClient(t, member(l.Server, "viewer", "lab"))
	stranger := goClient(t, member(l.Server, "submitter", "other"))
	nobody := goClient(t, rig.Client{URL: l.Direct, Token: "wrong"})
	for _, name := range []string{"data", "candor-lab"} {
		own := goClient(t, l.ada).Bucket(name).Object("private")
		before := put(t, own, []byte("private"))
		holds(t, viewer.Bucket(name).Object("private"), []byte("private"))

		for client, status := range map[*gcs.Client]int{stranger: http.StatusForbidden, nobody: http.StatusUnauthorized} {
			object := client.Bucket(name).Object("private")
			_, err := download(t, object, 0, -1)
			failsWith(t, "reading", err, status)
			_, err = client.Bucket(name).Objects(ctx, nil).Next()
			failsWith(t, "listing", err, status)
			_, err = client.Bucket("candor-other").Object("loot").CopierFrom(object).Run(ctx)
			failsWith(t, "copying out", err, status)
		}
		for _, client := range []*gcs.Client{viewer, stranger} {
			object := client.Bucket(name).Object("private")
			for _, size := range []int{1, mib} {
				_, err := upload(t, object, noise(1, size))
				failsWith(t, "uploading", err, http.StatusForbidden)
			}
			_, err := object.Update(ctx, gcs.ObjectAttrsToUpdate{ContentType: "text/html"})
			failsWith(t, "updating", err, http.StatusForbidden)
			_, err = object.ComposerFrom(object, object).Run(ctx)
			failsWith(t, "composing", err, http.StatusForbidden)
			failsWith(t, "deleting", object.Delete(ctx), http.StatusForbidden)
		}
		equal(t, "the object afterwards", rig.Must(own.Attrs(ctx)).Etag, before.Etag)
	}
}

func TestAProjectIsHeldToItsStorageLimit(t *testing.T) {
	t.Parallel()
	storage := t.TempDir()
	// A sparse file leaves 1 MiB of the limit.
	writeFiles(t, storage, map[string][]byte{"candor-lab/filler": {}})
	check(t, os.Truncate(storage+"/candor-lab/filler", 1023*mib))
	l := startLab(t, "--storage-dir", storage)
	l.Apply("projects: [{name: lab, maxStorageGib: 1}]")
	refusesUntilThereIsRoom(t, goClient(t, l.ada).Bucket("candor-lab"), "maxStorageGib")
}

func TestUploadsLeaveTheDisksReserve(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	check(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=32m"))
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	// The reserve is a quarter of a small disk, so 1 MiB is left to use.
	writeFiles(t, disk, map[string][]byte{"candor-lab/filler": make([]byte, 23*mib)})
	l := startLab(t, "--storage-dir", disk)
	refusesUntilThereIsRoom(t, goClient(t, l.ada).Bucket("candor-lab"), "reserve")
}

// refusesUntilThereIsRoom takes a bucket in which the object "filler" leaves room for 1 MiB.
func refusesUntilThereIsRoom(t *testing.T, bucket *gcs.BucketHandle, said string) {
	ctx := t.Context()
	small, large := bucket.Object("small"), bucket.Object("large")
	put(t, small, noise(1, 600*kib))
	data := noise(2, 2*mib)
	_, err := upload(t, large, data, func(w *gcs.Writer) { w.ChunkSize = 0 })
	failsWith(t, "an upload in one piece", err, http.StatusForbidden, said)
	_, err = large.CopierFrom(small).Run(ctx)
	failsWith(t, "a copy", err, http.StatusForbidden, said)
	_, err = large.ComposerFrom(small, small).Run(ctx)
	failsWith(t, "a composite", err, http.StatusForbidden, said)
	_, err = upload(t, large, data)
	failsWith(t, "an upload in chunks", err, http.StatusForbidden, said)
	equal(t, "the listing", list(t, bucket, nil), []string{"filler", "small"})

	check(t, bucket.Object("filler").Delete(ctx))
	put(t, large, data)
}
