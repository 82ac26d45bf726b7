package pmi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var errTooLong = fmt.Errorf("a command has more than %d bytes", maxCommandBytes)

// next takes one command from what the rank has sent. It returns nil if none is complete.
func (c *client) next() (fields, error) {
	if c.version == 2 {
		return c.nextV2()
	}
	// A command is one line, except for those that begin with mcmd.
	end := "\n"
	if bytes.HasPrefix(c.unread, []byte("mcmd=")) {
		end = "\nendcmd\n"
	}
	command, rest, isComplete := bytes.Cut(c.unread, []byte(end))
	if len(command) > maxCommandBytes {
		return nil, errTooLong
	}
	if !isComplete {
		return nil, nil
	}
	c.unread = rest
	request := fields{}
	for word := range strings.FieldsSeq(string(command)) {
		key, value, _ := strings.Cut(word, "=")
		request[key] = value
	}
	return request, nil
}

// answerV1 sends a command with its result, and with further pairs of a key and a value.
func (s *Server) answerV1(c *client, name string, err error, pairs ...any) {
	line := fmt.Appendf(nil, "cmd=%s rc=0", name)
	if err != nil {
		line = fmt.Appendf(nil, "cmd=%s rc=-1 msg=%v", name, err)
		pairs = nil
	}
	for i := 0; i < len(pairs); i += 2 {
		line = fmt.Appendf(line, " %v=%v", pairs[i], pairs[i+1])
	}
	s.replies = append(s.replies, Reply{Rank: c.rank, Data: append(line, '\n')})
}

func (s *Server) handleV1(c *client, request fields) error {
	switch name := cmp.Or(request["cmd"], request["mcmd"]); name {
	case "init":
		s.greet(c, request["pmi_version"])
	case "get_maxes":
		s.answerV1(c, "maxes", nil, "kvsname_max", 256, "keylen_max", maxKeyBytes, "vallen_max", maxValueBytes)
	case "get_appnum":
		s.answerV1(c, "appnum", nil, "appnum", 0)
	case "get_universe_size":
		s.answerV1(c, "universe_size", nil, "size", len(s.clients))
	case "get_my_kvsname":
		s.answerV1(c, "my_kvsname", nil, "kvsname", s.name)
	case "put":
		s.answerV1(c, "put_result", s.put(programSpace, request["key"], request["value"]))
	case "get":
		value, found := s.get(programSpace, request["key"])
		s.answerV1(c, "get_result", unless(found), "value", value)
	case "barrier_in":
		return s.enterBarrier(c, request)
	case "publish_name":
		s.answerV1(c, "publish_result", s.publish(request["service"], request["port"]))
	case "lookup_name":
		port, found := s.get(serviceSpace, request["service"])
		s.answerV1(c, "lookup_result", unless(found), "port", port)
	case "unpublish_name":
		s.answerV1(c, "unpublish_result", s.unpublish(request["service"]))
	case "spawn":
		if request["spawnssofar"] == request["totspawns"] { // Only the last part of a request is answered.
			s.answerV1(c, "spawn_result", errUnsupported)
		}
	case "finalize":
		c.version = 0
		s.answerV1(c, "finalize_ack", nil)
	case "abort":
		code, err := strconv.Atoi(request["exitcode"])
		if err != nil {
			code = 1
		}
		return &AbortError{Rank: c.rank, ExitCode: code}
	default:
		return fmt.Errorf("task %d has sent the unknown PMI command %.40q", c.rank, name)
	}
	return nil
}

// greet answers the first command of both versions.
func (s *Server) greet(c *client, version string) {
	switch version {
	case "1":
		c.version = 1
		s.answerV1(c, "response_to_init", nil, "pmi_version", 1, "pmi_subversion", 1)
	case "2":
		c.version = 2
		s.answerV1(c, "response_to_init", nil, "pmi_version", 2, "pmi_subversion", 0)
	default:
		s.answerV1(c, "response_to_init", errUnsupported)
	}
}

func unless(found bool) error {
	if found {
		return nil
	}
	return errNotFound
}

func (s *Server) publish(service, port string) error {
	if _, found := s.get(serviceSpace, service); found {
		return errors.New("already_published")
	}
	return s.put(serviceSpace, service, port)
}

func (s *Server) unpublish(service string) error {
	_, found := s.get(serviceSpace, service)
	delete(s.values, entry{serviceSpace, service})
	return unless(found)
}
