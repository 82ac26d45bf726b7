package pmi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Ranks get the same whole replies, and the same error, however their bytes are split on the way.
func FuzzReceive(f *testing.F) {
	f.Add([]byte(initV1+"cmd=put key=a value=b\ncmd=barrier_in\nmcmd=spawn\nendcmd\ncmd=get key=a\ncmd=finalize\n"), uint8(0))
	f.Add([]byte(initV2+framed("cmd=info-getnodeattr;key=n;wait=TRUE;")+framed("cmd=info-putnodeattr;key=n;value=;;;")+framed("cmd=kvs-fence;thrid=1;")), uint8(6))
	f.Fuzz(func(t *testing.T, sent []byte, pieceBytes uint8) {
		if len(sent) > maxCommandBytes {
			return
		}
		converse := func(pieceBytes int) (replies []string, err error) {
			s := NewServer("7.0", []int{0, 0})
			for rank := range 2 {
				for piece := range slices.Chunk(sent, pieceBytes) {
					more, err := s.Receive(rank, piece)
					if err != nil {
						return nil, err
					}
					for _, reply := range more {
						if !isOneCommand(string(reply.Data)) {
							t.Fatalf("rank %d gets %q", reply.Rank, reply.Data)
						}
						replies = append(replies, fmt.Sprintf("%d>%s", reply.Rank, reply.Data))
					}
				}
			}
			return replies, nil
		}
		whole, wholeErr := converse(len(sent) + 1)
		split, splitErr := converse(int(pieceBytes) + 1)
		if !slices.Equal(whole, split) || fmt.Sprint(wholeErr) != fmt.Sprint(splitErr) {
			t.Errorf("got %q, %v at once, and %q, %v in pieces", whole, wholeErr, split, splitErr)
		}
	})
}

func isOneCommand(reply string) bool {
	if strings.HasPrefix(reply, "cmd=") {
		return strings.Index(reply, "\n") == len(reply)-1
	}
	length, err := strconv.Atoi(strings.TrimSpace(reply[:lengthDigits]))
	return err == nil && length == len(reply)-lengthDigits
}

// In version 2, any key and value within the limits come back as they were put.
func FuzzValues(f *testing.F) {
	f.Add("a;=", ";b;; c=\n\xff;")
	f.Fuzz(func(t *testing.T, key, value string) {
		if key == "" || key == mappingKey || len(key) > maxKeyBytes || len(value) > maxValueBytes {
			return
		}
		escape := strings.NewReplacer(";", ";;").Replace
		converse(t, NewServer("7.0", []int{0}), []exchange{
			{0, initV2, "0>cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n"},
			{0, framed("cmd=kvs-put;key=" + escape(key) + ";value=" + escape(value) + ";"), "0>" + framed("cmd=kvs-put-response;rc=0;")},
			{0, framed("cmd=kvs-get;key=" + escape(key) + ";"), "0>" + framed("cmd=kvs-get-response;rc=0;found=TRUE;value="+escape(value)+";")},
		})
	})
}
