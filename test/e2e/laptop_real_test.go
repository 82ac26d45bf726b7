//go:build real

package e2e

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/test/rig"
)

// Both the laptop and the node reach only a load balancer, which has a follower behind it.
func TestFromALaptopToAnOwnNode(t *testing.T) {
	t.Parallel()
	leader := rig.Start(t, "--no-local-node")
	folder := datadir.Dir(t.TempDir())
	if err := folder.Write(datadir.SecretKey, rig.Must(leader.Folder.Read(datadir.SecretKey))); err != nil {
		t.Fatal(err)
	}
	follower := rig.StartIn(t, string(folder), "--no-local-node", "--database-url", leader.Database(), "--storage-dir", leader.Folder.Path(datadir.Buckets))
	node := rig.NewHost(t, string(leader.Folder), string(follower.Folder))
	const probe = `echo '[{"id": "gpu0", "resource": "nvidia-l4"}]'`
	rig.Launch(t, node.Inside(leader.AgentCommand("far", "--server", node.Balancer(follower.Direct), "--data-dir", node.Home, "--device-probe", probe)))
	leader.AwaitNode("far", model.NodeReady)

	laptop := rig.NewLaptop(t, follower)
	laptop.CheckOneLine()
	laptop.CheckSteppingInside()
	laptop.CheckSlurm()
	equal(t, "the node's open ports", rig.Run(t, node.Inside(rig.Command("ss", "--no-header", "--listening", "--tcp", "not", "src", "127.0.0.0/8"))).Stdout, "")
}

func TestFromALaptopToAVM(t *testing.T) {
	t.Parallel()
	p := startPool(t, "", true)
	laptop := rig.NewLaptop(t, p.Server)
	laptop.CheckOneLine()
	laptop.CheckSteppingInside()
	laptop.CheckSlurm()
	p.awaitVMs(0)
}
