package workdir

import (
	"archive/tar"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func FuzzArchive(f *testing.F) {
	plain := tarOf(file("a/b", "text"), link("c", "a"), file(strings.Repeat("long", 30), ""))
	f.Add(plain)
	f.Add(inGzip(plain))
	f.Add(inZstd(plain))
	f.Fuzz(checkUnpacking)
}

// Few changes to an archive's bytes keep its checksums, so this target makes sound archives.
// Each line is an entry, as its type, its name, and after a space its content or its target.
func FuzzEntries(f *testing.F) {
	f.Add("5a/\n0a/b text\n2up ..\n1c a/b\n0up/outside x", uint16(0o6755))
	f.Add("2a ../outside\n1b a\n0b x", uint16(0o777))
	f.Fuzz(func(t *testing.T, lines string, mode uint16) {
		var members []member
		for line := range strings.SplitSeq(lines, "\n") {
			if line == "" {
				continue
			}
			name, text, _ := strings.Cut(line[1:], " ")
			m := member{kind: line[0], name: name, text: text, mode: int64(mode)}
			if m.kind != tar.TypeRegA && canBeWritten(m) { //nolint:staticcheck // The writer would change this old type.
				members = append(members, m)
			}
		}
		checkUnpacking(t, tarOf(members...))
	})
}

func canBeWritten(m member) bool {
	header := &tar.Header{Typeflag: m.kind, Name: m.name, Mode: m.mode, Linkname: m.text}
	return tar.NewWriter(new(strings.Builder)).WriteHeader(header) == nil
}

// checkUnpacking holds that an archive, even one that is refused halfway, stays within its folder and its limits, and makes nothing special.
func checkUnpacking(t *testing.T, archive []byte) {
	dir, _ := unpackBeside(t.Context(), t, archive)
	outside := must(os.Stat(dir + "/outside"))
	isUntouched := string(must(os.ReadFile(dir+"/outside"))) == "untouched" && outside.Mode() == 0o600 && !outside.ModTime().Equal(someTime)
	if !isUntouched || len(must(os.ReadDir(dir))) != 2 {
		t.Fatal("something has changed outside the folder")
	}
	var entries int
	var bytes int64
	var files []fs.FileInfo
	must(0, filepath.Walk(dir+"/work", func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir+"/work" {
			return err
		}
		entries++
		if info.Mode()&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink) != 0 || os.SameFile(info, outside) {
			t.Errorf("%s is %v, or the file outside", path, info.Mode())
		}
		isCounted := slices.ContainsFunc(files, func(other fs.FileInfo) bool { return os.SameFile(info, other) })
		if info.Mode().IsRegular() && !isCounted {
			files = append(files, info)
			bytes += info.Size()
		}
		return nil
	}))
	if entries > smallLimits.entries || bytes > smallLimits.bytes {
		t.Errorf("the folder holds %d entries of %d bytes", entries, bytes)
	}
}
