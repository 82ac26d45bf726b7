package container

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestAnInventoryLeavesOutThePluginsVolumes(t *testing.T) {
	api := fakeAPI(t, func(w http.ResponseWriter, r *http.Request) {
		answer := "[]"
		if strings.HasSuffix(r.URL.Path, "/volumes") {
			answer = `{"Volumes": [{"Name": "cache", "Driver": "local"}, {"Name": "genomes", "Driver": "rexray/gcepd"}]}`
		}
		_, _ = io.WriteString(w, answer)
	})
	found, err := (&Engine{api: api, lateRemovals: newLateRemovals(nil)}).Inventory(t.Context())
	if err != nil || !slices.Equal(found.Volumes, []string{"cache"}) {
		t.Errorf("got %v and %v", found.Volumes, err)
	}
}
