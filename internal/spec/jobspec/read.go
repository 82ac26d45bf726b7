package jobspec

import (
	"encoding/json"
	"fmt"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// reader walks a syntax tree beside the schema. It goes on past a mistake,
// leaving that value out.
type reader struct {
	syntax.Problems
	trail
	extras *dynamicpb.Message
	lines  map[string]int // by path; recorded only if not nil
}

func (r *reader) job(root *syntax.Node) *Job {
	job := &Job{Batch: &batchpb.Job{}}
	r.trail = make(trail, 0, 12)
	r.object(root, job.Batch.ProtoReflect(), jobShape())
	if r.extras != nil {
		text, err := protojson.Marshal(r.extras)
		if err == nil {
			err = json.Unmarshal(text, &job.Extras)
		}
		if err != nil {
			r.fail(root, "candor and dependencies cannot be read: "+err.Error())
		}
	}
	return job
}

func (r *reader) fail(n *syntax.Node, message string) {
	if !r.Full() {
		r.Unreadable(r.path(), n, message)
	}
}

func (r *reader) noteLine(n *syntax.Node) {
	if r.lines != nil {
		r.lines[r.path()] = n.Line
	}
}

// isObject reports whether n is an object, and says what is wrong if not.
func (r *reader) isObject(n *syntax.Node, example func() string) bool {
	if n.Kind != syntax.Object && !r.Full() {
		r.fail(n, n.Mismatch("an object, such as "+example()))
	}
	return n.Kind == syntax.Object
}

func (r *reader) object(n *syntax.Node, m protoreflect.Message, s *shape) {
	seen := make(map[*field]*syntax.Node, 8)
	for i := range n.Children {
		member := &n.Children[i]
		f := s.find(member.Key)
		if f == nil {
			r.unknown(member, s)
			continue
		}
		r.enterField(f)
		if earlier := seen[f]; earlier != nil {
			r.fail(member, member.GivenTwice(earlier))
		} else {
			seen[f] = member
			r.field(member, m, f)
		}
		r.leave()
	}
}

func (r *reader) field(n *syntax.Node, m protoreflect.Message, f *field) {
	if f.id == "Runnable.barrier" && n.Empty() {
		n = &syntax.Node{Kind: syntax.Object, Line: n.Line} // "- barrier:" needs nothing inside
	}
	r.noteLine(n)
	if n.Empty() && f.role != output && f.isQuantity() {
		r.fail(n, syntax.NoValue)
		return
	}
	if f.role == output || n.Kind == syntax.Null || n.Kind == syntax.Blank {
		return
	}
	if f.extra {
		if r.extras == nil {
			r.extras = dynamicpb.NewMessage(extrasDescriptor())
		}
		m = r.extras
	}
	if oneof := f.desc.ContainingOneof(); oneof != nil && m.WhichOneof(oneof) != nil {
		r.fail(n, fmt.Sprintf("cannot stand beside %s; keep one of the two, or give each an entry of its own", m.WhichOneof(oneof).JSONName()))
		return
	}
	switch {
	case f.desc.IsMap():
		r.entries(n, m.Mutable(f.desc).Map(), f)
	case f.desc.IsList():
		r.items(n, m.Mutable(f.desc).List(), f)
	default:
		if v, ok := r.value(n, m.NewField(f.desc), f); ok {
			m.Set(f.desc, v)
		}
	}
}

func (r *reader) items(n *syntax.Node, list protoreflect.List, f *field) {
	items := n.Children
	if n.Kind != syntax.List {
		items = []syntax.Node{*n}
	}
	for i := range items {
		r.enterItem(i)
		r.noteLine(&items[i])
		v, _ := r.value(&items[i], list.NewElement(), f)
		list.Append(v) // Even a bad item is added, so that later ones keep their indexes.
		r.leave()
	}
}

func (r *reader) entries(n *syntax.Node, entries protoreflect.Map, f *field) {
	if n.Kind == syntax.List && len(n.Children) == 0 {
		return // Some languages write an empty map as an empty list.
	}
	if !r.isObject(n, func() string { return `{"NAME": VALUE}` }) {
		return
	}
	seen := make(map[string]*syntax.Node, len(n.Children))
	for i := range n.Children {
		entry := &n.Children[i]
		if entry.Kind == syntax.Flawed && entry.Key == "" {
			r.fail(entry, entry.Text)
			continue
		}
		r.enterKey(entry.Key)
		if earlier := seen[entry.Key]; earlier != nil {
			r.fail(entry, entry.GivenTwice(earlier))
		} else {
			seen[entry.Key] = entry
			r.noteLine(entry)
			if v, ok := r.value(entry, entries.NewValue(), f); ok {
				entries.Set(protoreflect.ValueOfString(entry.Key).MapKey(), v)
			}
		}
		r.leave()
	}
}

// value reads one value of a field. It returns empty, a new value of the
// field's type, for one that it cannot read.
func (r *reader) value(n *syntax.Node, empty protoreflect.Value, f *field) (protoreflect.Value, bool) {
	if f.shape != nil {
		ok := r.isObject(n, f.shape.example)
		if ok {
			r.object(n, empty.Message(), f.shape)
		}
		return empty, ok
	}
	v, err := scalar(n, f.value)
	if err != nil {
		r.fail(n, err.Error())
		return empty, false
	}
	return v, true
}
