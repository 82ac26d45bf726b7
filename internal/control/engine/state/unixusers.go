package state

import "slices"

// usersQuestion is the list of Unix users that a node was sent last.
type usersQuestion struct {
	session SessionID
	users   []string
}

// askAboutUsers has an own node look for the Unix users of all tokens, unless its session has been
// asked already. So a person's first job finds the answers there, and the scheduler need not try a node.
func (m *Machine) askAboutUsers(n *node) {
	users := m.admins.AllUnixUsers
	wasAsked := n.asked.session == n.session && slices.Equal(n.asked.users, users)
	if n.inPool() || len(users) == 0 || wasAsked {
		return
	}
	n.asked = usersQuestion{session: n.session, users: users}
	m.orders(n).UnixUsers = users
}
