package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStreamThatTeeAlsoWritesIsInItsFileOnce(t *testing.T) {
	// In the writes, s: is the stream's, t: is tee's, and a: is appended by someone else.
	for writes, want := range map[string]string{
		"s:ab s:ab":                    "abab",
		"s:ab t:ab s:cd t:cd":          "abcd",
		"t:ab s:ab t:cd s:cd":          "abcd",
		"s:ab t:abcd t:ef s:cd s:ef":   "abcdef",
		"t:a s:abc t:bcd s:d":          "abcd",
		"t:ab s:ab a:xy s:cd s:cd":     "abxycdcd",
		"a:xy s:ab s:xy":               "xyabxy",
		"s:ab a:x s:cd a:y s:y a:z s:": "abxcdyyz",
	} {
		path := filepath.Join(t.TempDir(), "out")
		open := func(flags int) *os.File {
			file, err := os.OpenFile(path, flags|os.O_CREATE, 0o600)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = file.Close() })
			return file
		}
		stream := &outputFile{File: open(os.O_WRONLY | os.O_APPEND), reopen: func() (*os.File, error) { return open(os.O_RDWR), nil }}
		writers := map[string]func([]byte) (int, error){"s": stream.Write, "t": open(os.O_WRONLY).Write, "a": open(os.O_WRONLY | os.O_APPEND).Write}
		for write := range strings.FieldsSeq(writes) {
			who, text, _ := strings.Cut(write, ":")
			if n, err := writers[who]([]byte(text)); err != nil || n != len(text) {
				t.Fatalf("%s: wrote %d bytes of %s: %v", writes, n, write, err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s: the file holds %q, want %q", writes, got, want)
		}
	}
}
