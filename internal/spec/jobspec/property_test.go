package jobspec_test

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"

	"github.com/candor-batch/candor/internal/spec/jobspec"
)

// Google's own encoder writes a job with any fields set, in each of its styles.
// Read must give back that very job.
func TestReadInvertsEveryEncoding(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		want := &batchpb.Job{}
		fill(t, want.ProtoReflect())
		text := write(t, want)
		got, err := jobspec.Read(text)
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		if !proto.Equal(got.Batch, want) {
			t.Fatalf("got  %v\nwant %v\nfrom %s", got.Batch, want, text)
		}
	})
}

func write(t *rapid.T, job *batchpb.Job) []byte {
	chance := func(of string) bool { return rapid.Bool().Draw(t, of) }
	text, err := protojson.MarshalOptions{
		UseProtoNames: chance("snake_case"), UseEnumNumbers: chance("enum numbers"), EmitUnpopulated: chance("zeros"), Multiline: chance("lines"),
	}.Marshal(job)
	if err == nil && chance("YAML") {
		var tree any
		if err = json.Unmarshal(text, &tree); err == nil {
			text, err = yaml.Marshal(tree)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	if chance("Windows") {
		return []byte("\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"))
	}
	return text
}

var outputOnly = map[protoreflect.Name]bool{"name": true, "uid": true, "status": true, "create_time": true, "update_time": true}

func fill(t *rapid.T, m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		f := fields.Get(i)
		if outputOnly[f.Name()] || !rapid.Bool().Draw(t, string(f.Name())) {
			continue
		}
		switch {
		case f.IsMap():
			entries := m.Mutable(f).Map()
			entries.Set(protoreflect.ValueOfString(texts.Draw(t, "key")).MapKey(), draw(t, f.MapValue(), entries.NewValue()))
		case f.IsList():
			list := m.Mutable(f).List()
			for range rapid.IntRange(1, 2).Draw(t, "items") {
				list.Append(draw(t, f, list.NewElement()))
			}
		default:
			m.Set(f, draw(t, f, m.NewField(f)))
		}
	}
}

var texts = rapid.OneOf(
	rapid.StringMatching(`[ -~é数]{0,12}`),
	rapid.SampledFrom([]string{"null", "~", "no", "1.10", "010", "a // b", "/* c */", "[a,]", "${X}", "{{x}}", "a: b", "# c", "one\n\ttwo\n", `\"`}),
)

func draw(t *rapid.T, f protoreflect.FieldDescriptor, empty protoreflect.Value) protoreflect.Value {
	switch f.Kind() {
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(texts.Draw(t, "text"))
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(true)
	case protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(rapid.Int32Range(-1, 999_999_999).Draw(t, "int32"))
	case protoreflect.Int64Kind:
		return protoreflect.ValueOfInt64(rapid.Int64Min(-1).Draw(t, "int64"))
	case protoreflect.EnumKind:
		values := f.Enum().Values()
		return protoreflect.ValueOfEnum(values.Get(rapid.IntRange(0, values.Len()-1).Draw(t, "enum")).Number())
	}
	if m := empty.Message(); f.Message().Name() == "Duration" {
		m.Set(f.Message().Fields().ByName("seconds"), protoreflect.ValueOfInt64(rapid.Int64Range(0, 1e8).Draw(t, "seconds")))
		m.Set(f.Message().Fields().ByName("nanos"), protoreflect.ValueOfInt32(rapid.Int32Range(0, 1e9-1).Draw(t, "nanos")))
	} else {
		fill(t, m)
	}
	return empty
}

// Any input is refused with its problems, or is a job that reads back the same.
func FuzzParse(f *testing.F) {
	for _, file := range []string{"hello.yaml", "jobs/hand-edited.json", "jobs/container-options.yaml", "jobs/container-volumes.json", "jobs/refuse-unfilled-placeholder.json"} {
		f.Add(readExample(f, file))
	}
	f.Add(parts{job: "candor: {after: {job: a}, excludeNodes: 'n[1-2]', beginTime: '2027-01-01T00:00:00Z'}, dependencies: {items: {b: 1}}"}.String())
	f.Add("taskGroups:\n- taskSpec:\n    runnables: [&r {script: {text: a}}, {<<: *r, timeout: 1m}]\n")
	f.Add(`{"taskGroups": [{'taskCount': +1, parallelism: None, # note` + "\n" + `"taskSpec": {VM}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		job, err := jobspec.Parse([]byte(text), name)
		if err != nil {
			problemsOf(t, err)
			return
		}
		if d := job.Demand(); d.TaskCount < 1 || d.Parallelism < 1 || d.Parallelism > d.TaskCount || d.Gang > d.Parallelism {
			t.Errorf("no scheduler could meet %+v", d)
		}
		for _, path := range job.NotAppliedOnVMs() {
			if !strings.HasPrefix(path, "candor.") && len(job.NotApplied()) == 0 { // only Candor's own fields choose among nodes
				t.Errorf("VMs apply less than own nodes: %s", path)
			}
		}
		described := encode(t, job)
		if again := encode(t, parse(t, described)); again != described {
			t.Errorf("%s\nbecame\n%s", described, again)
		}
	})
}
