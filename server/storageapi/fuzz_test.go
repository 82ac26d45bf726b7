package storageapi

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
)

// requestWith returns a request with a multipart body.
func requestWith(boundary, body string) *request {
	sent := httptest.NewRequest(http.MethodPost, "/?outer=1", strings.NewReader(body))
	sent.Header.Set("Content-Type", fmt.Sprintf("multipart/mixed; boundary=%q", boundary))
	sent.Header.Set("Authorization", "Bearer outer")
	return new(API).newRequest(httptest.NewRecorder(), sent)
}

// checkIsClientsFault fails for an error that would be answered as the server's own, or that a client would retry.
func checkIsClientsFault(t *testing.T, err error) {
	t.Helper()
	if err == nil {
		return
	}
	refused, isRefusal := errors.AsType[*refusal](err)
	if !isRefusal || refused.class == timedOut {
		t.Fatalf("the error is %#v", err)
	}
}

func uploadedContent(body string) (string, error) {
	upload, err := requestWith("B", body).readMultipart()
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(upload.content)
	return string(content), err
}

// Any bytes are read or refused as a body. As a content they arrive whole, or not at all if the body is cut short.
func FuzzMultipartUpload(f *testing.F) {
	f.Add("hello\r\n--Bx\r\n", uint(80))
	f.Add(twoParts(`{"name": "a"}`, "hello"), uint(0))
	f.Add("--B\n\n{}\n--B\nContent-Transfer-Encoding: base64\n\naGk=\n--B--", uint(0))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		_, err := uploadedContent(text)
		checkIsClientsFault(t, err)

		bodies := []string{"--B\r\n\r\n{}\r\n--B\r\nContent-Transfer-Encoding: base64\r\n\r\n" + base64.StdEncoding.EncodeToString([]byte(text)) + "\r\n--B--\r\n"}
		if !hasBoundaryLine(text, "B") {
			bodies = append(bodies, twoParts("{}", text))
		}
		for _, body := range bodies {
			if got, err := uploadedContent(body); got != text || err != nil {
				t.Fatalf("%q gives %q, %v", body, got, err)
			}
			short := body[:cut%uint(len(body))]
			got, err := uploadedContent(short)
			checkIsClientsFault(t, err)
			if err == nil && got != text {
				t.Fatalf("%q gives %q", short, got)
			}
		}
	})
}

// hasBoundaryLine reports whether a text cannot be sent as a part, because a line of it could be taken for the boundary.
func hasBoundaryLine(text, boundary string) bool { return strings.Contains("\n"+text, "\n--"+boundary) }

// Any bytes are read or refused as a batch. As a call they arrive whole, and a batch that is cut short loses no call in silence.
func FuzzBatch(f *testing.F) {
	f.Add("GET /b/data/o/a HTTP/1.1\r\n\r\n", uint(70))
	f.Add(batchOf("DELETE /b/data/o/a", "nonsense"), uint(0))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		parts, err := readBatch(requestWith("=B=", text))
		checkIsClientsFault(t, err)
		if err == nil && (len(parts) == 0 || len(parts) > maxBatchCalls) {
			t.Fatalf("the batch has %d calls", len(parts))
		}
		if hasBoundaryLine(text, "=B=") {
			return
		}
		body := batchOf(text, "last")
		want := []batchPart{{id: "id+0", content: []byte(text)}, {id: "id+1", content: []byte("last")}}
		if got, err := readBatch(requestWith("=B=", body)); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gives %q, %v", body, got, err)
		}
		short := body[:cut%uint(len(body))]
		got, err := readBatch(requestWith("=B=", short))
		checkIsClientsFault(t, err)
		if err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gives %q", short, got)
		}
	})
}

// A call of a batch is refused, or has a token and the batch's parameters, and a body that is the end of its part.
func FuzzBatchCall(f *testing.F) {
	f.Add("PATCH /storage/v1/b/data/o/a%2Fb?fields=name HTTP/1.1\nContent-Type: application/json\n\n{}")
	f.Add("POST https://storage.googleapis.com/b/data/o\r\nX-HTTP-Method-Override: GET\r\nAuthorization: Bearer own\r\n\r\nprefix=a;b")
	f.Fuzz(func(t *testing.T, text string) {
		outer := requestWith("B", "")
		call, err := parsePart(outer, []byte(text))
		if err != nil {
			checkIsClientsFault(t, err)
			return
		}
		body := string(must(io.ReadAll(call.Body)))
		if !strings.HasSuffix(text, body) || call.Header.Get("Authorization") == "" {
			t.Fatalf("the call has the body %q and the headers %q", body, call.Header)
		}
		r := new(API).newRequest(httptest.NewRecorder(), must(parsePart(outer, []byte(text))))
		r.inBatch = true
		if err := r.findRoute(); err != nil {
			checkIsClientsFault(t, err)
			return
		}
		if !r.query.Has("outer") {
			t.Errorf("the call has only the parameters %q", r.query)
		}
		for variable, value := range r.path {
			if value == "" {
				t.Errorf("the call has no %s", variable)
			}
		}
	})
}

// A range that is accepted lies within its object.
func FuzzRanges(f *testing.F) {
	f.Add("bytes=-99999999999999999999", uint32(5))
	f.Add("bytes 0--1/0", uint32(0))
	f.Add("bytes 3-*/10", uint32(0))
	f.Fuzz(func(t *testing.T, header string, size uint32) {
		part, err := parseRange(header, int64(size))
		checkIsClientsFault(t, err)
		if part != nil && (part.offset < 0 || part.length < 1 || part.length > int64(size)-part.offset) {
			t.Errorf("a download gets %+v", *part)
		}
		chunk, err := parseContentRange(header)
		checkIsClientsFault(t, err)
		overruns := chunk.Total != unknown && chunk.Offset+chunk.Length > chunk.Total
		if chunk.Offset < 0 || chunk.Length < unknown || overruns {
			t.Errorf("an upload gets %+v", chunk)
		}
	})
}

// A selection means the same when it is given twice, and when it is nested under a name.
func FuzzFields(f *testing.F) {
	f.Add("prefixes,items(name, metadata/key),items/*")
	f.Fuzz(func(t *testing.T, text string) {
		once, err := parseFields(text)
		checkIsClientsFault(t, err)
		if once == nil {
			return
		}
		if twice, err := parseFields(text + "," + text); !reflect.DeepEqual(twice, once) {
			t.Errorf("got %v once, and %v, %v twice", once, twice, err)
		}
		if nested, err := parseFields("a(" + text + ")"); err == nil && !reflect.DeepEqual(nested, selection{"a": once}) {
			t.Errorf("got %v alone, and %v nested", once, nested)
		}
	})
}
