package rest

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/candor-batch/candor/internal/model"
)

// normalize makes pageSize, page_size and PageSize one name, as Google's APIs do.
func normalize(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// queryNames maps the normalized names of an operation's query parameters to the document's.
func queryNames(documented *routers.Route) map[string]string {
	names := map[string]string{}
	for _, p := range documented.Operation.Parameters {
		if p.Value.In == openapi3.ParameterInQuery {
			names[normalize(p.Value.Name)] = p.Value.Name
		}
	}
	return names
}

// systemParameters are those that Google's clients may add to any call. None changes what it does.
var systemParameters = []string{"alt", "prettyprint", "quotauser", "userproject", ".xgafv", "fields"}

var validation = &openapi3filter.Options{ExcludeRequestBody: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true}

// checkParameters holds the path and the query to the document.
func (r *Request) checkParameters(names map[string]string) error {
	if err := r.readQuery(names); err != nil {
		return err
	}
	for name, values := range r.Query {
		schema := r.documented.Operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name).Schema.Value
		isList := schema.Items != nil
		if len(values) > 1 && !isList {
			return model.InvalidArgument.Errorf("the query parameter %s is given %d times", name, len(values))
		}
	}
	input := &openapi3filter.RequestValidationInput{Request: r.Request, PathParams: r.path, QueryParams: r.Query, Route: r.documented, Options: validation}
	if err := openapi3filter.ValidateRequest(r.Context(), input); err != nil {
		return schemaRefusal(err)
	}
	return nil
}

// readQuery fills in Query and EnumNumbers.
func (r *Request) readQuery(names map[string]string) error {
	// net/url would drop "$alt=json;enum-encoding=int" for its semicolon.
	given, err := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "%3B"))
	if err != nil {
		return model.InvalidArgument.Errorf("the query cannot be read: %v", err)
	}
	r.Query = make(url.Values, len(given))
	for key, values := range given {
		if name, ok := names[normalize(key)]; ok {
			r.Query[name] = append(r.Query[name], values...)
			continue
		}
		system := strings.TrimPrefix(normalize(key), "$")
		if !slices.Contains(systemParameters, system) {
			return model.InvalidArgument.Errorf("this route has no query parameter %q; it has [%s]", key, strings.Join(slices.Sorted(maps.Values(names)), ", "))
		}
		if system == "alt" && strings.Contains(values[0], "enum-encoding=int") {
			r.EnumNumbers = true
		}
	}
	return nil
}

// schemaRefusal names the field and the reason. kin-openapi would print the whole schema and value too.
func schemaRefusal(err error) error {
	field := "the body"
	reason := err.Error()
	request, isOfRequest := errors.AsType[*openapi3filter.RequestError](err)
	if isOfRequest && request.Parameter != nil && request.Err != nil {
		field = request.Parameter.Name
		reason = request.Err.Error()
	}
	if schema, ok := errors.AsType[*openapi3.SchemaError](err); ok {
		reason = schema.Reason
		if pointer := schema.JSONPointer(); len(pointer) > 0 {
			field = strings.Join(pointer, ".")
		}
	}
	return model.InvalidArgument.Errorf("%s: %s", field, reason)
}
