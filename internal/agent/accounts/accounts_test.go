package accounts

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

const passwd = `root:x:0:0:root:/root:/bin/bash
toor:x:0:100::/root:/bin/sh
padded:x:000:100::/root:/bin/sh
wraps:x:4294967295:100::/:/bin/sh
ada:*:1500:100:Ada L,,,:/home/ada:/bin/zsh
`

func TestOnlyAPersonsExactNameHasAnAccount(t *testing.T) {
	found := parseEntries(passwd)
	want := Account{Name: "ada", UID: 1500, GID: 100, Home: "/home/ada", Shell: "/bin/zsh"}
	if got, err := found.account("ada"); got != want || err != nil {
		t.Errorf("ada is %+v, %v", got, err)
	}
	for _, name := range []string{"root", "toor", "padded", "wraps", "Ada", "1500", "0", ""} {
		if got, err := found.account(name); err == nil {
			t.Errorf("%q has the account %+v", name, got)
		}
	}
}

func TestTheNodesOwnProgramsAreAsked(t *testing.T) {
	for name, want := range map[string]error{"root": ErrRoot, "0": ErrUnknown, "candor-no-such-user": ErrUnknown, "nobody": nil} {
		_, groups, err := Find(t.Context(), name)
		if !errors.Is(err, want) || (err == nil && len(groups) == 0) {
			t.Errorf("%s: groups %v and error %v, want the error %v", name, groups, err, want)
		}
	}
}

func TestAWatchFollowsTheDirectory(t *testing.T) {
	var directory string
	var failure error
	var asked []string
	w := NewWatch()
	w.read = func(_ context.Context, names []string) (entries, error) {
		asked = names
		return parseEntries(directory), failure
	}
	w.Want([]string{"ada", "bob"})
	const bob = "bob:x:1501:100::/:/bin/sh\n"
	now := time.Now()
	for _, step := range []struct {
		after     time.Duration
		directory string
		failure   error
		want      string
	}{
		{0, passwd, nil, "asked [ada bob], changed true: [ada] map[bob:there is no such user]"},
		{missingInterval, passwd, nil, "asked [bob], changed false: [ada] map[bob:there is no such user]"},
		{allInterval, "", errors.New("timed out"), "asked [ada bob], changed true: [ada] map[bob:timed out]"},
		{missingInterval, passwd + bob, nil, "asked [bob], changed true: [ada bob] map[]"},
		{missingInterval, bob, nil, "asked [], changed false: [ada bob] map[]"},
		{allInterval, bob, nil, "asked [ada bob], changed true: [bob] map[ada:there is no such user]"},
	} {
		now = now.Add(step.after)
		directory = step.directory
		failure = step.failure
		asked = nil
		changed := w.look(t.Context(), now)
		present, missing := w.Snapshot()
		if got := fmt.Sprintf("asked %v, changed %v: %v %v", asked, changed, present, missing); got != step.want {
			t.Fatalf("got  %s\nwant %s", got, step.want)
		}
	}
}
