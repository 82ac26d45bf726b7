package state

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// usersQuestion is the list of Unix users that a node was sent last.
type usersQuestion struct {
	session SessionID
	users   []string
	time    time.Time
}

// askAboutUsers has an own node look for the Unix users of all tokens, unless its session has been
// asked already. So a person's first job finds the answers there, and the scheduler need not try a node.
func (m *Machine) askAboutUsers(n *node) {
	users := m.admins.AllUnixUsers
	wasAsked := n.asked.session == n.session && slices.Equal(n.asked.users, users)
	if n.inPool() || len(users) == 0 || wasAsked {
		return
	}
	n.asked = usersQuestion{session: n.session, users: users, time: m.now}
	m.orders(n).UnixUsers = users
}

// answerTimeout is how long a node's answer about Unix users is worth waiting for.
const answerTimeout = 2 * time.Second

// AwaitsAnswer reports whether a node has just been asked about a Unix user, and has not yet said whether it has that user.
func (m *Machine) AwaitsAnswer(now time.Time, unixUser string) bool {
	feature := model.UnixUserFeature(unixUser)
	for _, n := range m.nodes {
		hasAnswered := n.Info.Has(feature) || n.Info.Lacks[feature] != ""
		if !hasAnswered && now.Sub(n.asked.time) < answerTimeout {
			return true
		}
	}
	return false
}
