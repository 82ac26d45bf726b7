package upload

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/klauspost/compress/zstd"

	"github.com/candor-batch/candor/internal/model"
)

const (
	// windowBytes keeps the memory small, both here and for each task that unpacks the archive.
	windowBytes     = 1 << 20
	copyBufferBytes = 128 << 10
)

// ErrChanged says that a file was rewritten while it was read. A new Scan and Pack may succeed.
var ErrChanged = errors.New("changed while it was being packed")

type packer struct {
	*Folder
	archive  *tar.Writer
	progress io.Writer
	buffer   []byte

	bytes          int64
	files          int
	outward, grown []string
}

// Pack writes the folder as a tar archive in zstd, and the files' bytes to progress as well.
// Its notes are sentences about what will not be on the node as it is here.
func (f *Folder) Pack(ctx context.Context, out, progress io.Writer) (notes []string, err error) {
	compressor, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes))
	if err != nil {
		return nil, err
	}
	p := &packer{Folder: f, archive: tar.NewWriter(compressor), progress: progress, buffer: make([]byte, copyBufferBytes)}
	for _, e := range f.entries {
		if err := p.add(ctx, e); err != nil {
			return nil, err
		}
	}
	if err := p.archive.Close(); err != nil {
		return nil, err
	}
	return p.notes(), compressor.Close()
}

func (p *packer) add(ctx context.Context, e entry) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case e.mode.IsDir():
		return p.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: e.name + "/", Mode: int64(e.mode.Perm())})
	case e.mode.IsRegular():
		return p.addFile(ctx, e.name)
	}
	return p.addLink(e.name)
}

// addLink packs the link itself, and never what it leads to.
func (p *packer) addLink(name string) error {
	target, err := os.Readlink(p.pathOf(name))
	if err != nil {
		return unreadable(name, err)
	}
	if strings.HasPrefix(target+"/", p.dir+"/") { // The folder has another path on the node.
		target, err = filepath.Rel(filepath.Dir(p.pathOf(name)), target)
		if err != nil {
			return err
		}
	}
	if filepath.IsAbs(target) || !filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) {
		p.outward = append(p.outward, name)
	}
	p.files++
	return p.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: int64(fs.ModePerm)})
}

func (p *packer) addFile(ctx context.Context, name string) error {
	changed := fmt.Errorf("%s %w", quote(name), ErrChanged)
	// These flags are for a file that has become a link or a pipe since the scan.
	file, err := os.OpenFile(p.pathOf(name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return changed
	}
	if err != nil {
		return unreadable(name, err)
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	p.files++
	p.bytes += before.Size()
	if !before.Mode().IsRegular() || p.bytes > model.MaxWorkdirBytes {
		return changed
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(before.Mode().Perm()), Size: before.Size()}
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	content := io.LimitReader(interruptible{ctx, file}, header.Size)
	copied, err := io.CopyBuffer(io.MultiWriter(p.archive, p.progress), content, p.buffer)
	if err != nil {
		return err
	}
	after, err := file.Stat()
	switch {
	case err != nil:
		return err
	case copied < header.Size:
		return changed
	case after.Size() > header.Size: // A log may never stand still.
		p.grown = append(p.grown, name)
	case !after.ModTime().Equal(before.ModTime()):
		return changed
	}
	return nil
}

// interruptible stops the reading of a large file when its context ends.
type interruptible struct {
	ctx    context.Context
	reader io.Reader
}

func (r interruptible) Read(buffer []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.reader.Read(buffer)
}

func (p *packer) notes() (notes []string) {
	note := func(what string, names []string) {
		if len(names) > 0 {
			notes = append(notes, what+": "+listSome(names))
		}
	}
	note("sockets, pipes and devices are left out of the upload", p.special)
	note("links that lead out of the folder are uploaded without their targets", p.outward)
	note("files that are still being written are uploaded as far as they had come", p.grown)
	if p.files == 0 {
		notes = append(notes, "the upload has no files: the folder has none that "+gitIgnoreName+" and "+candorIgnoreName+" let through")
	}
	return notes
}

func listSome(names []string) string {
	const shown = 3
	var quoted []string
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, quote(name))
	}
	list := strings.Join(quoted, ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return list
}
