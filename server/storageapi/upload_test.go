package storageapi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const wrongMD5 = "AAAAAAAAAAAAAAAAAAAAAA=="

func TestUploadsInOneRequest(t *testing.T) {
	f := newFixture(t)
	const media = "POST " + uploads + "?uploadType=media&name=a"
	const multi = "POST " + uploads + "?uploadType=multipart\nContent-Type: multipart/related; boundary=B"
	whole := twoParts(`{"name": "a"}`, "hello")
	for _, s := range []step{
		{call: media + "\nContent-Type: text/x\nContent-MD5: " + helloMD5, body: "hello", has: all(`"contentType":"text/x"`, `"size":"5"`)},
		{call: media + "\nX-Goog-Hash: crc32c=" + helloCRC32C + ", md5=" + helloMD5, body: "hello"},
		{call: media + "\nx-goog-meta-colour: red", body: "hello", has: all(`"metadata":{"colour":"red"}`)},
		{call: media + "\nContent-Encoding: gzip", body: zipped("hello"), lacks: all("contentEncoding")},
		{call: media + "&fields=md5Hash,crc32c&predefinedAcl=", body: "hello", lacks: all("name")},
		{call: multi, body: whole, has: all(`"contentType":"text/part"`)},
		{call: multi + "\nContent-Encoding: gzip", body: zipped(whole)},
		{call: multi, body: twoParts(`{"name": "a", "contentType": "text/own", "acl": [], "temporaryHold": false, "size": "9"}`, "hello"), has: all("text/own")},
		{call: multi, body: strings.Replace(twoParts(`{"name": "a"}`, "aGVs\r\nbG8="), "Content-Type: text/part", "Content-Transfer-Encoding: base64", 1)},
		// This is how gcloud and gsutil write it.
		{call: "POST " + uploads + "?uploadType=multipart&name=a\nContent-Type: multipart/related; boundary='==1=='", body: "--==1==\n\n{}\n--==1==\n\nhello\n--==1==--\n"},
	} {
		s.status = 200
		s.has = append(s.has, helloMD5, helloCRC32C)
		f.run(s, holds("a", "hello"), step{call: "DELETE " + objects + "/a", status: 204})
	}
	damaged := zipped(whole)
	damaged = damaged[:len(damaged)-8] + "12345678"
	for _, s := range []step{
		{call: "POST " + uploads + "?uploadType=media", has: all("required")},
		{call: "POST " + uploads + "?uploadType=other&name=a", has: all("uploadType")},
		{call: media + "\nContent-MD5: " + wrongMD5, body: "hello", has: all("MD5")},
		{call: media + "\nX-Goog-Hash: crc32c=AAAAAA==", body: "hello", has: all("CRC32C")},
		{call: media + "\nX-Goog-Hash: crc32c=?", body: "hello", has: all("base64")},
		{call: media + "\nContent-Encoding: br", body: "hello", has: all("Content-Encoding")},
		{call: media + "\nContent-Encoding: gzip", body: zipped("hello")[:15]},
		{call: multi, body: twoParts(`{"name": "a", "md5Hash": "`+wrongMD5+`"}`, "hello"), has: all("MD5")},
		{call: multi + "\nX-Goog-Hash: md5=" + helloMD5, body: twoParts(`{"name": "a", "md5Hash": "`+wrongMD5+`"}`, "hello"), has: all("two different")},
		{call: multi, body: twoParts(`{"name": `, "hello"), has: all("parseError")},
		{call: multi, body: strings.TrimSuffix(whole, "\r\n--B--\r\n")},
		{call: multi, body: strings.TrimSuffix(whole, "--\r\n")},
		{call: multi, body: strings.TrimSuffix(whole, "--B--\r\n") + whole, has: all("two parts")},
		{call: multi, body: "--B\r\n\r\n{}\r\n--B--\r\n", has: all("two parts")},
		{call: multi + "\nContent-Encoding: gzip", body: damaged},
	} {
		s.status = 400
		f.run(s, absent("a"))
	}
	f.run(
		step{call: multi, body: twoParts(strings.Repeat(" ", maxJSONBytes+1), ""), status: 413},
		step{call: media + "\nIf-Match: *", status: 412},
		step{call: media + "&ifGenerationMatch=0\nIf-None-Match: *", status: 200, has: all(`"size":"0"`)},
		step{call: media + "&ifGenerationMatch=0", status: 412},
		step{call: media + "\nIf-None-Match: *", status: 412},
	)
}

