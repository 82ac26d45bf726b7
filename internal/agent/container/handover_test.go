package container

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
)

// fakeAPI returns a client whose requests a handler answers.
func fakeAPI(t *testing.T, handler http.HandlerFunc) *client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	api, err := client.New(client.WithHost("tcp://"+server.Listener.Addr().String()), client.WithAPIVersion("1.41"))
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func TestAContainerThatWasRemovedTellsNothingOfItsImage(t *testing.T) {
	files := containerFiles{api: fakeAPI(t, http.NotFound), id: "removed"}
	cache := newHandoverCache()
	plan := &handover{image: "id", home: defaultHome, workingDir: "/usr/src/app"}
	if _, err := plan.apply(t.Context(), files, cache); err == nil {
		t.Error("the container was handed over")
	}
	if kept := cache.entries.Values(); len(kept) > 0 {
		t.Errorf("the image's later containers would get %+v", kept)
	}
}

func TestTheNodeWritesOnlyToPlainLayers(t *testing.T) {
	for option, want := range map[string]bool{"name=apparmor": true, "name=userns": false, "name=rootless": false, "name=selinux": false} {
		if got := hasPlainLayers(system.Info{Driver: "overlay2", SecurityOptions: []string{option}}); got != want {
			t.Errorf("with %s, the layers are plain: %v", option, got)
		}
	}
}
