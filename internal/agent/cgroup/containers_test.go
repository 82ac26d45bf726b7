package cgroup

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestAContainerCountsOnceFromBeforeItsStartToItsEnd(t *testing.T) {
	mount := fakeHierarchy(t, nil)
	home := Layout{Unified: Location{Mount: mount, Dir: filepath.Join(mount, "system.slice/candor.service")}}
	g := &Group{tree: &Tree{home: home}}
	const scope = "/system.slice/docker-abc.scope"
	expectCounted := func(when string, want ...string) {
		t.Helper()
		if got, _ := g.containers.list(); !slices.Equal(got, want) {
			t.Errorf("%s, %q are counted, want %q", when, got, want)
		}
	}

	stopExpecting := g.AddContainer(g.DockerScope("abc"))
	expectCounted("before the start", mount+scope)
	stopCounting := g.AddContainer(scope)
	expectCounted("once the engine has answered", mount+scope)
	stopExpecting()
	expectCounted("while it runs", mount+scope)
	stopCounting()
	expectCounted("after its end")
}
