package container

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/client"
)

func TestAnInventoryLeavesOutThePluginsVolumes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := "[]"
		if strings.HasSuffix(r.URL.Path, "/volumes") {
			answer = `{"Volumes": [{"Name": "cache", "Driver": "local"}, {"Name": "genomes", "Driver": "rexray/gcepd"}]}`
		}
		_, _ = io.WriteString(w, answer)
	}))
	defer server.Close()
	api, err := client.New(client.WithHost("tcp://" + server.Listener.Addr().String()))
	if err != nil {
		t.Fatal(err)
	}
	defer api.Close()
	found, err := (&Engine{api: api, lateRemovals: newLateRemovals(nil)}).Inventory(t.Context())
	if err != nil || !slices.Equal(found.Volumes, []string{"cache"}) {
		t.Errorf("got %v and %v", found.Volumes, err)
	}
}
