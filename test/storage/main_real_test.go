//go:build real

package storage

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/test/rig"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// oddNames need escaping in a path, in a query or in both, or look like a part of the API's routes.
var oddNames = []string{"with space", "100%", "a%2Fb", "a+b=c&d", "größe/日本語.txt", ".hidden", "semi;colon,comma", "o/compose", `quote"'`}

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4")
	// A client that misses its settings must not look for a real metadata server.
	for _, name := range []string{"GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"} {
		_ = os.Setenv(name, "127.0.0.1:1")
	}
	os.Exit(rig.Main(m))
}

// lab is a server that serves one folder as the bucket "data" to the project "lab".
type lab struct {
	*rig.Server
	// ada is a submitter of that project.
	ada rig.Client
	// data is the bucket's folder.
	data string
}

func startLab(t *testing.T, flags ...string) lab {
	t.Helper()
	data := t.TempDir()
	server := rig.Start(t, append([]string{"--no-local-node", "--bucket", "data=" + data}, flags...)...)
	server.Apply("projects: [{name: lab, allow: {buckets: [data]}}]")
	return lab{Server: server, ada: member(server, "submitter", "lab"), data: data}
}

// member returns a user of a project, who reaches the server without a proxy.
func member(server *rig.Server, role, project string) rig.Client {
	user := server.Client
	user.URL = server.Direct
	user.Project = project
	user.Token = server.NewToken(role+"-of-"+project, role, project)
	return user
}

// noise returns bytes that do not repeat, so that a misplaced part shows.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// writeFiles writes plain files below a folder.
func writeFiles(t *testing.T, folder string, files map[string][]byte) {
	t.Helper()
	for name, data := range files {
		path := filepath.Join(folder, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, data, 0o644))
	}
}

// holdsFiles checks that a folder has just these files below it.
func holdsFiles(t *testing.T, folder string, want map[string][]byte) {
	t.Helper()
	got := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got[name] = digest(rig.Must(os.ReadFile(filepath.Join(folder, name))))
		}
		return err
	}))
	digests := map[string]string{}
	for name, data := range want {
		digests[name] = digest(data)
	}
	equal(t, "the files in "+folder, got, digests)
}

// digest stands for some content in comparisons, to keep their reports short.
func digest(data []byte) string { return fmt.Sprintf("%d bytes, MD5 %s", len(data), md5Of(data)) }

func md5Of(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func crcOf(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// reply is an answer that has been read to its end.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// send makes a request. The headers are given as names and values in turn.
func send(t *testing.T, via http.RoundTripper, method, url string, body []byte, headers ...string) reply {
	t.Helper()
	request := rig.Must(http.NewRequest(method, url, bytes.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := via.RoundTrip(request)
	check(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	check(t, err)
	return reply{response.StatusCode, response.Header, content}
}

// bearer is a transport that adds a token to each request.
type bearer string

func (token bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(request)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
