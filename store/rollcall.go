package store

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// In a roll call, one server puts a question to all servers of its database. The messages are
// notifications, and a server is present while it shares presenceLock, so nothing is stored.
const (
	questions = "candor_questions"
	answers   = "candor_answers"
	// answerPartBytes keeps a part of an answer, once encoded, within the 8,000 bytes of a notification.
	answerPartBytes = 4096
)

func (s *Store) listen(ctx context.Context, channel string) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, `LISTEN `+channel); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

// AnswerRollCalls counts this server as present, and answers for it, until ctx ends or the connection breaks.
func (s *Store) AnswerRollCalls(ctx context.Context, answer func(question string) []byte) error {
	conn, err := s.listen(ctx, questions)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // The socket is closed in any case.
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock_shared($1)`, presenceLock); err != nil {
		return err
	}
	for {
		asked, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		call, question, _ := strings.Cut(asked.Payload, " ")
		parts := slices.Collect(slices.Chunk(answer(question), answerPartBytes))
		for _, part := range append(parts, nil) { // An empty part ends the answer.
			if _, err := conn.Exec(ctx, `SELECT pg_notify($1, $2)`, answers, call+" "+base64.StdEncoding.EncodeToString(part)); err != nil {
				return err
			}
		}
	}
}

// ServersPresent counts the servers that would answer a roll call.
func (s *Store) ServersPresent(ctx context.Context) (count int, err error) {
	err = s.pool.QueryRow(ctx, `SELECT count(*) FROM pg_locks l WHERE `+holdsLock, []int64{presenceLock}).Scan(&count)
	return count, err
}

// RollCall asks all servers, this one included, and waits for so many answers. With an error, it returns those that have come.
func (s *Store) RollCall(ctx context.Context, question string, servers int) (whole [][]byte, err error) {
	conn, err := s.listen(ctx, answers)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	call := rand.Text() + " "
	if _, err := conn.Exec(ctx, `SELECT pg_notify($1, $2)`, questions, call+question); err != nil {
		return nil, err
	}
	partial := map[uint32][]byte{}
	for len(whole) < servers {
		heard, err := conn.WaitForNotification(ctx)
		if err != nil {
			return whole, err
		}
		encoded, isOurs := strings.CutPrefix(heard.Payload, call)
		if !isOurs {
			continue
		}
		partial[heard.PID], err = base64.StdEncoding.AppendDecode(partial[heard.PID], []byte(encoded))
		if err != nil {
			return whole, err
		}
		if encoded == "" {
			whole = append(whole, partial[heard.PID])
		}
	}
	return whole, nil
}
