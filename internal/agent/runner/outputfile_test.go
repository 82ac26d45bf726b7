package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStreamThatTeeAlsoWritesIsInItsFileOnce(t *testing.T) {
	// In the writes, s: is the stream's, t: is tee's, and a: is appended by someone else.
	// l: is tee's too, but comes only once the stream waits for it.
	for writes, want := range map[string]string{
		"s:ab s:ab":                    "abab",
		"l:ab s:ab l:cd s:cd":          "abcd",
		"t:ab s:ab t:cd s:cd":          "abcd",
		"t:abcd s:ab t:ef s:cd s:ef":   "abcdef",
		"t:a l:bcd s:abc s:d":          "abcd",
		"t:ab s:abcd s:cd":             "abcdcd",
		"t:ab s:ab a:xy s:cd s:cd":     "abxycdcd",
		"a:xy s:ab s:xy":               "xyabxy",
		"a:\x00\x00 s:ab":              "\x00\x00ab",
		"s:ab a:cd s:cd":               "abcdcd",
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
		tee := open(os.O_WRONLY)
		var late []byte
		stream := &outputFile{File: open(os.O_WRONLY | os.O_APPEND), reader: open(os.O_RDONLY)}
		stream.hasTee = func() bool {
			_, _ = tee.Write(late)
			late = nil
			return false
		}
		writeLate := func(data []byte) (int, error) {
			late = data
			return len(data), nil
		}
		writers := map[string]func([]byte) (int, error){"s": stream.Write, "t": tee.Write, "l": writeLate, "a": open(os.O_WRONLY | os.O_APPEND).Write}
		for write := range strings.FieldsSeq(writes) {
			who, text, _ := strings.Cut(write, ":")
			if n, err := writers[who]([]byte(text)); err != nil || n != len(text) {
				t.Fatalf("%q: wrote %d bytes of %q: %v", writes, n, write, err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%q: the file holds %q, want %q", writes, got, want)
		}
	}
}
