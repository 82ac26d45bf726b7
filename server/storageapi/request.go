package storageapi

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
)

// maxQueryBytes is ample for the longest names. It is checked before the token, and each call of a batch repeats the batch's query.
const maxQueryBytes = 32 << 10

// request is one call on its way through the API.
type request struct {
	*http.Request
	writer http.ResponseWriter
	wire   *wireBody
	logger *slog.Logger
	id     string
	// origin is the scheme and host under which the client knows the server.
	origin         string
	isXML, inBatch bool

	// These are filled in as the request is routed and checked.
	route  *route
	method string // after X-HTTP-Method-Override
	path   map[string]string
	query  url.Values
	fields selection
	token  string
	caller trust.Caller
	bucket *buckets.Bucket
	// upload is the id of the resumable upload that the request continues.
	upload string

	// These are for the metrics.
	status int
	sent   int64
}

func (a *API) newRequest(w http.ResponseWriter, r *http.Request) *request {
	return &request{
		Request: r, writer: w, wire: newWireBody(w, r), logger: a.Logger, id: w.Header().Get(rest.RequestIDHeader),
		origin: originOf(r).String(), method: r.Method, token: auth.Bearer(r.Header),
	}
}

func (r *request) wantsMedia() bool { return r.query.Get("alt") == "media" }

func (r *request) onlyReads() bool { return r.method == http.MethodGet || r.method == http.MethodHead }

// readQuery finds the method and the parameters. Clients send POST in place of a method that their
// library lacks, and in place of a GET whose URL is too long. The parameters are then in the body.
func (r *request) readQuery() (err error) {
	query := r.URL.RawQuery
	if r.Method == http.MethodPost {
		r.method = cmp.Or(strings.ToUpper(r.Header.Get("X-HTTP-Method-Override")), r.Method)
	}
	if r.Method == http.MethodPost && r.method == http.MethodGet {
		form, err := r.readAll(maxJSONBytes)
		if err != nil {
			return err
		}
		query += "&" + string(form)
	}
	if len(query) > maxQueryBytes {
		return invalid("a query may have %d bytes, and this one has %d", maxQueryBytes, len(query))
	}
	// A semicolon is an ordinary character of a name.
	r.query, err = url.ParseQuery(strings.ReplaceAll(query, ";", "%3B"))
	if err != nil {
		return invalid("the query is malformed: %v", err)
	}
	r.fields, err = parseFields(r.query.Get("fields"))
	return err
}

// parameters reads values from a query, and keeps the first error.
type parameters struct {
	url.Values
	err error
}

// number returns nil for a parameter that is not given.
func (p *parameters) number(name string) *int64 {
	text := p.Get(name)
	if text == "" {
		return nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 0 {
		p.err = cmp.Or(p.err, invalid("%s must be a whole number that is not negative, not %q", name, text))
	}
	return &number
}

func (p *parameters) numberOrZero(name string) int64 {
	if number := p.number(name); number != nil {
		return *number
	}
	return 0
}

func (p *parameters) flag(name string) bool {
	text := cmp.Or(p.Get(name), "false")
	value, err := strconv.ParseBool(text)
	if err != nil {
		p.err = cmp.Or(p.err, invalid("%s must be true or false, not %q", name, text))
	}
	return value
}

// conditions reads those on the object that a call reads or changes.
func (r *request) conditions() (buckets.Conditions, error) {
	return conditionsIn(r.query, "generation", "if")
}

func conditionsIn(query url.Values, generation, prefix string) (buckets.Conditions, error) {
	p := parameters{Values: query}
	conditions := buckets.Conditions{
		Generation:             p.numberOrZero(generation),
		GenerationMatch:        p.number(prefix + "GenerationMatch"),
		GenerationNotMatch:     p.number(prefix + "GenerationNotMatch"),
		MetagenerationMatch:    p.number(prefix + "MetagenerationMatch"),
		MetagenerationNotMatch: p.number(prefix + "MetagenerationNotMatch"),
	}
	return conditions, p.err
}
