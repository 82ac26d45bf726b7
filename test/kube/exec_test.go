//go:build real

package kube

import (
	"testing"

	"github.com/candor-batch/candor/test/exectest"
	"github.com/candor-batch/candor/test/rig"
)

func TestExecEntersAPodsContainer(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	p.Submit("train", rig.Job("", small, runnables(container(exectest.Script, "--workdir /tmp/own"))))
	exectest.Check(t, p.Client, "train")
}
