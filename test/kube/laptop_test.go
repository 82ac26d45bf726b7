//go:build real

package kube

import (
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// It runs alone, since its jobs ask for a whole CPU and for the node's one GPU.
func TestFromALaptopToAPod(t *testing.T) {
	const python = "candor-test/python:1"
	makeImage(t, python, `
		add /usr/bin/python3 && mkdir -p usr/bin && mv bin/python3 usr/bin/
		tar -c --exclude 'config-*' --exclude test /usr/lib/python3.* 2>/dev/null | tar -x`)
	offer(t, "nvidia.com/gpu", 1)
	p := startPool(t, "image: "+python)
	laptop := rig.NewLaptop(t, p.Server)
	laptop.CheckOneLine()
	laptop.CheckSteppingInside("--image", python)
	laptop.CheckSlurm()
	p.awaitNoPods()
}
