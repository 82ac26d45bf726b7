// Package textfile reads the small files that people write, however their editor has saved them. It is internal to Candor.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxBytes = 1 << 20

// Read returns the text of a file of up to 1 MiB, as Decode gives it.
func Read(path string) (string, error) {
	data, err := ReadExactly(path)
	return Decode(data), err
}

// ReadExactly returns the bytes of a file of up to 1 MiB. The file may be a pipe.
func ReadExactly(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	return data, err
}

// Decode converts from the encoding that a byte order mark names, and ends all lines with LF. Other bytes stay as they are.
func Decode(data []byte) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data)) // The decoders replace what is not valid.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}
