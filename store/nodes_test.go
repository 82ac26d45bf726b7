package store

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestNodesOfFormatOneGainTheirKind(t *testing.T) {
	const formatOne = 7
	s := openFilled(t, formatOne, `INSERT INTO nodes (name, credential_hash, record) VALUES
	('own', '1', '{}'), ('pod', '2', '{"job": 1}'), ('vm', '3', '{"job": 2, "zone": "us-central1-a"}')`)
	leader, err := s.Lead(t.Context())
	mustSucceed(t, err)
	defer leader.Resign()
	nodes, err := leader.Nodes(t.Context())
	mustSucceed(t, err)
	for i, want := range []model.MachineKind{"", model.MachinePod, model.MachineVM} {
		if nodes[i].Kind != want {
			t.Errorf("node %s has the kind %q, want %q", nodes[i].Name, nodes[i].Kind, want)
		}
	}
}