// start is the step that opens a resumable upload, whose path is then $URI.
func start(name, more string) step {
	return step{call: "POST " + uploads + "?uploadType=resumable&name=" + name + more, status: 200, save: `Location: https?://[^/]+(?P<URI>.*)`}
}

// chunk is a step that sends no token.
func chunk(contentRange, body string, status int, has ...string) step {
	return step{call: "PUT $URI\nContent-Range: " + contentRange, body: body, as: "nobody", status: status, has: has}
}

func TestResumableUploads(t *testing.T) {
	f := newFixture(t)
	f.run(
		start("a", "&fields=md5Hash,contentType\nX-Upload-Content-Type: text/x"),
		step{call: "PUT $URI\nContent-Range: bytes */*", status: 308, lacks: all("Range")},
		chunk("bytes 0-1/*", "he", 308, "Range: bytes=0-1"),
		absent("a"),
		chunk("bytes */5\nX-GUploader-No-308: yes", "", 200, "X-Http-Status-Code-Override: 308", "Range: bytes=0-1"),
		chunk("bytes 3-4/5", "lo", 400),
		chunk("bytes 2-4/5", "l", 400),
		chunk("bytes 2-9/5", "llo", 400),
		chunk("some", "llo", 400),
		chunk("bytes 2-4/5\nX-Goog-Meta-Late: 1", "llo", 400, "notImplemented"),
		chunk("bytes 1-3/*\nContent-Encoding: gzip", zipped("ell"), 308, "Range: bytes=0-3"),
		chunk("bytes 4-4/5\nX-Goog-Hash: crc32c="+helloCRC32C, "o", 200, content(`{"md5Hash":"`+helloMD5+`","contentType":"text/x"}`+"\n")),
		chunk("bytes */*", "", 200, helloMD5),
		holds("a", "hello"),

		start("streamed", ""), chunk("bytes 0-*/*", "hello", 200, helloMD5),
		start("ended", ""), chunk("bytes 0-4/*", "hello", 308), chunk("bytes */5", "", 200, helloMD5),
		start("empty", ""), chunk("bytes */0", "", 200, `"size":"0"`),
		start("empty", ""), chunk("bytes 0--1/0", "", 200, `"size":"0"`),
		start("whole", ""), step{call: "POST $URI\nX-HTTP-Method-Override: PUT", body: "hello", status: 200, has: all(helloMD5)},
		start("bad", ""), chunk("bytes 0-4/5\nContent-MD5: "+wrongMD5, "hello", 400), absent("bad"),
		start("cancelled", ""), step{call: "DELETE $URI", status: 499}, chunk("bytes 0-4/5", "hello", 404), absent("cancelled"),
		start("late", "&ifGenerationMatch=0"), put("late", "first"), chunk("bytes 0-4/5", "hello", 412), holds("late", "first"),
		step{call: "POST /resumable" + uploads + "?uploadType=resumable\nContent-Encoding: gzip", body: zipped(`{"name": "b"}`), status: 200, has: all("upload_id=")},
		step{call: "POST " + uploads + "?uploadType=resumable&name=a\nX-Upload-Content-Length: -2", status: 400},
		step{call: "PUT " + uploads + "?upload_id=guess", status: 404},
	)
}

func TestASessionEndsWithTheRightsOfItsToken(t *testing.T) {
	f := newFixture(t)
	opening := start("dir/a", "")
	opening.as = "task"
	f.run(opening, chunk("bytes 0-1/*", "he", 308))
	f.allow("data/elsewhere")
	f.run(chunk("bytes 2-4/5", "llo", 403, "allow.buckets"))
	f.allow("data/dir")
	f.run(chunk("bytes */*", "", 308))
	f.revoke("task")
	f.run(chunk("bytes 2-4/5", "llo", 401), step{call: "PUT $URI\nContent-Range: bytes 2-4/5", body: "llo", status: 410}, absent("dir/a"))
}

