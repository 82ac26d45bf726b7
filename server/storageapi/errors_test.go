package storageapi

import (
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/candor-batch/candor/internal/control/buckets"
)

func TestOnlyWhatMayPassGetsAStatusThatClientsRetry(t *testing.T) {
	r := &request{Request: httptest.NewRequest(http.MethodGet, "/", nil), logger: slog.New(slog.DiscardHandler)}
	for _, c := range []struct {
		err    error
		status int
		says   string
	}{
		{&buckets.Error{Reason: buckets.OverQuota, Message: "over"}, 403, "over"},
		{&buckets.Error{Reason: buckets.DiskFull, Message: "full"}, 403, "full"},
		{&pgconn.PgError{Code: pgerrcode.DiskFull}, 403, "database's disk"},
		{&buckets.Error{Reason: buckets.Busy, Message: "busy"}, 503, "busy"},
		{&buckets.Error{Reason: buckets.Conflict, Message: "a folder"}, 400, "a folder"},
		{&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, 503, "database"},
		{&fs.PathError{Op: "read", Path: "/private", Err: syscall.EIO}, 500, "input/output error"},
		{errors.New("/private"), 500, "its log"},
	} {
		got := r.refusalOf(c.err)
		if got.status != c.status || !strings.Contains(got.message, c.says) || strings.Contains(got.message, "/private") {
			t.Errorf("%v: got %d %s", c.err, got.status, got.message)
		}
	}
}
