package outputs

import (
	"context"
	"hash/maphash"
	"io"
	"time"

	"github.com/candor-batch/candor/internal/spec/outputglob"
)

// Upload knows the files that came with a task's working folder, which are no outputs until the task writes them.
// A file's time is not enough to tell, since `mv` and `cp -p` give the upload's time to files that the task has made.
type Upload struct {
	modified time.Time
	seed     maphash.Seed
	files    map[uint64]uploadedFile // by the hash of its name, which takes little memory
}

type uploadedFile struct {
	size int64
	hash uint64
}

// NoteUpload reads the files that match the patterns before the task begins. They all have the time given.
func (f Folder) NoteUpload(ctx context.Context, patterns []outputglob.Pattern, modified time.Time) *Upload {
	u := &Upload{modified: modified, seed: maphash.MakeSeed(), files: map[uint64]uploadedFile{}}
	found, _ := f.Find(ctx, patterns) // The search at the task's end meets the same limits, and reports them.
	for _, file := range found.Files {
		u.files[maphash.String(u.seed, file.Name)] = uploadedFile{size: file.Size, hash: u.hashContent(ctx, f, file)}
	}
	return u
}

// holds reports whether a file is as it came. A nil Upload holds none.
func (u *Upload) holds(ctx context.Context, folder Folder, file File, modified time.Time) bool {
	if u == nil || !modified.Equal(u.modified) {
		return false
	}
	uploaded, isKnown := u.files[maphash.String(u.seed, file.Name)]
	return isKnown && uploaded.size == file.Size && uploaded.hash == u.hashContent(ctx, folder, file)
}

// hashContent covers as much of a file as can be read.
func (u *Upload) hashContent(ctx context.Context, folder Folder, file File) uint64 {
	const bytesAtOnce = 16 << 20
	content, _, err := folder.open(file.source)
	if err != nil {
		return 0
	}
	defer content.Close()
	var hash maphash.Hash
	hash.SetSeed(u.seed)
	for left := file.Size; left > 0 && err == nil && ctx.Err() == nil; left -= bytesAtOnce {
		_, err = io.CopyN(&hash, content, min(left, bytesAtOnce))
	}
	return hash.Sum64()
}
