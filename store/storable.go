package store

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Postgres refuses text that has a NUL or is not UTF-8. One such value would fail the engine's
// commit for every job, and again in each new term. Tasks, nodes and clouds supply much of what
// the engine writes, so the leader's connection repairs all text on its way out.

// Storable replaces what Postgres cannot hold.
func Storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// makeStorable repairs the text among the arguments of a statement.
func makeStorable(arguments []any) {
	for i, argument := range arguments {
		switch value := argument.(type) {
		case string:
			arguments[i] = Storable(value)
		case []string:
			repaired := slices.Clone(value)
			for k := range repaired {
				repaired[k] = Storable(repaired[k])
			}
			arguments[i] = repaired
		}
	}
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
