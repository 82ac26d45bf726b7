package cli

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/candor-batch/candor/internal/client/upload"
	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
)

// packTries is how often a folder is packed before a file that keeps changing is an error.
const packTries = 3

// archive is a packed folder.
type archive struct {
	file   *os.File // has no name, so that nothing is left even if the command is killed
	size   int64
	sha256 []byte
	crc32c string // as the storage API writes it
}

// checkUploadFolder finds the usual mistakes in the value of --upload without reading the folder.
func checkUploadFolder(dir string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Usagef("--upload: there is no folder %q", dir)
	case err != nil:
		return Usagef("--upload: %w", err)
	case !info.IsDir():
		return Usagef("--upload takes a folder, and %q is a file; `--upload .` sends the current folder", dir)
	}
	return nil
}

// uploadFolder sends a folder to the project's own bucket, unless that has it already, and returns the value for candor.workdir.
func (a *app) uploadFolder(ctx context.Context, dir string) (workdir string, err error) {
	if err := a.findProject(ctx); err != nil {
		return "", err
	}
	packed, err := a.packFolder(ctx, dir)
	if err != nil {
		return "", err
	}
	defer packed.file.Close()
	object := model.UploadObject(a.project, packed.sha256)
	err = a.storeArchive(ctx, packed, object)
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return object.String(), err
}

// nameUpload returns what uploadFolder would, and calls no server.
func (a *app) nameUpload(ctx context.Context, dir string) (workdir string, err error) {
	packed, err := a.packFolder(ctx, dir)
	if err != nil {
		return "", err
	}
	defer packed.file.Close()
	return model.UploadObject(a.project, packed.sha256).String(), nil
}

func (a *app) packFolder(ctx context.Context, dir string) (packed *archive, err error) {
	for range packTries {
		packed, err = a.packOnce(ctx, dir)
		if !errors.Is(err, upload.ErrChanged) {
			break
		}
	}
	switch {
	case err == nil:
		return packed, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, upload.ErrChanged):
		return nil, fmt.Errorf("--upload %s: %w; stop what writes to it, or name it in .candorignore", dir, err)
	}
	return nil, Usagef("--upload %s: %w", dir, err)
}

func (a *app) packOnce(ctx context.Context, dir string) (*archive, error) {
	folder, err := upload.Scan(ctx, dir)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "candor-upload-")
	if err != nil {
		return nil, scratchError(err)
	}
	_ = os.Remove(file.Name()) // A file that stays does the upload no harm.

	scratch := &scratchWriter{file: file}
	digest := sha256.New()
	checksum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	progress := a.startTransfer("Packing", folder.Bytes)
	notes, err := folder.Pack(ctx, io.MultiWriter(scratch, digest, checksum), progress)
	progress.end()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	for _, note := range notes {
		a.screen.say("candor: " + view.Escape(note))
	}
	return &archive{file: file, size: scratch.written, sha256: digest.Sum(nil), crc32c: base64.StdEncoding.EncodeToString(checksum.Sum(nil))}, nil
}

// scratchWriter writes to the archive's temporary file.
type scratchWriter struct {
	file    *os.File
	written int64
}

func (w *scratchWriter) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	w.written += int64(n)
	if err != nil {
		return n, scratchError(err)
	}
	return n, nil
}

func scratchError(err error) error {
	return fmt.Errorf("the temporary folder cannot hold the archive (%w); set TMPDIR to another", err)
}
