//go:build slow

package guest

import (
	"fmt"
	"testing"
)

func TestAJobSeesNothingOfAnotherProject(t *testing.T) {
	const look = `ps -eo args | grep -c '[p]assword=' || true; find /tmp /dev/shm /srv/bucket -name private -o -name old 2>/dev/null | wc -l`
	const askSystemd = `systemctl status --full --no-pager --lines 0 2>/dev/null | grep -c '[p]assword=secret' || true`
	onEachNode(t, func(t *testing.T, c *cluster, n node) {
		done := newGate()
		first := n.submit(c.alpha, script(fmt.Sprintf("touch /tmp/private /dev/shm/private; sh -c 'echo waiting; %s; :' client --password=secret", done.wait())))
		first.awaitOutput("waiting")
		equal(t, "what root sees", shell(t, look), "1\n1") // the process, and the bucket's file
		n.submit(c.gamma, script(look)).prints("0\n0\n")
		equal(t, "what systemd tells root", shell(t, askSystemd), "1")
		n.submit(c.gamma, script(askSystemd)).prints("0\n")
		done.open(t)
		first.succeeds()
	})
}

func TestProjectsShareABucket(t *testing.T) {
	onEachNode(t, func(_ *testing.T, c *cluster, n node) { c.checkBucketIsShared(n, "shared", "/srv/bucket") })
}

// checkBucketIsShared has two projects change each other's files and the operator's in a bucket.
func (c *cluster) checkBucketIsShared(n node, bucket, dir string) {
	c.t.Helper()
	volume := "volumes: [{gcs: {remotePath: " + bucket + "}, mountPath: /mnt/disks/bucket}]"
	enter := fmt.Sprintf("set -e; mkdir -p /mnt/disks/bucket/%s; cd /mnt/disks/bucket/%[1]s; ", uniqueName())
	n.submit(c.alpha, volume, script(enter+"echo alpha >file; cat ../old")).prints("the operator's\n")
	n.submit(c.beta, volume, script(enter+"echo beta >>file; : >>../old; mv file moved; cat moved")).prints("alpha\nbeta\n")
	equal(c.t, "the operator's file", shell(c.t, "stat --format '%U %a' "+dir+"/old"), "root 644")
}

func TestNFS(t *testing.T) {
	shell(t, "systemctl start nfs-server; mount -t nfs 127.0.0.1:/srv/export /mnt/nfs")
	t.Cleanup(func() { shell(t, "umount --lazy /mnt/nfs; systemctl stop nfs-server") })
	onEachNode(t, func(t *testing.T, c *cluster, n node) {
		file := uniqueName()
		volume := "volumes: [{nfs: {server: 127.0.0.1, remotePath: /srv/export/volume}, mountPath: /mnt/disks/nfs}]"
		n.submit(c.alpha, volume, script("cd /mnt/disks/nfs; stat --file-system --format %T .; echo written >"+file)).prints("nfs\n")
		equal(t, "the file on the server", shell(t, "cat /srv/export/volume/"+file), "written")

		c.checkBucketIsShared(n, "remote", "/srv/export/bucket")
	})
}
