package storageapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/felixge/httpsnoop"
)

func TestRanges(t *testing.T) {
	f := newFixture(t)
	f.run(put("ten", "0123456789"), put("none", ""), put("dir/", ""))
	for _, c := range []struct {
		name, header string
		status       int
		has          []string
	}{
		{"ten", "bytes=2-4", 206, all("bytes 2-4/10", content("234"))},
		{"ten", "bytes=7-", 206, all("bytes 7-9/10", content("789"))},
		{"ten", "bytes=-2", 206, all("bytes 8-9/10", content("89"))},
		{"ten", "bytes=-20", 206, all("bytes 0-9/10", content("0123456789"))},
		{"ten", "bytes=9-99999999999999999999", 206, all("bytes 9-9/10", content("9"))},
		{"ten", "bytes=10-", 416, all("bytes */10")},
		{"ten", "bytes=-0", 416, all("bytes */10")},
		{"ten", "bytes=4-2", 200, all(content("0123456789"))},
		{"ten", "bytes=0-1,3-4", 200, all(content("0123456789"))},
		{"ten", "lines=1-2", 200, all(content("0123456789"))},
		{"ten", "bytes=2-4\nIf-Range: \"another\"", 200, all(content("0123456789"))},
		{"none", "bytes=0-", 200, all(content(""))},
		{"none", "bytes=-1", 200, all(content(""))},
		{"none", "bytes=0-9", 416, all("bytes */0")},
		{"dir%2F", "bytes=0-", 200, all(content(""))},
	} {
		for _, target := range all(objects+"/"+c.name+"?alt=media", "/download"+objects+"/"+c.name+"?alt=media", "/data/"+c.name) {
			f.run(step{call: "GET " + target + "\nRange: " + c.header, status: c.status, has: c.has})
		}
	}
}

func TestConditionsOfReads(t *testing.T) {
	f := newFixture(t)
	const get, past, future = "GET " + objects + "/a", "Mon, 01 Jan 2001 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"
	f.run(
		put("a", "hello"),
		step{call: get, status: 200, save: `Etag: (?P<ETAG>.*)`},
		step{call: get + "?generation=$GEN&ifGenerationMatch=$GEN&ifMetagenerationMatch=1", status: 200},
		step{call: get + "?generation=1", status: 404},
		step{call: get + "?generation=x", status: 400, has: all("generation must be")},
		step{call: get + "?ifGenerationMatch=0", status: 412, has: all("conditionNotMet")},
		step{call: get + "?ifGenerationNotMatch=$GEN", status: 304},
		step{call: get + "?alt=media&ifMetagenerationNotMatch=1", status: 304},
		step{call: get + "\nIf-None-Match: $ETAG", status: 304},
		step{call: get + "?alt=media\nIf-Match: \"x\", $ETAG", status: 200},
		step{call: get + "?alt=media\nIf-Match: \"x\"", status: 412},
		step{call: "GET /data/a?generation=$GEN\nx-goog-if-generation-match: $GEN", status: 200},
		step{call: "GET /data/a\nx-goog-if-generation-match: 0", status: 412, has: all("<Code>PreconditionFailed</Code>")},
		step{call: "GET /data/a\nx-goog-if-metageneration-match: 2", status: 412},
		step{call: "GET /data/a\nIf-None-Match: \"5d41402abc4b2a76b9719d911017c592\"", status: 304},
		step{call: "GET /data/a\nIf-Modified-Since: " + future, status: 304},
		step{call: "GET /data/a\nIf-Modified-Since: " + past, status: 200},
		step{call: "GET /data/a\nIf-Unmodified-Since: " + past, status: 412},
	)
}

