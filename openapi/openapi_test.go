package openapi_test

import (
	"slices"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/candor-batch/candor/openapi"
)

func load(t *testing.T) *openapi3.T {
	t.Helper()
	doc, err := openapi.Load()
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestDocumentIsValid(t *testing.T) {
	t.Parallel()
	if err := load(t).Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// The generator would take a short list in silence, and make up a name such as NODEFAULT.
func TestAListOfConstantNamesIsComplete(t *testing.T) {
	t.Parallel()
	for name, schema := range load(t).Components.Schemas {
		names, isNamed := schema.Value.Extensions["x-enum-varnames"].([]any)
		if isNamed && len(names) != len(schema.Value.Enum) {
			t.Errorf("%s has %d values and %d names", name, len(schema.Value.Enum), len(names))
		}
	}
}

func TestOnlyTheListedRoutesArePublic(t *testing.T) {
	t.Parallel()
	var public []string
	for path, item := range load(t).Paths.Map() {
		for method, operation := range item.Operations() {
			if operation.Security != nil && len(*operation.Security) == 0 {
				public = append(public, method+" "+path)
			}
			if operation.Responses.Default() == nil {
				t.Errorf("%s %s does not describe its errors", method, path)
			}
		}
	}
	slices.Sort(public)
	if want := []string{
		"DELETE /candor/v1/session", "GET /", "GET /candor/v1/session", "GET /console/{edition}/{file}", "GET /healthz", "GET /openapi.json", "GET /readyz",
		"POST /candor/v1/session",
	}; !slices.Equal(public, want) {
		t.Errorf("public routes are %q, want %q", public, want)
	}
}

// Responses are checked against the schemas, which shows a new field only if
// they are closed.
func TestObjectsAreClosed(t *testing.T) {
	t.Parallel()
	for name, ref := range load(t).Components.Schemas {
		if open := ref.Value.AdditionalProperties.Has; ref.Value.Type.Is("object") && (open == nil || *open) {
			t.Errorf("%s lacks additionalProperties: false", name)
		}
	}
}
