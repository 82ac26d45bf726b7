//go:build real

package storage

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"

	gcs "cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"

	"github.com/candor-batch/candor/test/rig"
)

// goClient returns Google's client for a user. It reads through the XML API, unless an option says otherwise.
func goClient(t *testing.T, user rig.Client, options ...option.ClientOption) *gcs.Client {
	options = append(options, option.WithEndpoint(user.URL+"/storage/v1/"), option.WithHTTPClient(&http.Client{Transport: bearer(user.Token)}))
	client := rig.Must(gcs.NewClient(t.Context(), options...))
	client.SetRetry(gcs.WithPolicy(gcs.RetryNever))
	return client
}

// upload writes an object, in chunks if it is larger than 256 KiB.
func upload(t *testing.T, object *gcs.ObjectHandle, data []byte, settings ...func(*gcs.Writer)) (*gcs.ObjectAttrs, error) {
	writer := object.NewWriter(t.Context())
	writer.ChunkSize = 256 * kib
	for _, set := range settings {
		set(writer)
	}
	if _, err := writer.Write(data); err != nil {
		return nil, err
	}
	err := writer.Close()
	return writer.Attrs(), err
}

func put(t *testing.T, object *gcs.ObjectHandle, data []byte, settings ...func(*gcs.Writer)) *gcs.ObjectAttrs {
	t.Helper()
	attrs, err := upload(t, object, data, settings...)
	check(t, err)
	return attrs
}

