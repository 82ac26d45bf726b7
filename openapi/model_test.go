package openapi_test

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/getkin/kin-openapi/openapi3"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// The server sends these types as they are, so each field needs its property.
func TestSchemasMatchTheModel(t *testing.T) {
	t.Parallel()
	schemas := load(t).Components.Schemas
	for name, value := range map[string]any{
		"Attempt":           model.Attempt{},
		"AuditEntry":        model.AuditEntry{},
		"TokenInfo":         model.Token{},
		"Check":             model.Check{},
		"ClusterConfig":     model.ClusterConfig{},
		"ClusterEdit":       model.ClusterEdit{},
		"ClusterEditResult": model.ClusterEditResult{},
		"ConfigChange":      model.ConfigChange{},
		"JobRecords":        model.JobRecords{},
		"Profile":           model.Profile{},
		"SlurmScript":       slurmspec.Script{},
		"JobSummary":        model.JobSummary{},
		"JoinRequest":       agentproto.JoinRequest{},
		"LogPage":           model.LogPage{},
		"Node":              model.Node{},
		"NodeCredential":    agentproto.JoinResponse{},
		"OutputPage":        model.OutputPage{},
		"QueueStatus":       model.QueueStatus{},
		"QuotaStatus":       model.QuotaStatus{},
		"ReservationStatus": model.ReservationStatus{},
		"UsageReport":       model.UsageReport{},
		"Capacity":          model.Capacity{},
		"Secret":            model.Secret{},
	} {
		(&comparison{T: t, seen: map[reflect.Type]bool{}}).compare(name, reflect.TypeOf(value), schemas[name].Value)
	}
}

// The server reads a job by Google's descriptors and the type Extras, and not by the document. So
// the document must have all that those allow.
func TestTheDocumentHasEveryFieldOfAJob(t *testing.T) {
	t.Parallel()
	job := load(t).Components.Schemas["Job"].Value
	compareMessage(t, "Job", (&batchpb.Job{}).ProtoReflect().Descriptor(), job)
	c := &comparison{T: t, seen: map[reflect.Type]bool{}}
	c.compare("Job.candor", reflect.TypeFor[jobspec.Options](), job.Properties["candor"].Value)
	c.compare("Job.dependencies", reflect.TypeFor[[]jobspec.Dependency](), job.Properties["dependencies"].Value)
}

func compareMessage(t *testing.T, at string, message protoreflect.MessageDescriptor, schema *openapi3.Schema) {
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		path := at + "." + field.JSONName()
		switch property := schema.Properties[field.JSONName()]; {
		case property == nil:
			t.Errorf("%s is missing from the document", path)
		case field.IsMap():
			compareValue(t, path, field.MapValue(), property.Value.AdditionalProperties.Schema.Value)
		case field.IsList():
			compareValue(t, path, field, property.Value.Items.Value)
		default:
			compareValue(t, path, field, property.Value)
		}
	}
}

func compareValue(t *testing.T, at string, field protoreflect.FieldDescriptor, schema *openapi3.Schema) {
	if message := field.Message(); message != nil && message.ParentFile().Package() != "google.protobuf" {
		compareMessage(t, at, message, schema)
	}
	if field.Enum() == nil {
		return
	}
	values := field.Enum().Values()
	for i := range values.Len() {
		if name := string(values.Get(i).Name()); !slices.Contains(schema.Enum, any(name)) {
			t.Errorf("%s lacks the value %s in the document", at, name)
		}
	}
}

// neverSent are the fields that agents report, and that the server clears before it answers.
var neverSent = []string{"Node.UnixUsers"}

type comparison struct {
	*testing.T
	seen map[reflect.Type]bool
}

func jsonType(t reflect.Type) string {
	if t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) || t == reflect.TypeFor[[]byte]() {
		return "string"
	}
	return map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer",
		reflect.Float64: "number", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
	}[t.Kind()]
}

func (c *comparison) compare(at string, t reflect.Type, schema *openapi3.Schema) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[model.RawJSON]() { // The server passes on what sbatch has stored.
		t = reflect.TypeFor[slurmspec.Job]()
	}
	for _, choice := range schema.AnyOf {
		if choice.Value.Type.Is(jsonType(t)) {
			schema = choice.Value
		}
	}
	switch want := jsonType(t); {
	case !schema.Type.Is(want):
		c.Errorf("%s is %v in the document, and %s in Go", at, schema.Type.Slice(), want)
	case want == "array":
		c.compare(at+"[]", t.Elem(), schema.Items.Value)
	case t.Kind() == reflect.Map:
		c.compare(at+".*", t.Elem(), schema.AdditionalProperties.Schema.Value)
	case want == "object" && !c.seen[t]:
		c.seen[t] = true
		c.compareFields(at, t, schema)
	}
}

func (c *comparison) compareFields(at string, t reflect.Type, schema *openapi3.Schema) {
	unmatched := maps.Clone(schema.Properties)
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous || field.Tag.Get("json") == "-" || slices.Contains(neverSent, at+"."+field.Name) {
			continue
		}
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch property := unmatched[name]; {
		case property == nil:
			c.Errorf("%s.%s is missing from the document", at, name)
		case strings.Contains(options, "omit") && slices.Contains(schema.Required, name):
			c.Errorf("%s.%s is required, but Go may leave it out", at, name)
		default:
			c.compare(at+"."+name, field.Type, property.Value)
		}
		delete(unmatched, name)
	}
	for name := range unmatched {
		c.Errorf("%s.%s is in the document only", at, name)
	}
}
