package hdf5

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Limits that keep a small damaged file from taking much memory or time.
const (
	maxDepth     = 16
	maxExpansion = 64 // bytes of tables, for each byte of the file
)

// ErrDamaged is wrapped by every error of Unmarshal.
var ErrDamaged = errors.New("it is damaged, or is not a profile in HDF5")

// damage unwinds the reader, which would otherwise check an error after each field.
type damage string

func damaged(format string, args ...any) { panic(damage(fmt.Sprintf(format, args...))) }

// cursor reads fields, and never past its end.
type cursor []byte

func (c *cursor) take(n uint64) cursor {
	if n > uint64(len(*c)) {
		damaged("a part of it is cut short")
	}
	taken := (*c)[:n]
	*c = (*c)[n:]
	return taken
}

func (c *cursor) number(size uint64) (n uint64) {
	for i, b := range c.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// text reads up to a NUL, and on to a multiple of the alignment.
func (c *cursor) text(alignment uint64) string {
	end := bytes.IndexByte(*c, 0)
	if end < 0 {
		damaged("a name has no end")
	}
	return string(c.take((uint64(end) + alignment) / alignment * alignment)[:end])
}

type reader struct {
	file    []byte
	visited map[uint64]bool
	budget  uint64 // the bytes of tables and names that may still be made
}

// Unmarshal reads a file.
func Unmarshal(file []byte) (root *Object, err error) {
	defer func() {
		switch what := recover().(type) {
		case nil:
		case damage:
			root, err = nil, fmt.Errorf("%w: %s", ErrDamaged, what)
		default:
			panic(what)
		}
	}()
	r := &reader{file: file, visited: map[uint64]bool{}, budget: maxExpansion * uint64(len(file))}
	if !bytes.HasPrefix(file, []byte(signature)) {
		damaged("it does not begin as HDF5 does")
	}
	c := r.at(0)
	head := c.take(24)
	if head[8] != 0 || head[13] != 8 || head[14] != 8 {
		damaged("its superblock has version %d, and Slurm writes 0", head[8])
	}
	c.take(16)
	if c.number(8) > uint64(len(file)) {
		damaged("its end is missing")
	}
	c.take(16)
	return r.object("", c.number(8), 0), nil
}

func (r *reader) at(address uint64) cursor {
	c := cursor(r.file)
	c.take(address)
	return c
}

// enter is at for a structure, which nothing may point to twice.
func (r *reader) enter(address uint64, magic string) cursor {
	c := r.at(address)
	if r.visited[address] || string(c.take(uint64(len(magic)))) != magic {
		damaged("what lies at byte %d is not what points to it expects", address)
	}
	r.visited[address] = true
	return c
}

func (r *reader) spend(bytes uint64) {
	if bytes > r.budget {
		damaged("it claims to hold over %d times its size", maxExpansion)
	}
	r.budget -= bytes
}

func (r *reader) object(name string, address uint64, depth int) *Object {
	r.spend(uint64(len(name)))
	if depth > maxDepth {
		damaged("its groups are nested over %d deep", maxDepth)
	}
	o := &Object{Name: name}
	table := map[uint64]cursor{}
	child := func(name string, address uint64) { o.Children = append(o.Children, r.object(name, address, depth+1)) }
	head := r.enter(address, "\x01")
	head.take(7)
	size := head.number(8) & 0xffffffff
	for blocks := []cursor{head.take(size)}; len(blocks) > 0; blocks = blocks[1:] {
		r.spend(uint64(len(blocks[0])))
		for block := blocks[0]; len(block) >= 8; {
			kind := block.number(2)
			m := block.take(block.number(6) & 0xffff)
			switch kind {
			case continuationMessage:
				more := r.enter(m.number(8), "")
				blocks = append(blocks, more.take(m.number(8)))
			case symbolTableMessage:
				r.symbols(m.number(8), m.number(8), child)
			case linkInfoMessage:
				flags := m.take(2)[1]
				m.take(8 * uint64(flags&1))
				if heap := m.number(8); heap != undefined {
					damaged("a group keeps its links in a heap, which Slurm's do not")
				}
			case linkMessage:
				child(link(m))
			case attributeMessage:
				o.Attributes = append(o.Attributes, readAttribute(m)...)
			case dataspaceMessage, datatypeMessage, layoutMessage, filtersMessage:
				table[kind] = m
			}
		}
	}
	if table[layoutMessage] != nil {
		r.table(o, table)
	}
	slices.SortStableFunc(o.Children, func(a, b *Object) int { return strings.Compare(a.Name, b.Name) })
	return o
}

func link(m cursor) (name string, address uint64) {
	flags := uint64(m.take(2)[1])
	if flags&8 != 0 && m.number(1) != 0 {
		damaged("it has a link that leads out of the file, or by name")
	}
	m.take(8*(flags>>2&1) + flags>>4&1)
	return string(m.take(m.number(1 << (flags & 3)))), m.number(8)
}

// tree visits the leaves of a B-tree, each with the key before it.
func (r *reader) tree(address, keySize uint64, depth int, visit func(key cursor, address uint64)) {
	c := r.enter(address, "TREE")
	level := c.take(2)[1]
	entries := c.number(2)
	c.take(16)
	if depth > maxDepth {
		damaged("an index is nested over %d deep", maxDepth)
	}
	for range entries {
		r.spend(keySize)
		key := c.take(keySize)
		child := c.number(8)
		if level > 0 {
			r.tree(child, keySize, depth+1, visit)
		} else {
			visit(key, child)
		}
	}
}

func (r *reader) symbols(tree, heap uint64, visit func(name string, address uint64)) {
	h := r.enter(heap, "HEAP")
	h.take(20)
	names := h.number(8)
	r.tree(tree, 8, 0, func(_ cursor, address uint64) {
		c := r.enter(address, "SNOD")
		for range c.number(4) >> 16 {
			entry := c.take(40)
			name := r.at(names)
			name.take(entry.number(8))
			visit(name.text(1), entry.number(8))
		}
	})
}

// readAttribute returns none for a kind that no profile has.
func readAttribute(m cursor) []Attribute {
	version := m.take(2)[0]
	sizes := []uint64{m.number(2), m.number(2), m.number(2)}
	if version == 3 {
		m.take(1)
	}
	var parts []cursor
	for _, size := range sizes {
		if version == 1 {
			size = (size + 7) &^ 7
		}
		parts = append(parts, m.take(size))
	}
	name := parts[0].text(1)
	class := parts[1].number(4) & 0x0f
	size := parts[1].number(4)
	switch {
	case class == integerClass && size == 4:
		return []Attribute{{name, int32(m.number(4))}}
	case class == stringClass:
		text, _, _ := bytes.Cut(m.take(size), []byte{0})
		return []Attribute{{name, string(text)}}
	}
	return nil
}
