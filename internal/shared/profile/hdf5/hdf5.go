// Package hdf5 reads and writes the part of HDF5 that Slurm's profiles use: groups,
// attributes that are a number or a text, and tables of numbers. It follows the format's
// public specification, version 0 of the superblock. It is internal to Candor.
package hdf5

import (
	"encoding/binary"
	"slices"
)

// Object is a group, or a table if it has columns.
type Object struct {
	Name       string
	Attributes []Attribute
	Children   []*Object

	Columns []Column
	Rows    [][]float64
}

// Attribute is an int32 or a string.
type Attribute struct {
	Name  string
	Value any
}

// Column is of float64, or else of uint64.
type Column struct {
	Name string
	Real bool
}

// Child is nil if there is none of that name, also in a nil group.
func (o *Object) Child(name string) *Object {
	if at := slices.IndexFunc(o.All(), func(c *Object) bool { return c.Name == name }); at >= 0 {
		return o.Children[at]
	}
	return nil
}

// All is the children, also of a nil group.
func (o *Object) All() []*Object {
	if o == nil {
		return nil
	}
	return o.Children
}

// Group finds or makes a path of groups.
func (o *Object) Group(path ...string) *Object {
	for _, name := range path {
		if o.Child(name) == nil {
			o.Children = append(o.Children, &Object{Name: name})
		}
		o = o.Child(name)
	}
	return o
}

const (
	signature = "\x89HDF\r\n\x1a\n"
	undefined = ^uint64(0) // as an address
)

// The kinds of message in an object's header.
const (
	dataspaceMessage    = 0x01
	linkInfoMessage     = 0x02
	datatypeMessage     = 0x03
	linkMessage         = 0x06
	layoutMessage       = 0x08
	groupInfoMessage    = 0x0a
	filtersMessage      = 0x0b
	attributeMessage    = 0x0c
	continuationMessage = 0x10
	symbolTableMessage  = 0x11
)

// The classes of datatype.
const (
	integerClass  = 0
	floatClass    = 1
	stringClass   = 3
	compoundClass = 6
)

var order = binary.LittleEndian
