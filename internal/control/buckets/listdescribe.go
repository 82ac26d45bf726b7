package buckets

import (
	"crypto/md5"
	"hash/crc32"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Describing and hashing an object each walk to it from the bucket's root, which is too slow
// for a thousand. The functions here take the usual case from an open folder, and leave the rest to those.

// sightIn looks at a name in the folder that the walk is in. It returns nil unless that is a regular file.
func (b *Bucket) sightIn(v *visit, name string) *sighting {
	if !b.isPlain(v) {
		return nil
	}
	seenAt := fileClock()
	base := name[len(v.name):]
	stat, err := v.folder.lstat(base)
	seen := sighting{name: name, path: path.Join(v.folder.path, base), stamp: stampOf(&stat), seenAt: seenAt}
	if err != nil || typeOf(&stat) != unix.S_IFREG || b.isPrivate(&stat) || len(seen.path) > maxPathBytes {
		return nil
	}
	return &seen
}

// hashTinyFiles adds the hashes of the files that are too small to have them stored.
func (b *Bucket) hashTinyFiles(objects []Object) {
	var f *folder
	buffer := make([]byte, cheapToHash)
	for i, o := range objects {
		if o.CRC32C != nil || o.earlierCRC32C != nil || o.Size > cheapToHash {
			continue
		}
		content := buffer[:o.Size]
		dir, base := path.Split(o.path)
		dir = strings.TrimSuffix(dir, "/")
		if f != nil && f.path != dir {
			f.close()
			f = nil
		}
		if f == nil && o.Size > 0 {
			f, _ = b.openFolder(dir) // addHashes reports what has gone wrong.
		}
		if o.Size == 0 || f != nil && f.readVersion(base, o.stamp, content) {
			crc, sum := crc32.Checksum(content, castagnoli), md5.Sum(content)
			objects[i] = b.withHashes(o, Hashes{CRC32C: &crc, MD5: sum[:]})
		}
	}
	if f != nil {
		f.close()
	}
}

// readVersion reads a whole file, and reports whether that was still the given version.
// A FIFO that has just taken the file's place can neither block it nor lose data to it.
func (f *folder) readVersion(name string, version stamp, content []byte) bool {
	fd, err := unix.Openat(f.fd(), name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	size, err := unix.Pread(fd, content, 0)
	var stat unix.Stat_t
	return err == nil && size == len(content) && unix.Fstat(fd, &stat) == nil && stampOf(&stat) == version
}
