package jobspec

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// shape is a message's descriptor, indexed for reading.
type shape struct {
	fields []*field
	byName map[string]*field // by JSON name, and by its folded form
}

type field struct {
	desc  protoreflect.FieldDescriptor
	value protoreflect.FieldDescriptor // of a map's values; otherwise desc
	owner *shape
	name  string // in camelCase
	id    string // "TaskSpec.volumes"
	shape *shape // of its values, if they are objects
	extra bool   // a top-level field that goes to Extras
	role  role
}

// isQuantity reports whether the field is one number, duration or time.
func (f *field) isQuantity() bool {
	kind := f.desc.Kind()
	isSingleValue := f.shape == nil && f.desc.Cardinality() != protoreflect.Repeated
	return isSingleValue && (kind == protoreflect.Int32Kind || kind == protoreflect.Int64Kind || kind == protoreflect.MessageKind)
}

const (
	durationMessage  = "google.protobuf.Duration"
	timestampMessage = "google.protobuf.Timestamp"
)

// jobShape is batchpb.Job with the fields of the extras added. It is built on
// first use, since most runs of the program read no job.
var jobShape = sync.OnceValue(func() *shape {
	s := shapeOf((*batchpb.Job)(nil).ProtoReflect().Descriptor())
	for _, f := range shapeOf(extrasDescriptor()).fields {
		f.extra = true
		s.add(f)
	}
	return s
})

//go:embed extras.txtpb
var extrasFile []byte

// extrasDescriptor describes Extras as a message, so that one walk reads it all.
var extrasDescriptor = sync.OnceValue(func() protoreflect.MessageDescriptor {
	var source descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal(extrasFile, &source); err != nil {
		panic(err)
	}
	file, err := protodesc.NewFile(&source, protoregistry.GlobalFiles)
	if err != nil {
		panic(err)
	}
	return file.Messages().ByName("Extras")
})

func shapeOf(message protoreflect.MessageDescriptor) *shape {
	s := &shape{byName: map[string]*field{}}
	for i := range message.Fields().Len() {
		desc := message.Fields().Get(i)
		f := &field{desc: desc, value: desc, name: desc.JSONName()}
		f.id = string(message.Name()) + "." + f.name
		f.role = roleOf(string(message.Name()), f.name)
		if desc.IsMap() {
			f.value = desc.MapValue()
		}
		if m := f.value.Message(); m != nil && m.FullName() != durationMessage && m.FullName() != timestampMessage {
			f.shape = shapeOf(m)
		}
		s.add(f)
	}
	return s
}

func (s *shape) add(f *field) {
	f.owner = s
	s.fields = append(s.fields, f)
	s.byName[f.name] = f
	s.byName[syntax.Fold(f.name)] = f
}

// find takes a name in any spelling. It returns nil for an unknown one.
func (s *shape) find(name string) *field {
	if f := s.byName[name]; f != nil {
		return f
	}
	return s.byName[syntax.Fold(name)]
}

// inputs are the fields that a user may set.
func (s *shape) inputs() []*field {
	return slices.DeleteFunc(slices.Clone(s.fields), func(f *field) bool { return f.role == output })
}

// canonicalPath respells the fields of a path in camelCase, as far as it knows them.
func canonicalPath(path string) string {
	steps := strings.Split(path, ".")
	s := jobShape()
	for i := 0; i < len(steps) && s != nil; i++ {
		name, _, _ := strings.Cut(steps[i], "[")
		f := s.find(name)
		if f == nil {
			break
		}
		steps[i] = f.name + steps[i][len(name):]
		s = f.shape
		if f.desc.IsMap() {
			i++ // The next step is a key, which keeps its spelling.
		}
	}
	return strings.Join(steps, ".")
}
