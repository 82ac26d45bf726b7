package slurm

import (
	"os"
	"os/user"
	"slices"
	"strconv"

	"github.com/candor-batch/candor/openapi/client"
)

// caller is who the token stands for.
type caller struct{ User, Role, Project string }

func (s *session) caller() (caller, error) {
	if err := s.connect(); err != nil {
		return caller{}, err
	}
	me, err := client.Decode[caller](s.api.GetCaller(s.ctx))
	if err != nil {
		return me, s.loadFailure("jobs", err)
	}
	return me, nil
}

// owners turns names and user ids into the owners to look for. If this machine's user is among
// them, it adds the token's user, so that `-u $USER` finds one's own jobs.
func (s *session) owners(users list) (list, error) {
	var all list
	for _, name := range users {
		if account, err := user.LookupId(name); err == nil {
			name = account.Username
		}
		all = append(all, name)
	}
	if !slices.ContainsFunc(all, isLocalUser) {
		return all, nil
	}
	me, err := s.caller()
	return append(all, me.User), err
}

// isLocalUser reports whether a name is that of whoever runs the command. Tools take it from $USER or from the system.
func isLocalUser(name string) bool {
	local, err := user.Current()
	return name == os.Getenv("USER") || err == nil && name == local.Username
}

// account is the Unix account that has an owner's name on this machine.
type account struct {
	uid, gid int64
	group    string
}

const nobody = 65534

func (s *session) account(name string) account {
	a, known := s.known[name]
	if known {
		return a
	}
	a = account{uid: nobody, gid: nobody, group: "nobody"}
	if found, err := user.Lookup(name); err == nil {
		a.uid, _ = strconv.ParseInt(found.Uid, 10, 64) // they are numbers wherever Candor runs
		a.gid, _ = strconv.ParseInt(found.Gid, 10, 64)
		if group, err := user.LookupGroupId(found.Gid); err == nil {
			a.group = group.Name
		}
	}
	s.known[name] = a
	return a
}

func (j *job) account() account { return j.session.account(j.Owner) }
