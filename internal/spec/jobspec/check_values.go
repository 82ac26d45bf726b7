package jobspec

import (
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// values applies the rules that hold for every value of a type, wherever it is.
// They are here and not in the reader because a job may arrive already typed.
func (c *checker) values(m protoreflect.Message, s *shape) {
	if len(m.GetUnknown()) > 0 {
		c.Failf(c.path(), "holds a field that this version of Candor does not know; leave it out")
	}
	for _, f := range s.fields {
		if f.extra || f.role == output || !m.Has(f.desc) {
			continue
		}
		c.enterField(f)
		switch v := m.Get(f.desc); {
		case f.desc.IsMap():
			c.entries(v.Map(), f)
		case f.desc.IsList():
			for i := range v.List().Len() {
				c.enterItem(i)
				c.value(v.List().Get(i), f)
				c.leave()
			}
		default:
			c.value(v, f)
		}
		c.leave()
	}
}

func (c *checker) entries(entries protoreflect.Map, f *field) {
	keys := make([]string, 0, entries.Len())
	for key := range entries.Range {
		keys = append(keys, key.String())
	}
	slices.Sort(keys)
	for _, key := range keys {
		c.enterKey(key)
		if fault := textFault(key, ""); fault != "" {
			c.failHere(fault)
		}
		c.value(entries.Get(protoreflect.ValueOfString(key).MapKey()), f)
		c.leave()
	}
}

func (c *checker) value(v protoreflect.Value, f *field) {
	switch kind := f.value.Kind(); {
	case f.shape != nil:
		c.values(v.Message(), f.shape)
	case kind == protoreflect.StringKind:
		if fault := textFault(v.String(), f.id); fault != "" {
			c.failHere(fault)
		}
	case kind == protoreflect.EnumKind:
		if f.value.Enum().Values().ByNumber(v.Enum()) == nil {
			c.failHere("must be " + syntax.OneOf(enumNames(f.value.Enum())) + ", not " + v.String())
		}
	case kind == protoreflect.MessageKind:
		if d, ok := v.Message().Interface().(*durationpb.Duration); ok && !isInRange(d) {
			c.failHere(syntax.ErrDurationRange.Error())
		}
	}
}

func isInRange(d *durationpb.Duration) bool {
	return d.IsValid() && d.AsDuration() >= 0 && d.AsDuration() <= syntax.MaxDuration
}

func (c *checker) failHere(message string) {
	c.Failf(c.path(), "%s", message)
}

// textFault says what is wrong with the text of a field, or returns "".
func textFault(text, fieldID string) string {
	if strings.IndexByte(text, 0) >= 0 {
		return "holds a NUL character, which no command, path or variable can carry; remove it"
	}
	if !utf8.ValidString(text) {
		return "is not UTF-8"
	}
	switch fieldID {
	case "Script.text", "Container.commands", "Container.entrypoint", "Container.options",
		"Environment.variables", "TaskSpec.environments":
		return "" // What looks like a placeholder is the shell's or the program's.
	case "Runnable.displayName", "Runnable.labels", "Barrier.name":
		return "" // This is free text, which changes nothing that runs.
	case "Container.username", "Container.password":
		// Credentials may hold any sign, so only a whole ${X} or {{x}} counts.
		if !strings.HasSuffix(text, "}") || syntax.Placeholder(text) != text {
			return ""
		}
	}
	if placeholder := syntax.Placeholder(text); placeholder != "" {
		return syntax.Unfilled(placeholder)
	}
	return ""
}
