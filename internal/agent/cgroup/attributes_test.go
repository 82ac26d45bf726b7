package cgroup

import (
	"reflect"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOtherSupervisorsReadWhatRanksAGroupsCurrentTask(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Setxattr(dir, "user.probe", []byte("1"), 0); err != nil {
		t.Skip("the temporary folder has no extended attributes: ", err)
	}
	g := &Group{memory: controller{Location: Location{Dir: dir}}}
	for _, want := range []Limits{{MemoryRequest: 1, MemoryAllowance: 500, ShmDir: "/shm"}, {MemoryRequest: 16}} {
		if err := g.apply(want); err != nil {
			t.Fatal(err)
		}
		if got, found := publishedLimits(dir); !found || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
