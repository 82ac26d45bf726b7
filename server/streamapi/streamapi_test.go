package streamapi

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/stream"
)

func TestEachLimitHoldsUntilAStreamEnds(t *testing.T) {
	for whose, c := range map[string]struct {
		project            string
		users, nodes, want int
	}{
		"one user on one node":    {"lab", 1, 1, 256},
		"one project on one node": {"lab", 100, 1, 384},
		"one node":                {"", 100, 1, 512},
		"one user":                {"lab", 1, 100, 1024},
		"one project":             {"lab", 100, 100, 2048},
		"the cluster":             {"", 100, 100, 4096},
	} {
		var l limits
		acquire := func(i int) (func(), error) {
			return l.acquire(trust.Caller{User: fmt.Sprint("u", i%c.users), Project: c.project}, fmt.Sprint("n", i%c.nodes))
		}
		var releases []func()
		for i := range c.want {
			release, err := acquire(i)
			if err != nil {
				t.Fatalf("%s, stream %d: %v", whose, i, err)
			}
			releases = append(releases, release)
		}
		if _, err := acquire(0); !errors.Is(err, model.ResourceExhausted) || !strings.HasSuffix(err.Error(), "limit for "+whose) {
			t.Errorf("%s: got %v", whose, err)
		}
		for _, release := range releases {
			release()
		}
		if len(l.open) > 0 {
			t.Errorf("%s: %v are still counted", whose, l.open)
		}
	}
}

func TestANamesakeInAnotherProjectUsesUpNoStreamsOfAUser(t *testing.T) {
	var l limits
	for range maxOfUserOnNode {
		if _, err := l.acquire(trust.Caller{User: "ci", Project: "rival"}, "n1"); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := l.acquire(trust.Caller{User: "ci", Project: "lab"}, "n1"); err != nil {
		t.Error(err)
	}
}

func TestRepeatsAreShownNowAndThen(t *testing.T) {
	var r repeats
	start := time.Now()
	shown := func(key entry, firstFew int, from time.Duration) (count int) {
		for i := range 100 {
			if !r.isRepeat(key, firstFew, start.Add(from+time.Duration(i)*time.Second)) {
				count++
			}
		}
		return count
	}
	ada, bob := entry{user: "ada"}, entry{user: "bob"}
	got := fmt.Sprint(shown(ada, 10, 0), shown(bob, 1, 0), shown(ada, 10, repeatInterval))
	if got != "10 1 1" {
		t.Errorf("got %s", got)
	}
}

func TestAPurposeHasNoArgumentsAndNoControlCharacters(t *testing.T) {
	request := stream.Request{Exec: &stream.Exec{Args: [][]byte{[]byte("a\x1b\n\xff"), []byte("--password=secret")}}}
	if got := purposeOf(request); !strings.HasPrefix(got, `exec of "a\x1b\n`) || strings.Contains(got, "secret") {
		t.Errorf("got %s", got)
	}
}
