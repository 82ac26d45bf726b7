package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestTheLayersOfASandbox(t *testing.T) {
	const (
		own     = "shm /dev/shm, proc /proc, private /run/dbus, bind /tmp"
		withBus = "shm /dev/shm, proc /proc, bind /tmp"
		data    = "private /data, bind /data/jobs/1"
	)
	words := map[layerKind]string{bind: "bind", bindIfThere: "show", hideBucket: "bucket", hidePrivate: "private", newShm: "shm", newProc: "proc"}
	for name, c := range map[string]struct {
		buckets, keep, hostPaths []string
		want                     string
	}{
		"a plain job":            {want: data + ", " + own},
		"a bucket":               {buckets: []string{"/b"}, want: "bucket /b, " + data + ", " + own},
		"an allowed bucket":      {buckets: []string{"/b/c"}, hostPaths: []string{"/b"}, want: data + ", " + own},
		"a part that is allowed": {buckets: []string{"/b"}, hostPaths: []string{"/b/c", "/bc"}, want: "bucket /b, show /b/c, " + data + ", " + own},
		"all paths allowed":      {buckets: []string{"/b"}, hostPaths: []string{"*"}, want: data + ", " + withBus},
		"the bus allowed":        {hostPaths: []string{"/run/dbus"}, want: data + ", " + withBus},
		"its socket allowed":     {hostPaths: []string{"/run/dbus/s"}, want: data + ", shm /dev/shm, proc /proc, private /run/dbus, show /run/dbus/s, bind /tmp"},
		"the data in a bucket":   {buckets: []string{"/data"}, hostPaths: []string{"/data/key"}, want: data + ", " + own},
		"a folder in /tmp":       {keep: []string{"/tmp/a/b", "/tmp/a", "/home/a", "tmp/b"}, want: data + ", " + own + ", show /tmp/a"},
		"a bucket in /tmp":       {buckets: []string{"/tmp/a"}, keep: []string{"/tmp/a/b"}, want: data + ", " + own + ", show /tmp/a, bucket /tmp/a"},
		"/tmp as a bucket":       {buckets: []string{"/tmp"}, keep: []string{"/tmp/a"}, want: data + ", " + own},
		"the node's /tmp":        {keep: []string{"/tmp/", "/tmp/a"}, want: data + ", shm /dev/shm, proc /proc, private /run/dbus"},
	} {
		pool := &Pool{config: Config{Private: []string{"/data"}}, tmp: "/tmp", shm: "/dev/shm"}
		s := &Sandbox{pool: pool, dir: "/data/jobs/1", spec: Spec{Keep: pool.entriesToKeep(c.keep), HostPaths: c.hostPaths}}
		var got []string
		for _, l := range s.plan(nodeMounts{buckets: c.buckets}, "") {
			got = append(got, words[l.kind]+" "+l.path)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, strings.Join(got, ", "), c.want)
		}
	}
}

func TestABucketIsFoundThroughEveryMount(t *testing.T) {
	var table []*mountinfo.Info
	for _, line := range []string{
		"1 / /",
		"2 / /srv",
		"2 / /whole-disk",
		"2 /reads/part /part",
		"2 /reads2 /neighbour",
		"2 / /covered",
		"3 / /covered",
		"4 / /srv/reads/nfs",
		"4 / /nfs",
		"1 /scratch /srv/reads/data/pin",
	} {
		m := new(mountinfo.Info)
		if _, err := fmt.Sscan(line, &m.Minor, &m.Root, &m.Mountpoint); err != nil {
			t.Fatal(err)
		}
		table = append(table, m)
	}
	got := bucketPaths(table, Config{Buckets: []string{"/srv/reads"}, Private: []string{"/srv/reads/data"}})
	want := []string{"/nfs", "/part", "/srv/reads", "/srv/reads/nfs", "/whole-disk/reads"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
