package rest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"

	"github.com/candor-batch/candor/internal/model"
)

// The sizes of a page.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
)

// PageSize is the size to serve for the one that was asked for.
func PageSize(asked, limit int) (int, error) {
	switch {
	case asked < 0:
		return 0, model.InvalidArgument.Errorf("pageSize must not be negative")
	case asked == 0:
		return DefaultPageSize, nil
	}
	return min(asked, limit), nil
}

// Pager makes and reads the page tokens of one query. A token holds a cursor, such as an
// entry's key, and not an offset, so pages stay right while entries come and go.
type Pager[Cursor any] struct{ query uint32 }

// NewPager takes all that must stay the same from page to page.
func NewPager[Cursor any](query ...any) Pager[Cursor] {
	return Pager[Cursor]{crc32.ChecksumIEEE(fmt.Appendf(nil, "%#v", query))}
}

type pageToken[Cursor any] struct {
	Query  uint32 `json:"q"`
	Cursor Cursor `json:"p"`
}

// Token returns the token of the page that begins at a cursor.
func (p Pager[Cursor]) Token(cursor Cursor) string {
	text, _ := json.Marshal(pageToken[Cursor]{p.query, cursor}) // plain data
	return base64.RawURLEncoding.EncodeToString(text)
}

var errPageToken = model.InvalidArgument.Errorf("pageToken is not the nextPageToken of a list with the same parent, filter and order")

// Parse is the inverse of Token. An empty token gives the zero cursor.
func (p Pager[Cursor]) Parse(token string) (Cursor, error) {
	var none Cursor
	if token == "" {
		return none, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return none, errPageToken
	}
	var read pageToken[Cursor]
	if err := json.Unmarshal(text, &read); err != nil || read.Query != p.query {
		return none, errPageToken
	}
	return read.Cursor, nil
}
