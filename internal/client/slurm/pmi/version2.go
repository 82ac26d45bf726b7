package pmi

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// lengthDigits is the width of the length that goes before each command.
const lengthDigits = 6

func (c *client) nextV2() (fields, error) {
	if len(c.unread) < lengthDigits {
		return nil, nil
	}
	length, err := strconv.Atoi(strings.TrimSpace(string(c.unread[:lengthDigits])))
	switch {
	case err != nil || length < 0:
		return nil, errors.New("a command does not begin with its length")
	case length > maxCommandBytes:
		return nil, errTooLong
	case len(c.unread) < lengthDigits+length:
		return nil, nil
	}
	command := c.unread[lengthDigits : lengthDigits+length]
	c.unread = c.unread[lengthDigits+length:]

	// A semicolon ends a pair, unless it is doubled.
	request := fields{}
	var pair []byte
	for i := 0; i < len(command); i++ {
		switch {
		case command[i] != ';':
			pair = append(pair, command[i])
		case i+1 < len(command) && command[i+1] == ';':
			pair = append(pair, ';')
			i++
		default:
			key, value, _ := strings.Cut(string(pair), "=")
			request[key] = value
			pair = pair[:0]
		}
	}
	return request, nil
}

// answerV2 responds to a request with its result, and with further pairs of a key and a value.
func (s *Server) answerV2(c *client, request fields, err error, pairs ...any) {
	all := []any{"cmd", request["cmd"] + "-response"}
	if thread, isSet := request["thrid"]; isSet {
		all = append(all, "thrid", thread)
	}
	if err != nil {
		all = append(all, "rc", 1, "errmsg", err)
	} else {
		all = append(all, "rc", 0)
	}
	all = append(all, pairs...)
	var body strings.Builder
	for pair := range slices.Chunk(all, 2) {
		fmt.Fprintf(&body, "%v=%s;", pair[0], strings.ReplaceAll(fmt.Sprint(pair[1]), ";", ";;"))
	}
	s.replies = append(s.replies, Reply{Rank: c.rank, Data: fmt.Appendf(nil, "%*d%s", lengthDigits, body.Len(), body.String())})
}

// answerLookUp responds with a value, or says that there is none.
func (s *Server) answerLookUp(c *client, request fields, value string, found bool) {
	if found {
		s.answerV2(c, request, nil, "found", "TRUE", "value", value)
	} else {
		s.answerV2(c, request, nil, "found", "FALSE")
	}
}

func (s *Server) handleV2(c *client, request fields) error {
	key := request["key"]
	switch request["cmd"] {
	case "fullinit":
		s.answerV2(c, request, nil, "pmi-version", 2, "pmi-subversion", 0, "rank", c.rank, "size", len(s.clients), "appnum", 0,
			"debugged", "FALSE", "pmiverbose", "FALSE")
	case "job-getid":
		s.answerV2(c, request, nil, "jobid", s.name)
	case "kvs-put":
		s.answerV2(c, request, s.put(programSpace, key, request["value"]))
	case "kvs-get":
		value, found := s.get(programSpace, key)
		s.answerLookUp(c, request, value, found)
	case "kvs-fence":
		return s.enterBarrier(c, request)
	case "info-getjobattr":
		value := map[string]string{mappingKey: s.mapping, "universeSize": strconv.Itoa(len(s.clients))}[key]
		s.answerLookUp(c, request, value, value != "")
	case "info-putnodeattr":
		s.answerV2(c, request, s.put(c.node, key, request["value"]))
		s.awaiting = slices.DeleteFunc(s.awaiting, s.answerIfSet)
	case "info-getnodeattr":
		return s.getNodeAttribute(c, request)
	case "name-publish":
		s.answerV2(c, request, s.publish(request["name"], request["port"]))
	case "name-lookup":
		port, found := s.get(serviceSpace, request["name"])
		s.answerLookUp(c, request, port, found)
	case "name-unpublish":
		s.answerV2(c, request, s.unpublish(request["name"]))
	case "finalize":
		s.answerV2(c, request, nil)
		c.version = 0
	case "abort":
		return &AbortError{Rank: c.rank, ExitCode: 1}
	default:
		s.answerV2(c, request, errUnsupported)
	}
	return nil
}

// maxAwaitingPerRank bounds the requests that wait for an attribute. A rank has one for each of its threads.
const maxAwaitingPerRank = 16

func (s *Server) getNodeAttribute(c *client, request fields) error {
	w := waiter{c, request}
	switch {
	case s.answerIfSet(w):
	case !strings.EqualFold(request["wait"], "true"):
		s.answerLookUp(c, request, "", false)
	case len(s.awaiting) >= maxAwaitingPerRank*len(s.clients):
		return fmt.Errorf("task %d waits for too many PMI attributes", c.rank)
	default:
		s.awaiting = append(s.awaiting, w)
	}
	return nil
}

// answerIfSet answers a request for an attribute of a node, and reports whether it could.
func (s *Server) answerIfSet(w waiter) bool {
	value, found := s.get(w.client.node, w.request["key"])
	if found {
		s.answerLookUp(w.client, w.request, value, true)
	}
	return found
}
