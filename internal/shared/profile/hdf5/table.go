package hdf5

import (
	"bytes"
	"compress/zlib"
	"io"
	"math"
	"math/bits"
)

func (r *reader) table(o *Object, messages map[uint64]cursor) {
	offsets, rowSize := readColumns(o, messages[datatypeMessage])
	space := messages[dataspaceMessage]
	head := space.take(4)
	if head[0] == 1 {
		space.take(4)
	}
	length := space.number(8)
	overflow, size := bits.Mul64(length, max(rowSize, 8*uint64(len(offsets)))+24)
	r.spend(size)
	if head[1] != 1 || overflow != 0 {
		damaged("the table %s is not a list of rows", o.Name)
	}
	data := r.data(messages, length, rowSize)
	for range length {
		raw := data.take(rowSize)
		row := make([]float64, len(offsets))
		for i, offset := range offsets {
			if cell := order.Uint64(raw[offset:]); o.Columns[i].Real {
				row[i] = math.Float64frombits(cell)
			} else {
				row[i] = float64(cell)
			}
		}
		o.Rows = append(o.Rows, row)
	}
}

func readColumns(o *Object, m cursor) (offsets []uint64, rowSize uint64) {
	head := m.number(4)
	version, count := head>>4&0x0f, head>>8&0xffff
	rowSize = m.number(4)
	if head&0x0f != compoundClass || count == 0 || rowSize < 8 {
		damaged("%s is not a table with columns", o.Name)
	}
	for range count {
		var column Column
		var offset uint64
		if version < 3 {
			column.Name = m.text(8)
			offset = m.number(4)
		} else {
			column.Name = m.text(1)
			offset = m.number(uint64(bits.Len64(rowSize)+7) / 8)
		}
		if version == 1 {
			m.take(28)
		}
		kind, size := m.number(4), m.number(4)
		column.Real = kind&0x0f == floatClass
		isLittleEndianNumber := kind&0x0f <= floatClass && kind&0x100 == 0
		if !isLittleEndianNumber || size != 8 || offset > rowSize-8 {
			damaged("the column %s is not of little-endian numbers with 64 bits", column.Name)
		}
		m.take(4)
		if column.Real {
			m.take(8)
		}
		o.Columns = append(o.Columns, column)
		offsets = append(offsets, offset)
	}
	return offsets, rowSize
}

func (r *reader) data(messages map[uint64]cursor, length, rowSize uint64) cursor {
	const compact, contiguous, chunked = 0, 1, 2
	layout := messages[layoutMessage]
	switch head := layout.take(2); {
	case length == 0:
		return nil
	case head[0] == 3 && head[1] == compact:
		return layout.take(layout.number(2))
	case head[0] == 3 && head[1] == contiguous:
		return r.at(layout.number(8))
	case head[0] != 3 || head[1] != chunked || layout.number(1) != 2:
		damaged("a table has a layout that Slurm does not write")
	}
	index := layout.number(8)
	chunkSize := layout.number(4) * rowSize
	data := make([]byte, length*rowSize)
	var filled uint64
	const keySize = 24
	r.tree(index, keySize, 0, func(key cursor, address uint64) {
		size := key.number(4)
		skipped := key.number(4)
		first := key.number(8)
		stored := r.at(address)
		chunk := stored.take(size)
		r.spend(max(chunkSize, size))
		if messages[filtersMessage] != nil && skipped&1 == 0 {
			chunk = inflate(chunk, chunkSize)
		}
		if first < length {
			filled += uint64(copy(data[first*rowSize:], chunk))
		}
	})
	if filled != uint64(len(data)) {
		damaged("a table lacks some of its rows")
	}
	return data
}

// inflate undoes the one filter that Slurm uses.
func inflate(chunk []byte, size uint64) []byte {
	stream, err := zlib.NewReader(bytes.NewReader(chunk))
	if err == nil {
		chunk, err = io.ReadAll(io.LimitReader(stream, int64(size)+1))
	}
	if err != nil || uint64(len(chunk)) != size {
		damaged("a table's rows cannot be unpacked")
	}
	return chunk
}
