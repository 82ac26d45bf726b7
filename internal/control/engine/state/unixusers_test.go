package state_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

// tokensOf has one token for each of some Unix users, with ids from 1.
func tokensOf(users ...string) state.SetAdmins {
	admins := record.Admins{UnixUsers: users, AllUnixUsers: users}
	for i := range users {
		admins.UnixTokens = append(admins.UnixTokens, model.Grantor(i+1))
	}
	return state.SetAdmins{Admins: admins}
}

func TestEachSessionIsAskedOnceAboutEachListOfUnixUsers(t *testing.T) {
	w := newWorld(t)
	n := w.node("n1", 1)
	w.apply(tokensOf("ada"))
	w.send(n, agentproto.FromAgent{Status: &n.status})
	w.apply(tokensOf("ada", "bob"))
	w.disconnect(n)
	w.connect(n)

	var asked [][]string
	for _, output := range w.outputs {
		for _, orders := range output.Orders {
			if orders.UnixUsers != nil {
				asked = append(asked, orders.UnixUsers)
			}
		}
	}
	equal(t, "the lists", asked, [][]string{{"ada"}, {"ada", "bob"}, {"ada", "bob"}})
}

func TestAJobOfAUnixUserNeedsANodeAndATokenThatHaveThatUser(t *testing.T) {
	w := newWorld(t)
	n := w.node("n1", 1)
	w.apply(tokensOf("ada"))
	demand := model.Demand{TaskCount: 2, Confined: true, UnixUser: "ada", Features: []model.Feature{model.UnixUserFeature("ada")}}
	job := w.submitAs(store.Submission{Owner: "ada", Grantor: 1, Demand: demand})
	equal(t, "the reason without the user", w.job(job).Reason, string(model.NotPermitted))

	n.status.Info.UnixUsers = []string{"ada"}
	w.send(n, agentproto.FromAgent{Status: &n.status})
	equal(t, "the attempts", w.attempts(job, 0), []string{"0 ASSIGNED"})

	w.apply(tokensOf())
	w.run(job, 0, exit(0))
	equal(t, "the reason without a token", w.job(job).Reason, string(model.NotPermitted))
	w.apply(state.SetAdmins{Admins: record.Admins{UnixTokens: []model.Grantor{2}, UnixUsers: []string{"ada"}}})
	equal(t, "the attempts with a new token", w.attempts(job, 1), []string{"0 ASSIGNED"})
}

func TestTheMissingUnixUserIsNamedOnTheNodesThatAJobHasChosen(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	other := w.node("n2", 1)
	w.apply(tokensOf("ada"))
	other.status.Info.UnixUsers = []string{"ada"}
	w.send(other, agentproto.FromAgent{Status: &other.status})
	for node, want := range map[string]model.Code{"n1": model.NotPermitted, "n3": model.NodeSelectorMismatch} {
		demand := model.Demand{TaskCount: 1, Nodes: []string{node}, Confined: true, UnixUser: "ada", Features: []model.Feature{model.UnixUserFeature("ada")}}
		job := w.submitAs(store.Submission{Owner: "ada", Grantor: 1, Demand: demand})
		equal(t, "the reason on "+node, w.job(job).Reason, string(want))
	}
}

func TestAnAnswerAboutAUnixUserIsAwaitedOnlyForAMoment(t *testing.T) {
	w := newWorld(t)
	n := w.node("n1", 1)
	w.apply(tokensOf("ada", "bob", "eve"))
	n.status.Info.UnixUsers = []string{"ada"}
	n.status.Info.Lacks = map[model.Feature]string{model.UnixUserFeature("bob"): "there is no such user"}
	w.send(n, agentproto.FromAgent{Status: &n.status})
	for user, want := range map[string]bool{"ada": false, "bob": false, "eve": true} {
		equal(t, "whether it awaits "+user, w.machine.AwaitsAnswer(w.now, user), want)
	}
	equal(t, "whether it awaits eve later", w.machine.AwaitsAnswer(w.now.Add(time.Minute), "eve"), false)
}