func TestTheXMLRead(t *testing.T) {
	f := newFixture(t)
	headers := all("X-Goog-Hash: crc32c="+helloCRC32C+",md5="+helloMD5, "X-Goog-Generation: $GEN", "X-Goog-Metageneration: 1",
		"X-Goog-Stored-Content-Length: 5", "Content-Length: 5", "X-Goog-Meta-Colour: red", "Content-Type: text/part")
	f.run(
		putWith(`{"name": "dir/a b+c", "metadata": {"colour": "red"}}`, "hello"),
		step{call: "GET /data/dir/a%20b+c", status: 200, has: append(headers, content("hello"))},
		step{call: "HEAD /data/dir%2Fa%20b%2Bc", status: 200, has: append(headers, content(""))},
		step{call: "GET /data/%3Cb%3E", status: 404, has: all("<Code>NoSuchKey</Code>"), lacks: all("<b>")},
		step{call: "GET /data/x?acl", status: 400, has: all("<Code>NotImplemented</Code>", "acl")},
		step{call: "GET /data", status: 400, has: all("<Code>NotImplemented</Code>")},
		step{call: "PUT /data/x", body: "x", status: 400, has: all("<Code>NotImplemented</Code>", "PUT /data/x")},
	)
}

func TestZippedObjectsAreUnpackedUnlessTheClientCan(t *testing.T) {
	f := newFixture(t)
	stored := zipped("hello")
	unpacked := all(content("hello"), "X-Goog-Stored-Content-Encoding: gzip", "gunzipped")
	f.run(
		putWith(`{"name": "z", "contentEncoding": "gzip"}`, stored),
		step{call: "GET /data/z", status: 200, has: unpacked, lacks: all("\nContent-Encoding")},
		step{call: "GET /data/z\nRange: bytes=1-2\nAccept-Encoding: gzip;q=0", status: 200, has: unpacked},
		step{call: "GET /data/z\nAccept-Encoding: br, gzip", status: 200, has: all(content(stored), "\nContent-Encoding: gzip")},
		step{call: "GET /data/z\nAccept-Encoding: gzip\nRange: bytes=0-1", status: 206, has: all(content(stored[:2]))},
		putWith(`{"name": "z", "contentEncoding": "gzip", "cacheControl": "no-transform"}`, stored),
		step{call: "GET /data/z", status: 200, has: all(content(stored))},
		putWith(`{"name": "z", "contentEncoding": "gzip"}`, "this is not gzip"),
		step{call: "GET /data/z", status: 400, has: all("Accept-Encoding")},
	)
}

func TestAnObjectCannotRunInABrowserOrAddHeaders(t *testing.T) {
	f := newFixture(t)
	f.run(putWith(`{"name": "page", "contentType": "text/html", "contentDisposition": "inline; filename=p.html",
		"metadata": {"a": "1\r\nSet-Cookie: x=y", "b\r\nSet-Cookie": "x=y"}}`, "<script></script>"))
	for _, target := range all("/data/page", objects+"/page?alt=media") {
		f.run(step{call: "GET " + target, status: 200, lacks: all("Set-Cookie"),
			has: all("Content-Security-Policy: sandbox;", "nosniff", "Content-Disposition: attachment; filename=p.html")})
	}
	f.run(step{call: "PATCH " + objects + "/page", body: `{"contentType": "a\r\nSet-Cookie: x=y"}`, status: 400})
}

// fileSink notes how many bytes it is given in the form from which net/http uses sendfile.
type fileSink struct {
	*httptest.ResponseRecorder
	fromFile int64
}

func (s *fileSink) ReadFrom(source io.Reader) (int64, error) {
	n, err := io.Copy(io.Discard, source)
	if limited, ok := source.(*io.LimitedReader); ok {
		if _, ok := limited.R.(*os.File); ok {
			s.fromFile += n
		}
	}
	return n, err
}

func TestADownloadIsLeftToTheKernel(t *testing.T) {
	f := newFixture(t)
	const size = 2*paceBytes + 1
	if err := os.WriteFile(filepath.Join(f.folder, "large"), []byte(strings.Repeat("x", size)), 0o600); err != nil {
		t.Fatal(err)
	}
	sink := &fileSink{ResponseRecorder: httptest.NewRecorder()}
	answer := httpsnoop.CaptureMetrics(f.api, sink, f.request(step{call: "GET /data/large"}, http.NoBody))
	if answer.Code != http.StatusOK || sink.fromFile != size {
		t.Errorf("the status is %d, and %d of %d bytes came straight from the file", answer.Code, sink.fromFile, size)
	}
}
