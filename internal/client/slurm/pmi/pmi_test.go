package pmi

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// say sends a text byte by byte, and returns the replies as RANK>TEXT.
func say(t *testing.T, s *Server, rank int, text string) string {
	t.Helper()
	var all strings.Builder
	for i := range len(text) {
		replies, err := s.Receive(rank, []byte(text[i:i+1]))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		for _, reply := range replies {
			fmt.Fprintf(&all, "%d>%s", reply.Rank, reply.Data)
		}
	}
	return all.String()
}

type exchange struct {
	rank       int
	send, want string
}

func converse(t *testing.T, s *Server, exchanges []exchange) {
	t.Helper()
	for _, e := range exchanges {
		if got := say(t, s, e.rank, e.send); got != e.want {
			t.Errorf("%q is answered with %q, want %q", e.send, got, e.want)
		}
	}
}

const (
	initV1 = "cmd=init pmi_version=1 pmi_subversion=1\n"
	initV2 = "cmd=init pmi_version=2 pmi_subversion=0\n"
)

func framed(command string) string { return fmt.Sprintf("%6d%s", len(command), command) }

func TestRanksExchangeValuesInVersion1(t *testing.T) {
	s := NewServer("7.0", []int{0, 1})
	converse(t, s, []exchange{
		{0, initV1, "0>cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n"},
		{0, "cmd=get_my_kvsname\n", "0>cmd=my_kvsname rc=0 kvsname=7.0\n"},
		{0, "cmd=put kvsname=7.0 key=a value=b=c\n", "0>cmd=put_result rc=0\n"},
		{0, "cmd=barrier_in\n", ""},
		{1, "cmd=barrier_in\n", "0>cmd=barrier_out rc=0\n1>cmd=barrier_out rc=0\n"},
		{1, "cmd=get kvsname=7.0 key=a\n", "1>cmd=get_result rc=0 value=b=c\n"},
		{1, "cmd=get kvsname=7.0 key=z\n", "1>cmd=get_result rc=-1 msg=not_found\n"},
		{1, "cmd=get kvsname=7.0 key=PMI_process_mapping\n", "1>cmd=get_result rc=0 value=(vector,(0,2,1))\n"},
		{0, "cmd=publish_name service=s port=p\n", "0>cmd=publish_result rc=0\n"},
		{1, "cmd=lookup_name service=s\n", "1>cmd=lookup_result rc=0 port=p\n"},
		{0, "mcmd=spawn\nnprocs=1\ntotspawns=1\nspawnssofar=1\nendcmd\n", "0>cmd=spawn_result rc=-1 msg=not_supported_by_srun\n"},
		{0, "cmd=put key=a value=" + strings.Repeat("x", maxValueBytes+1) + "\n", "0>cmd=put_result rc=-1 msg=bad_length\n"},
	})
	if !s.IsMember(0) {
		t.Error("a rank that has begun is no member")
	}
	say(t, s, 0, "cmd=finalize\n")
	if s.IsMember(0) {
		t.Error("a rank that has finished is a member")
	}
}

func TestRanksExchangeValuesInVersion2(t *testing.T) {
	s := NewServer("7.0", []int{0, 0, 1})
	for rank := range 3 {
		say(t, s, rank, initV2)
	}
	converse(t, s, []exchange{
		{1, "13    cmd=fullinit;", "1>" + framed("cmd=fullinit-response;rc=0;pmi-version=2;pmi-subversion=0;rank=1;size=3;appnum=0;debugged=FALSE;pmiverbose=FALSE;")},
		{0, framed("cmd=kvs-put;thrid=9;key=a;value=b;;c d;"), "0>" + framed("cmd=kvs-put-response;thrid=9;rc=0;")},
		{2, framed("cmd=kvs-get;key=a;"), "2>" + framed("cmd=kvs-get-response;rc=0;found=TRUE;value=b;;c d;")},
		{1, framed("cmd=info-getnodeattr;key=n;wait=TRUE;"), ""},
		{0, framed("cmd=info-putnodeattr;key=n;value=1;"),
			"0>" + framed("cmd=info-putnodeattr-response;rc=0;") + "1>" + framed("cmd=info-getnodeattr-response;rc=0;found=TRUE;value=1;")},
		{2, framed("cmd=info-getnodeattr;key=n;wait=FALSE;"), "2>" + framed("cmd=info-getnodeattr-response;rc=0;found=FALSE;")},
		{2, framed("cmd=spawn;"), "2>" + framed("cmd=spawn-response;rc=1;errmsg=not_supported_by_srun;")},
	})
}

func TestAProgramThatCannotGoOnIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"cmd=abort exitcode=3\n":               "has aborted",
		"cmd=barrier_in\ncmd=barrier_in\n":     "twice",
		"hello\n":                              "unknown PMI command",
		strings.Repeat("x", maxCommandBytes+1): "more than 65536 bytes",
		initV2 + "999999":                      "more than 65536 bytes",
		initV2 + "-1    ":                      "its length",
		initV2 + strings.Repeat(framed("cmd=info-getnodeattr;key=n;wait=TRUE;"), 33): "too many",
	} {
		_, err := NewServer("7.0", []int{0, 0}).Receive(0, []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q gives %v, want %q", text, err, want)
		}
		if abort, isAbort := errors.AsType[*AbortError](err); isAbort && abort.ExitCode != 3 {
			t.Errorf("the exit code is %d", abort.ExitCode)
		}
	}
}

func TestNoRankWaitsForOneThatHasEnded(t *testing.T) {
	s := NewServer("7.0", []int{0, 0})
	if err := s.Exited(1); err != nil {
		t.Errorf("a program that does not use PMI fails: %v", err)
	}
	if _, err := s.Receive(0, []byte("cmd=barrier_in\n")); err == nil {
		t.Error("a rank enters a barrier that cannot open")
	}
	s = NewServer("7.0", []int{0, 0})
	say(t, s, 0, "cmd=barrier_in\n")
	if s.Exited(1) == nil {
		t.Error("a rank stays in a barrier that cannot open")
	}
}

func TestTheValuesOfAProgramAreBounded(t *testing.T) {
	s := NewServer("7.0", []int{0})
	for i := range maxEntriesPerRank + 1 {
		if err := s.put(programSpace, fmt.Sprint(i), ""); (err != nil) != (i == maxEntriesPerRank) {
			t.Fatalf("value %d: %v", i, err)
		}
	}
}

func TestTheMappingSaysWhichRanksShareANode(t *testing.T) {
	for want, nodes := range map[string][]int{
		"(vector,(0,1,3))":         {0, 0, 0},
		"(vector,(0,2,2),(2,1,1))": {0, 0, 1, 1, 2},
		"(vector,(0,2,1))":         {0, 1, 0, 1, 0},
		"(vector,(0,2,2))":         {0, 0, 1, 1, 0},
		"(vector,(0,2,1),(0,1,2))": {0, 1, 0, 0},
		"(vector,(1,1,1),(0,2,2))": {1, 0, 0, 1, 1},
	} {
		if got := processMapping(nodes); got != want {
			t.Errorf("%v: got %s, want %s", nodes, got, want)
		}
	}
}
