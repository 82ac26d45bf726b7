package storageproxy

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestTheTransfersOfAnOldGsutilNeedNoKey(t *testing.T) {
	f := start(t, echo(t, "candor"), echo(t, "google"))
	ended := f.Grant(f.grant.access)
	ended.Revoke()
	const ours, theirs = "/download/storage/v1/b/reads/o/a", "/upload/storage/v1/b/theirs/o?upload_id=1"
	for _, c := range []struct {
		owner      *Grant
		path, want string
		isPlain    bool
	}{
		{owner: f.grant, path: ours, want: "200 candor [Bearer attempt]"},
		{owner: f.grant, path: theirs, want: "200 google [Bearer own]"},
		{owner: f.grant, path: ours, isPlain: true, want: "401"},
		{owner: ended, path: ours, want: "401"},
		{path: theirs, want: "200 google [Bearer own]"},
		{path: ours, want: "401"},
		{path: "/storage/v1/b/theirs/o/a/copyTo/b/reads/o/a", want: "401"},
		{path: "/storage/v1/b", want: "401"},
		{path: batchPath, want: "401"},
	} {
		request := httptest.NewRequest(http.MethodGet, c.path, nil)
		request.Header.Set("Authorization", "Bearer own")
		if !c.isPlain {
			request.TLS = &tls.ConnectionState{}
		}
		answer := httptest.NewRecorder()
		f.serve(answer, request, c.owner)
		startsWith(t, fmt.Sprint(answer.Code, " ", answer.Body), c.want)
	}
}
