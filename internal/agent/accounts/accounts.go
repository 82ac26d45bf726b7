// Package accounts finds people's Unix accounts on a node. It is internal to Candor.
//
// Candor is a static program, so os/user reads only the files in /etc. This package runs
// getent and id instead, which also ask a directory such as LDAP.
package accounts

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// timeout is how long a directory of users may take to answer.
const timeout = 30 * time.Second

// Account is an entry of the user database, and is never root's.
type Account struct {
	Name, Home, Shell string
	UID, GID          uint32
}

// The reasons for which a name has no Account.
var (
	ErrUnknown = errors.New("there is no such user")
	ErrRoot    = errors.New("that user has root's id, which is never allowed")
)

// Find returns a user's account, and the ids of all of that user's groups.
func Find(ctx context.Context, name string) (account Account, groups []uint32, err error) {
	found, err := readEntries(ctx, []string{name})
	if err != nil {
		return Account{}, nil, err
	}
	account, err = found.account(name)
	if err != nil {
		return Account{}, nil, err
	}
	groups, err = groupsOf(ctx, name)
	return account, groups, err
}

// entries has the fields of lines in the form of /etc/passwd, by the user's name.
type entries map[string][]string

const fieldsOfEntry = 7

func readEntries(ctx context.Context, names []string) (entries, error) {
	const exitSomeUnknown = 2
	output, err := run(ctx, "getent", append([]string{"passwd"}, names...)...)
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == exitSomeUnknown {
		err = nil
	}
	return parseEntries(output), err
}

func parseEntries(text string) entries {
	found := entries{}
	for line := range strings.Lines(text) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), ":"); len(fields) == fieldsOfEntry {
			found[fields[0]] = fields
		}
	}
	return found
}

// account goes by the exact name, although getent also takes ids, and some directories ignore case.
func (e entries) account(name string) (Account, error) {
	fields, found := e[name]
	if !found {
		return Account{}, ErrUnknown
	}
	ids, err := parseIDs(fields[2:4])
	if err != nil {
		return Account{}, err
	}
	if ids[0] == 0 {
		return Account{}, ErrRoot
	}
	return Account{Name: name, UID: ids[0], GID: ids[1], Home: fields[5], Shell: fields[6]}, nil
}

func groupsOf(ctx context.Context, name string) ([]uint32, error) {
	output, err := run(ctx, "id", "-G", name)
	if err != nil {
		return nil, err
	}
	return parseIDs(strings.Fields(output))
}

// parseIDs refuses the upper half of the range. Its last id tells the kernel to leave a process as root.
func parseIDs(texts []string) ([]uint32, error) {
	ids := make([]uint32, len(texts))
	for i, text := range texts {
		id, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("that user has the id %.20q, which is not a number below 2^31", text)
		}
		ids[i] = uint32(id)
	}
	return ids, nil
}

func run(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, args...).Output()
	if err != nil {
		err = fmt.Errorf("run %s: %w", program, err)
	}
	return string(output), err
}
