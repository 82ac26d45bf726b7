package jobspec

import (
	"fmt"
	"math"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// scalar reads a node as the type that its field has, however it was quoted.
func scalar(n *syntax.Node, desc protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	switch desc.Kind() {
	case protoreflect.StringKind:
		s, err := n.AsText()
		return protoreflect.ValueOfString(s), err
	case protoreflect.BoolKind:
		b, err := n.AsBool()
		return protoreflect.ValueOfBool(b), err
	case protoreflect.Int32Kind:
		i, err := n.AsInt(math.MaxInt32)
		return protoreflect.ValueOfInt32(int32(i)), err
	case protoreflect.Int64Kind:
		i, err := n.AsInt(math.MaxInt64)
		return protoreflect.ValueOfInt64(i), err
	case protoreflect.EnumKind:
		e, err := readEnum(n, desc.Enum())
		return protoreflect.ValueOfEnum(e), err
	case protoreflect.MessageKind:
		if desc.Message().FullName() == timestampMessage {
			t, err := n.AsTime()
			return protoreflect.ValueOfMessage(timestamppb.New(t).ProtoReflect()), err
		}
		d, err := n.AsDuration()
		return protoreflect.ValueOfMessage(durationpb.New(d).ProtoReflect()), err
	default:
		return protoreflect.Value{}, fmt.Errorf("this version of Candor cannot read a field of type %v", desc.Kind())
	}
}

func readEnum(n *syntax.Node, enum protoreflect.EnumDescriptor) (protoreflect.EnumNumber, error) {
	text := n.Word()
	values := enum.Values()
	if v := values.ByName(protoreflect.Name(text)); v != nil {
		return v.Number(), nil
	}
	folded := syntax.Fold(text)
	for i := range values.Len() {
		if v := values.Get(i); folded == syntax.Fold(string(v.Name())) || text == strconv.Itoa(int(v.Number())) {
			return v.Number(), nil
		}
	}
	return 0, n.NotOneOf(enumNames(enum))
}

// enumNames leaves out the first value, which stands for none.
func enumNames(enum protoreflect.EnumDescriptor) []string {
	var names []string
	for i := 1; i < enum.Values().Len(); i++ {
		names = append(names, string(enum.Values().Get(i).Name()))
	}
	return names
}
