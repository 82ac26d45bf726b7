package fakecompute

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

const maxWorldBytes = 4 << 20

// ReadWorld reads a world file, in YAML or JSON. New checks its values.
func ReadWorld(r io.Reader) (World, error) {
	var world World
	err := readYAML(r, &world)
	return world, err
}

// readYAML refuses unknown and missing keys. It takes a known key in any letter
// case, and in snake_case.
func readYAML(r io.Reader, into any) error {
	text, err := io.ReadAll(io.LimitReader(r, maxWorldBytes+1))
	if err != nil {
		return err
	}
	if len(text) > maxWorldBytes {
		return fmt.Errorf("it is larger than the limit of %d MiB", maxWorldBytes>>20)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root yaml.Node
	err = decoder.Decode(&root)
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return err
	}
	for {
		var extra yaml.Node
		err := decoder.Decode(&extra)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if extra.Content[0].Tag != "!!null" {
			return fmt.Errorf("line %d: a second document begins; write one", extra.Line)
		}
	}
	if err := conform(root.Content[0], reflect.TypeOf(into).Elem(), "the top level"); err != nil {
		return err
	}
	return root.Decode(into)
}

// conform checks a node against the type that it is to fill, and respells its keys.
func conform(node *yaml.Node, t reflect.Type, place string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	want := func(what string) error { return fmt.Errorf("line %d: %s must be %s", node.Line, place, what) }
	switch {
	case node.Tag == "!!null":
	case t == reflect.TypeFor[time.Duration]():
		if _, err := time.ParseDuration(node.Value); err != nil {
			return want("a duration such as 2s")
		}
	case t.Kind() == reflect.Struct:
		if node.Kind != yaml.MappingNode {
			return want("a mapping")
		}
		return conformStruct(node, t, place)
	case t.Kind() == reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			return want("a list")
		}
		for i, item := range node.Content {
			if err := conform(item, t.Elem(), fmt.Sprintf("%s[%d]", place, i)); err != nil {
				return err
			}
		}
	case reflect.Zero(t).CanInt() && node.Tag != "!!int":
		return want("a whole number, without quotes")
	}
	return nil
}

func conformStruct(node *yaml.Node, t reflect.Type, place string) error {
	fields := slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Anonymous })
	var names []string
	for _, field := range fields {
		names = append(names, field.Tag.Get("yaml"))
	}
	given := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		plain := strings.NewReplacer("_", "", "-", "").Replace(key.Value)
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, plain) })
		if i < 0 {
			return fmt.Errorf("line %d: %s has no key %q; it has %s", key.Line, place, key.Value, strings.Join(names, ", "))
		}
		key.Value = names[i]
		given[names[i]] = value.Tag != "!!null"
		if err := conform(value, fields[i].Type, names[i]); err != nil {
			return err
		}
	}
	for i, field := range fields {
		if field.Tag.Get("required") != "" && !given[names[i]] {
			return fmt.Errorf("line %d: %s needs %s", node.Line, place, names[i])
		}
	}
	return nil
}
