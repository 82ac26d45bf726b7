package storageapi

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const batchCall = "POST /batch/storage/v1\nContent-Type: multipart/mixed; boundary=\"=B=\""

func batchOf(calls ...string) string {
	var body strings.Builder
	for i, call := range calls {
		fmt.Fprintf(&body, "--=B=\r\nContent-Type: application/http\r\nContent-ID: <id+%d>\r\n\r\n%s\r\n", i, call)
	}
	return body.String() + "--=B=--\r\n"
}

func TestABatchAnswersEachCall(t *testing.T) {
	f := newFixture(t)
	f.run(put("a", "hello"), put("b", ""))
	var calls, answers []string
	for i, c := range []struct{ call, status string }{
		{"GET https://storage.googleapis.com" + objects + "/a?fields=md5Hash HTTP/1.1\r\n\r\n", "200 OK"},
		{"PATCH " + objects + "/a HTTP/1.1\nContent-Type: application/json\n\n{\"contentType\": \"text/new\"}", "200 OK"},
		{"POST " + objects + "/a/copyTo/b/data/o/c\r\nContent-Encoding: gzip\r\n\r\n" + zipped("{}"), "200 OK"},
		{"DELETE " + objects + "/b", "204 No Content"},
		{"GET " + objects + "/b HTTP/1.1", "404 Not Found"},
		{"DELETE " + objects + "/a\r\nAuthorization: Bearer viewer\r\n", "403 Forbidden"},
		{"GET " + objects + "/a?alt=media", "400 Bad Request"},
		{"GET /data/a", "400 Bad Request"},
		{"POST " + uploads + "?name=d", "400 Bad Request"},
		{"POST /batch/storage/v1", "400 Bad Request"},
		{"nonsense", "400 Bad Request"},
	} {
		calls = append(calls, c.call)
		answers = append(answers, fmt.Sprintf("<response-id+%d>\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 %s\r\n", i, c.status))
	}
	f.run(
		step{call: batchCall, body: batchOf(calls...), status: 200, has: append(answers, `{"md5Hash":"`+helloMD5+`"}`, "text/new"), lacks: all("hello")},
		holds("c", "hello"), absent("d"),
		step{call: batchCall, as: "nobody", body: batchOf("GET "+objects+"/a", "GET "+objects+"/a\r\nAuthorization: Bearer lab\r\n"),
			status: 200, has: all("HTTP/1.1 401", "HTTP/1.1 200")},
	)
}

func TestARefusedBatchChangesNothing(t *testing.T) {
	f := newFixture(t)
	const remove = "DELETE " + objects + "/a"
	f.run(
		put("a", "hello"),
		step{call: batchCall, body: batchOf(slices.Repeat(all(remove), maxBatchCalls+1)...), status: 400, has: all("at most 1000")},
		step{call: batchCall + "\nContent-Encoding: gzip", body: zipped(batchOf(remove, strings.Repeat(" ", maxBatchBytes))), status: 413},
		step{call: batchCall, body: strings.TrimSuffix(batchOf(remove, remove), "--=B=--\r\n"), status: 400},
		step{call: batchCall, body: strings.TrimSuffix(batchOf(remove), "--\r\n") + "\r\n", status: 400, has: all("closing boundary")},
		step{call: batchCall, body: batchOf(), status: 400},
		step{call: "POST /batch/storage/v1", body: batchOf(remove), status: 400, has: all("boundary")},
		holds("a", "hello"),
	)
}
