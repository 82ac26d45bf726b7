package slurm

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
)

var errGres = errors.New("Invalid generic resource (gres) specification")

// deviceRequest asks for some devices of one kind.
type deviceRequest struct {
	resource string
	count    int
	// isTotal says that the count is for the whole job, and not for each node.
	isTotal bool
}

// deviceRequests reads --gres, --gpus-per-node and --gpus, for the nodes that the job may use.
func (b *submission) deviceRequests(nodes []*node) ([]deviceRequest, error) {
	offered := map[string]int64{}
	for _, n := range nodes {
		for resource, count := range n.deviceCounts() {
			offered[resource] += count
		}
	}
	options := []struct {
		text, prefix string
		isTotal      bool
	}{
		{text: b.gres},
		{text: b.gpusPerNode, prefix: "gpu:"},
		{text: b.gpus, prefix: "gpu:", isTotal: true},
	}
	var requests []deviceRequest
	for _, option := range options {
		for _, item := range splitList(option.text) {
			bare := strings.TrimPrefix(strings.TrimPrefix(item, "gres:"), "gres/")
			parts, count := splitGres(option.prefix + bare)
			if count == 0 || strings.EqualFold(item, "none") {
				continue
			}
			resource, err := b.resourceOf(parts, offered)
			if err != nil {
				return nil, err
			}
			if count < 0 {
				return nil, errGres
			}
			requests = append(requests, deviceRequest{resource: resource, count: count, isTotal: option.isTotal})
		}
	}
	return requests, nil
}

// splitGres takes the count, which is 1 by default, off NAME[:TYPE][:COUNT].
func splitGres(text string) (parts []string, count int) {
	parts = strings.Split(text, ":")
	last := len(parts) - 1
	count, err := strconv.Atoi(parts[last])
	if err != nil {
		return parts, 1
	}
	return parts[:last], count
}

// resourceOf finds the kind of device that NAME or NAME:TYPE means. A job takes one kind, so of several it gets the commonest.
func (b *submission) resourceOf(parts []string, offered map[string]int64) (string, error) {
	if len(parts) == 0 || len(parts) > 2 {
		return "", errGres
	}
	name := parts[0]
	kind := strings.ToLower(strings.Join(parts[1:], ""))
	var matches []gres
	for _, g := range gresList(offered) {
		hasName := strings.EqualFold(g.name, name) || g.resource == name || strings.EqualFold(g.kind, name)
		// A type may leave out its last parts, as h100 does of h100-80gb.
		hasKind := kind == "" || strings.HasPrefix(strings.ToLower(g.kind)+"-", kind+"-")
		if !hasName || !hasKind {
			continue
		}
		if strings.EqualFold(g.kind, kind) {
			return g.resource, nil
		}
		matches = append(matches, g)
	}
	if len(matches) == 0 {
		return "", errGres
	}
	commonest := slices.MaxFunc(matches, func(a, b gres) int { return cmp.Compare(a.count, b.count) })
	if len(matches) > 1 {
		b.warn("the partition has %s; the job gets %s:%s", strings.Join(mapped(matches, gres.String), ", "), commonest.name, commonest.kind)
	}
	return commonest.resource, nil
}
