package store

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Postgres refuses text that has a NUL or is not UTF-8. One such value from a task, a node or a cloud
// would fail a commit for every job, and again each time it was repeated. So this file repairs such
// text on its way into the database, and no other code has to. It serves the engine's commits,
// output, the reports of machines and the audit log. A user's own request is not repaired:
// Postgres refuses it, and IsBadData tells the user why.

// storable replaces what Postgres cannot hold.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// makeStorable repairs the text among the arguments of a statement.
func makeStorable(arguments []any) {
	for i, argument := range arguments {
		if texts, ok := argument.([]string); ok {
			repaired := slices.Clone(texts)
			for k := range repaired {
				repaired[k] = storable(repaired[k])
			}
			arguments[i] = repaired
		} else if value := reflect.ValueOf(argument); value.Kind() == reflect.String {
			arguments[i] = storable(value.String())
		}
	}
}

// storableArgs is makeStorable for arguments that are written out in a call.
func storableArgs(arguments ...any) []any {
	makeStorable(arguments)
	return arguments
}

// sendStorable runs a batch with its text repaired. The connection must have had writeStorableJSON.
func sendStorable(ctx context.Context, conn *pgx.Conn, batch *pgx.Batch) error {
	for _, query := range batch.QueuedQueries {
		makeStorable(query.Arguments)
	}
	return conn.SendBatch(ctx, batch).Close()
}

// withoutNUL works on encoded JSON. Its first pair steps over an escaped backslash.
var withoutNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, `\ufffd`)

// writeStorableJSON makes a connection repair the text within jsonb values.
func writeStorableJSON(conn *pgx.Conn) {
	marshal := func(value any) ([]byte, error) {
		text, err := json.Marshal(value) // This already replaces what is not UTF-8.
		return []byte(withoutNUL.Replace(string(text))), err
	}
	codec := &pgtype.JSONBCodec{Marshal: marshal, Unmarshal: json.Unmarshal}
	conn.TypeMap().RegisterType(&pgtype.Type{Name: "jsonb", OID: pgtype.JSONBOID, Codec: codec})
}
