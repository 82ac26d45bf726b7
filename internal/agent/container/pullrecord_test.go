package container

import (
	"errors"
	"path/filepath"
	"testing"
)

func TestWhoMayUseACopyWhileItsRegistryIsAway(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pulls.json")
	r, err := OpenPullRecord(path)
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(
		r.pulledAnonymously("mixed", "open"), r.pulledWithLogin("mixed", "lab"), r.refused("mixed", "rival"),
		r.pulledWithLogin("lapsed", "lab"), r.refused("lapsed", "lab"),
		r.pulledWithLogin("admins", ""),
	)
	if err != nil {
		t.Fatal(err)
	}
	r, err = OpenPullRecord(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		repository, id, project string
		want                    bool
	}{
		{"mixed", "open", "rival", true},
		{"mixed", "closed", "rival", false},
		{"mixed", "closed", "lab", true},
		{"lapsed", "closed", "lab", false},
		{"admins", "closed", "lab", false},
		{"pulled by hand", "any", "lab", true},
	} {
		if got := r.admits(c.repository, c.id, c.project); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
