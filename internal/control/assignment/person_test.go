package assignment_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestTheTaskOfAUnixUserGetsNoneOfItsProjectsSwitches(t *testing.T) {
	for name, c := range map[string]struct {
		demand model.Demand
		want   *agentproto.Confinement
	}{
		"a member's":  {model.Demand{Confined: true}, &agentproto.Confinement{Project: "lab", UnixUser: "lovelace", Buckets: []string{"reads", "candor-lab"}}},
		"an admin's":  {model.Demand{}, &agentproto.Confinement{Project: "lab", UnixUser: "lovelace", Buckets: []string{"*", "candor-lab"}, HostPaths: []string{"/"}}},
		"one on a VM": {model.Demand{Confined: true, Pool: "cloud"}, nil},
	} {
		w := newWorld(t, "taskGroups: [{taskSpec: {"+script+"}}]")
		w.config.Projects = []model.Project{{Name: "lab", TaskUser: "shared", Allow: model.Allow{Buckets: []string{"reads"}, Privileged: true, ContainerRoot: true}}}
		w.job.Demand = c.demand
		w.job.Demand.UnixUser = "lovelace"
		equal(t, name, w.build(placementOf(0, 0)).Confinement, c.want)
	}
}
