package view

import (
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/openapi/client"
)

func TestANodeShowsWhatLimitsIt(t *testing.T) {
	n := client.Node{Name: "n1", Tasks: 3, MaxTasks: 3, Warnings: []string{"memory is not protected", "devices are not hidden", "a probe hangs"}}
	for text, parts := range map[string][]string{
		Node(n, time.Now()): append([]string{"3 of at most 3", "LimitNOFILE"}, n.Warnings...),
		Nodes(client.NodeList{Nodes: []client.Node{n}}, time.Now()): {"a probe hangs; 2 more warnings in `candor node describe`"},
	} {
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%q is missing from:\n%s", part, text)
			}
		}
	}
}