func TestALongRequestEndsWithTheRightsOfItsToken(t *testing.T) {
	f := newFixture(t)
	synctest.Test(t, func(t *testing.T) {
		r := &request{Request: f.request(step{call: "POST /"}, nil), wire: &wireBody{}, route: uploadRoute, path: map[string]string{"bucket": "data"}}
		reader := f.api.transferOf(r, "a", strings.NewReader("hello"))
		for _, c := range []struct {
			token  string
			goesOn bool
		}{{"lab", true}, {"outage", true}, {"other", false}, {"revoked", false}} {
			r.token = c.token
			time.Sleep(recheckInterval)
			if _, err := reader.Read(make([]byte, 1)); (err == nil) != c.goesOn {
				t.Errorf("with the token %s: %v", c.token, err)
			}
		}
	})
}

func TestLinksUseTheAddressThatTheClientKnows(t *testing.T) {
	f := newFixture(t)
	f.run(put("a b/c", ""))
	for headers, origin := range map[string]string{
		"": f.server.URL,
		"\nHost: storage.googleapis.com\nX-Forwarded-Proto: https":                    "https://storage.googleapis.com",
		"\nX-Forwarded-Host: first:81, second":                                        "http://first:81",
		"\nForwarded: proto=http;host=\"[::1]:4\", host=b\nX-Forwarded-Proto: https":  "http://[::1]:4",
		"\nX-Forwarded-Host: a/b?\nX-Forwarded-Proto: javascript\nForwarded: ;;\"a=b": f.server.URL,
	} {
		opening := start("a", headers)
		opening.has = all("Location: " + origin + uploads + "?")
		link := `"mediaLink":"` + origin + "/download" + objects + "/a%20b%2Fc?generation=$GEN"
		f.run(opening, step{call: "GET " + objects + "/a%20b%2Fc" + headers, status: 200, has: all(link)})
	}
}

// A client such as Python's sends all of a body before it reads, and would retry after a broken connection.
func TestARefusalReachesAClientThatSendsFirst(t *testing.T) {
	f := newFixture(t)
	connection := must(net.Dial("tcp", f.server.Listener.Addr().String()))
	defer connection.Close()
	request := f.request(step{call: "POST /upload/storage/v1/b/candor-lab/o?name=a"}, strings.NewReader(strings.Repeat("x", 16<<20)))
	if err := request.Write(connection); err != nil {
		t.Fatal(err)
	}
	response := must(http.ReadResponse(bufio.NewReader(connection), request)) //nolint:bodyclose // The linter does not see through must.
	defer response.Body.Close()
	if body := string(must(io.ReadAll(response.Body))); response.StatusCode != http.StatusForbidden || !strings.Contains(body, "quotaExceeded") {
		t.Errorf("got %d %s", response.StatusCode, body)
	}
}

// pipeListener hands out one connection, which works with synctest's clock.
type pipeListener struct {
	net.Listener
	connections chan net.Conn
}

func (l pipeListener) Close() error { return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if connection, ok := <-l.connections; ok {
		return connection, nil
	}
	return nil, net.ErrClosed
}

func servePipe(handler http.HandlerFunc) net.Conn {
	client, server := net.Pipe()
	listener := pipeListener{connections: make(chan net.Conn, 1)}
	listener.connections <- server
	close(listener.connections)
	_ = http.Serve(listener, handler)
	return client
}

func TestASlowClientGoesOnAndAStalledOneIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		done := make(chan struct{})
		client := servePipe(func(w http.ResponseWriter, r *http.Request) {
			defer close(done)
			wire := newWireBody(w, r)
			wire.renews = true
			received, err := io.Copy(io.Discard, blamed{wire, wire})
			if refused, ok := errors.AsType[*refusal](err); !ok || refused.class != timedOut || received != 5 {
				t.Errorf("the upload ended after %d bytes with %v", received, err)
			}
			if _, err := (pacedWriter{w}).copy(strings.NewReader(strings.Repeat("x", paceBytes)), paceBytes); err == nil {
				t.Error("a download that nobody reads has succeeded")
			}
		})
		defer client.Close()
		fmt.Fprint(client, "PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n")
		for range 5 {
			time.Sleep(stallTimeout / 2)
			fmt.Fprint(client, "x")
		}
		<-done
		time.Sleep(stallTimeout) // net/http lingers before it closes.
	})
}
