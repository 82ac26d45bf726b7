package slurm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// gres is some devices of one kind, as a generic resource of Slurm's.
type gres struct {
	resource, name, kind string
	count                int64
}

func gresOf(resource string, count int64) gres {
	g := gres{resource: resource, name: resource[strings.LastIndexByte(resource, '/')+1:], count: count}
	if model, isGPU := strings.CutPrefix(resource, "nvidia-"); isGPU {
		g.name = "gpu"
		g.kind = strings.TrimPrefix(model, "tesla-")
	} else if strings.HasPrefix(g.name, "Ascend") {
		g.kind = g.name
		g.name = "npu"
	}
	return g
}

func (g gres) String() string {
	return strings.Replace(fmt.Sprint(g.name, ":", g.kind, ":", g.count), "::", ":", 1)
}

func gresList(counts map[string]int64) []gres {
	return mapped(slices.Sorted(maps.Keys(counts)), func(resource string) gres { return gresOf(resource, counts[resource]) })
}

func deviceTres(counts map[string]int64) (text string) {
	for _, g := range gresList(counts) {
		text += fmt.Sprint(",gres/", g.name, "=", g.count)
	}
	return text
}
