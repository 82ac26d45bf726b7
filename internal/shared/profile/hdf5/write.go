package hdf5

import (
	"errors"
	"math"
)

// buffer appends the format's little-endian fields.
type buffer []byte

func (b buffer) bytes(values ...byte) buffer { return append(b, values...) }
func (b buffer) u16(n int) buffer            { return order.AppendUint16(b, uint16(n)) }
func (b buffer) u32(n int) buffer            { return order.AppendUint32(b, uint32(n)) }
func (b buffer) u64(n uint64) buffer         { return order.AppendUint64(b, n) }
func (b buffer) zeros(n int) buffer          { return append(b, make([]byte, n)...) }
func (b buffer) padded() buffer              { return b.zeros(-len(b) & 7) }

func name(text string) buffer { return buffer(text).bytes(0) }

const superblockSize = 96

// ErrTooLarge refuses what one object's header cannot hold.
var ErrTooLarge = errors.New("a group has more than 65,000 members, or a name is too long")

// Marshal makes a file. Links are kept in their group's header, and tables in one piece.
func Marshal(root *Object) ([]byte, error) {
	w := &writer{file: make(buffer, superblockSize)}
	address := w.object(root)
	const leafK, internalK = 4, 16
	copy(w.file, buffer(signature).zeros(5).bytes(8, 8, 0).u16(leafK).u16(internalK).u32(0).
		u64(0).u64(undefined).u64(uint64(len(w.file))).u64(undefined).u64(0).u64(address))
	return w.file, w.err
}

type writer struct {
	file buffer
	err  error
}

// header gathers an object's messages.
type header struct {
	count int
	body  buffer
}

func (w *writer) add(h *header, kind int, message buffer) {
	message = message.padded()
	if len(message) > math.MaxUint16 || h.count >= math.MaxUint16 {
		w.err = ErrTooLarge
	}
	h.count++
	h.body = h.body.u16(kind).u16(len(message)).zeros(4).bytes(message...)
}

func (w *writer) object(o *Object) (address uint64) {
	h := &header{}
	if o.Columns != nil {
		w.table(h, o)
	} else {
		w.add(h, linkInfoMessage, buffer{0, 0}.u64(undefined).u64(undefined))
		w.add(h, groupInfoMessage, buffer{0, 0})
	}
	for _, child := range o.Children {
		const twoByteLength = 1
		w.add(h, linkMessage, buffer{1, twoByteLength}.u16(len(child.Name)).bytes([]byte(child.Name)...).u64(w.object(child)))
	}
	for _, a := range o.Attributes {
		w.add(h, attributeMessage, attribute(a))
	}
	address = uint64(len(w.file))
	w.file = w.file.bytes(1, 0).u16(h.count).u32(1).u32(len(h.body)).zeros(4).bytes(h.body...)
	return address
}

func dataspace(length int) buffer { return buffer{1, 1, 0}.zeros(5).u64(uint64(length)) }

func integerType(size int, signed bool) buffer {
	var flags byte
	if signed {
		flags = 8
	}
	return buffer{0x10 | integerClass, flags, 0, 0}.u32(size).u16(0).u16(8 * size)
}

// floatType is IEEE 754's double: where its sign, exponent and mantissa lie, and its bias.
var floatType = buffer{0x10 | floatClass, 0x20, 63, 0}.u32(8).u16(0).u16(64).bytes(52, 11, 0, 52).u32(1023)

func attribute(a Attribute) buffer {
	var kind, data buffer
	switch value := a.Value.(type) {
	case int32:
		kind, data = integerType(4, true), data.u32(int(value))
	case string:
		kind, data = buffer{0x10 | stringClass, 0, 0, 0}.u32(max(1, len(value))), name(value)
	}
	space := dataspace(1)
	return buffer{1, 0}.u16(len(a.Name) + 1).u16(len(kind)).u16(len(space)).
		bytes(name(a.Name).padded()...).bytes(kind.padded()...).bytes(space...).bytes(data...)
}

func (w *writer) table(h *header, o *Object) {
	kind := buffer{0x10 | compoundClass}.u16(len(o.Columns)).bytes(0).u32(8 * len(o.Columns))
	for i, c := range o.Columns {
		kind = kind.bytes(name(c.Name).padded()...).u32(8 * i).zeros(28)
		if c.Real {
			kind = kind.bytes(floatType...)
		} else {
			kind = kind.bytes(integerType(8, false)...)
		}
	}
	start := uint64(len(w.file))
	for _, row := range o.Rows {
		for i, c := range o.Columns {
			if c.Real {
				w.file = w.file.u64(math.Float64bits(row[i]))
			} else {
				w.file = w.file.u64(uint64(math.Round(max(row[i], 0))))
			}
		}
	}
	size := uint64(len(w.file)) - start
	if size == 0 {
		start = undefined
	}
	const version, contiguous = 3, 1
	w.add(h, dataspaceMessage, dataspace(len(o.Rows)))
	w.add(h, datatypeMessage, kind)
	w.add(h, layoutMessage, buffer{version, contiguous}.u64(start).u64(size))
}
