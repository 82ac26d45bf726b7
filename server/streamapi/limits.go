package streamapi

import (
	"sync"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// The most streams that may be open at once. No user or project can take all of a node's or of the server's.
const (
	maxOfUserOnNode    = 256
	maxOfProjectOnNode = 384
	maxOnNode          = 512
	maxOfUser          = 1024
	maxOfProject       = 2048
	maxInAll           = 4096
)

// limits counts the open streams.
type limits struct {
	mu   sync.Mutex
	open map[scope]int
}

// scope is a set of streams. An empty field stands for any.
type scope struct {
	user    account
	project string
	node    string
}

// bound is the limit of a scope, with the words for a refusal.
type bound struct {
	scope
	most  int
	whose string
}

// account tells apart users of one name, since each project's admin can make a token with any name.
type account struct{ name, project string }

// acquire counts one more stream, until release is called.
func (l *limits) acquire(caller trust.Caller, node string) (release func(), err error) {
	user := account{caller.User, caller.Project}
	bounds := []bound{
		{scope{user: user, node: node}, maxOfUserOnNode, "one user on one node"},
		{scope{node: node}, maxOnNode, "one node"},
		{scope{user: user}, maxOfUser, "one user"},
		{scope{}, maxInAll, "the cluster"},
	}
	if project := caller.Project; project != "" { // Its admin can make any number of users.
		bounds = append(bounds,
			bound{scope{project: project, node: node}, maxOfProjectOnNode, "one project on one node"},
			bound{scope{project: project}, maxOfProject, "one project"},
		)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, bound := range bounds {
		if l.open[bound.scope] >= bound.most {
			return nil, model.ResourceExhausted.Errorf("%d commands, steps and forwarded connections are open, which is the limit for %s", bound.most, bound.whose)
		}
	}
	if l.open == nil {
		l.open = map[scope]int{}
	}
	for _, bound := range bounds {
		l.open[bound.scope]++
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, bound := range bounds {
			l.open[bound.scope]--
			if l.open[bound.scope] == 0 {
				delete(l.open, bound.scope)
			}
		}
	}, nil
}
