package rest

import (
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/getkin/kin-openapi/routers"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// Request is a request whose token and parameters have been checked.
type Request struct {
	*http.Request
	Writer http.ResponseWriter
	Token  string
	Caller trust.Caller
	Logger *slog.Logger
	// Detail is what a handler adds to the audit log's entry for its change.
	Detail string
	// Query has the parameters under the document's names.
	Query url.Values
	// EnumNumbers says that the caller wants Google's enums as numbers.
	EnumNumbers bool

	documented *routers.Route
	path       map[string]string
}

// Path is a parameter of the path.
func (r *Request) Path(name string) string { return r.path[name] }

// JobName is the job that the path names; its ID is empty if it names none.
func (r *Request) JobName() model.JobName {
	return model.JobName{Project: r.Path("project"), Location: r.Path("location"), ID: r.Path("job")}
}

// Int is a whole-number parameter of the query; 0 if it is absent.
func (r *Request) Int(name string) int {
	n, _ := strconv.Atoi(r.Query.Get(name)) // checked against the document
	return n
}

// Bool is a parameter of the query; false if it is absent.
func (r *Request) Bool(name string) bool {
	b, _ := strconv.ParseBool(r.Query.Get(name)) // checked against the document
	return b
}

// MaxWait is the longest that a request may ask to be held.
const MaxWait = time.Minute

// Wait is a parameter of the query that says how long to hold the request.
func (r *Request) Wait(name string, byDefault time.Duration) (time.Duration, error) {
	if !r.Query.Has(name) {
		return byDefault, nil
	}
	wait, err := time.ParseDuration(r.Query.Get(name))
	if err != nil || wait < 0 || wait > MaxWait {
		return 0, model.InvalidArgument.Errorf("%s must be a duration from 0s to 60s, not %q", name, r.Query.Get(name))
	}
	return wait, nil
}