func download(t *testing.T, object *gcs.ObjectHandle, offset, length int64) ([]byte, error) {
	reader, err := object.NewRangeReader(t.Context(), offset, length)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

// holds checks an object's content. The client itself checks the crc32c that comes with it.
func holds(t *testing.T, object *gcs.ObjectHandle, want []byte) {
	t.Helper()
	got, err := download(t, object, 0, -1)
	check(t, err)
	equal(t, object.ObjectName(), digest(got), digest(want))
}

// list returns the names and prefixes of a listing, in order. It asks for two at a time.
func list(t *testing.T, bucket *gcs.BucketHandle, query *gcs.Query) (names []string) {
	t.Helper()
	objects := bucket.Objects(t.Context(), query)
	objects.PageInfo().MaxSize = 2
	for {
		attrs, err := objects.Next()
		if errors.Is(err, iterator.Done) {
			slices.Sort(names)
			return names
		}
		check(t, err)
		names = append(names, attrs.Name+attrs.Prefix)
	}
}

// failsWith checks the HTTP status behind an error of the client.
func failsWith(t *testing.T, what string, err error, status int, said ...string) {
	t.Helper()
	if status == http.StatusNotFound && errors.Is(err, gcs.ErrObjectNotExist) {
		return
	}
	failure, ok := errors.AsType[*googleapi.Error](err)
	if !ok || failure.Code != status {
		t.Errorf("%s: got the error %v, want HTTP %d", what, err, status)
		return
	}
	contains(t, failure.Error(), said...)
}

func TestGoClientReadsWhatItWrote(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	for api, reads := range map[string]option.ClientOption{"json": gcs.WithJSONReads(), "xml": gcs.WithXMLReads()} {
		bucket := goClient(t, l.ada, reads).Bucket("data")
		t.Run(api+" whole", func(t *testing.T) {
			files := map[string][]byte{"empty": {}, "one-chunk": noise(1, 256*kib), "two-chunks": noise(2, 512*kib), "chunks": noise(3, mib+7)}
			for _, name := range append(oddNames, "what?#[*]", `back\slash`) {
				files[name] = []byte(name)
			}
			for name, data := range files {
				object := bucket.Object(api + "/" + name)
				attrs := put(t, object, data)
				equal(t, "the size of "+name, attrs.Size, int64(len(data)))
				equal(t, "the crc32c of "+name, attrs.CRC32C, crcOf(data))
				equal(t, "the MD5 of "+name, base64.StdEncoding.EncodeToString(attrs.MD5), md5Of(data))
				holds(t, object, data)
			}
			holdsFiles(t, l.data+"/"+api, files)
		})
		t.Run(api+" ranges", func(t *testing.T) {
			object := bucket.Object("digits")
			old := put(t, object, []byte("old"))
			put(t, object, []byte("0123456789"))
			for want, span := range map[string][2]int64{"234": {2, 3}, "6789": {6, -1}, "89": {-2, -1}, "789": {7, 100}, "0123456789": {-100, -1}, "": {0, 0}} {
				got, err := download(t, object, span[0], span[1])
				check(t, err)
				equal(t, "a range", string(got), want)
			}
			_, err := download(t, object, 10, 1)
			failsWith(t, "a range past the end", err, http.StatusRequestedRangeNotSatisfiable)
			_, err = download(t, object.Generation(old.Generation), 0, -1)
			failsWith(t, "an overwritten generation", err, http.StatusNotFound)
			_, err = download(t, object.If(gcs.Conditions{GenerationMatch: old.Generation}), 0, -1)
			failsWith(t, "a stale condition", err, http.StatusPreconditionFailed)
		})
		t.Run(api+" gzip", func(t *testing.T) {
			text := bytes.Repeat([]byte("ACGT"), 10_000)
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			rig.Must(packer.Write(text))
			check(t, packer.Close())
			object := bucket.Object("packed")
			put(t, object, packed.Bytes(), func(w *gcs.Writer) { w.ContentEncoding = "gzip" })
			holds(t, object, text)
			if api == "xml" { // The client has no way to ask for this through JSON.
				holds(t, object.ReadCompressed(true), packed.Bytes())
			}
		})
	}
}

func TestGoClientChangesObjects(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	client := goClient(t, l.ada)
	bucket := client.Bucket("data")
	ctx := t.Context()

	t.Run("conditions", func(t *testing.T) {
		for _, size := range []int{10, mib} {
			object := bucket.Object("guarded")
			first := put(t, object.If(gcs.Conditions{DoesNotExist: true}), noise(1, size))
			_, err := upload(t, object.If(gcs.Conditions{DoesNotExist: true}), noise(2, size))
			failsWith(t, "creating it again", err, http.StatusPreconditionFailed)
			ifFirst := object.If(gcs.Conditions{GenerationMatch: first.Generation})
			second := put(t, ifFirst, noise(3, size))
			equal(t, "the generation grows", second.Generation > first.Generation, true)
			failsWith(t, "deleting an old generation", ifFirst.Delete(ctx), http.StatusPreconditionFailed)
			holds(t, object, noise(3, size))
			check(t, object.If(gcs.Conditions{GenerationMatch: second.Generation}).Delete(ctx))
		}
	})
	t.Run("wrong checksums", func(t *testing.T) {
		for _, size := range []int{10, mib} {
			object := bucket.Object("corrupt")
			_, err := upload(t, object, noise(1, size), func(w *gcs.Writer) { w.MD5 = make([]byte, 16) })
			failsWith(t, "a wrong MD5", err, http.StatusBadRequest)
			_, err = upload(t, object, noise(1, size), func(w *gcs.Writer) { w.SendCRC32C = true })
			failsWith(t, "a wrong crc32c", err, http.StatusBadRequest)
			_, err = object.Attrs(ctx)
			failsWith(t, "the refused object", err, http.StatusNotFound)
		}
	})
	t.Run("update and copy", func(t *testing.T) {
		object := bucket.Object("described")
		before := put(t, object, []byte("text"), func(w *gcs.Writer) { w.Metadata = map[string]string{"kept": "1"} })
		unchanged := object.If(gcs.Conditions{MetagenerationMatch: before.Metageneration})
		after, err := unchanged.Update(ctx, gcs.ObjectAttrsToUpdate{ContentType: "text/csv", Metadata: map[string]string{"added": "2"}})
		check(t, err)
		equal(t, "the generations", []int64{after.Generation, after.Metageneration}, []int64{before.Generation, 2})
		_, err = unchanged.Update(ctx, gcs.ObjectAttrsToUpdate{ContentType: "text/html"})
		failsWith(t, "a stale update", err, http.StatusPreconditionFailed)

		target := client.Bucket("candor-lab").Object("deep/copy")
		copied, err := target.CopierFrom(object).Run(ctx)
		check(t, err)
		equal(t, "the copy's type", copied.ContentType, "text/csv")
		equal(t, "the copy's metadata", copied.Metadata, map[string]string{"kept": "1", "added": "2"})
		holds(t, target, []byte("text"))

		cleared, err := object.Update(ctx, gcs.ObjectAttrsToUpdate{Metadata: map[string]string{}})
		check(t, err)
		equal(t, "the keys that are left", len(cleared.Metadata), 0)
	})
	t.Run("compose", func(t *testing.T) {
		head, tail := bucket.Object("head"), bucket.Object("tail")
		put(t, head, noise(1, 300*kib))
		put(t, tail, noise(2, 5))
		want := slices.Concat(noise(1, 300*kib), noise(2, 5), noise(2, 5))
		attrs, err := head.ComposerFrom(head, tail, tail).Run(ctx)
		check(t, err)
		equal(t, "the crc32c", attrs.CRC32C, crcOf(want))
		equal(t, "the components", attrs.ComponentCount, 3)
		holds(t, head, want)
	})
}

func TestGoClientSeesPlainFiles(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	bucket := goClient(t, l.ada).Bucket("data")
	equal(t, "the bucket's name", rig.Must(bucket.Attrs(t.Context())).Name, "data")
	equal(t, "an empty bucket", list(t, bucket, nil), nil)

	writeFiles(t, l.data, map[string][]byte{"a.txt": []byte("first"), "a/1": {}, "a/2/x": {}, "a0": {}, "b/1": {}})
	equal(t, "all", list(t, bucket, nil), []string{"a.txt", "a/1", "a/2/x", "a0", "b/1"})
	equal(t, "the top", list(t, bucket, &gcs.Query{Delimiter: "/"}), []string{"a.txt", "a/", "a0", "b/"})
	equal(t, "a folder", list(t, bucket, &gcs.Query{Prefix: "a/", Delimiter: "/"}), []string{"a/1", "a/2/"})
	equal(t, "a span", list(t, bucket, &gcs.Query{StartOffset: "a/2", EndOffset: "b"}), []string{"a/2/x", "a0"})

	object := bucket.Object("a.txt")
	holds(t, object, []byte("first"))
	before := rig.Must(object.Attrs(t.Context()))
	writeFiles(t, l.data, map[string][]byte{"a.txt": []byte("second")})
	after := rig.Must(object.Attrs(t.Context()))
	equal(t, "the generation changes", after.Generation != before.Generation, true)
	equal(t, "the new crc32c", after.CRC32C, crcOf([]byte("second")))
	holds(t, object, []byte("second"))
}
