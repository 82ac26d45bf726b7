package cli

import (
	"fmt"
	"io"
	"os"
)

// fileContentType is sent with every file. The server itself works out whether it is JSON or YAML.
const fileContentType = "application/json"

// maxFileBytes is the server's limit on a request. The client checks it too, so
// that it does not read an endless input.
const maxFileBytes = 1 << 20

// readFile reads a file, or standard input for "-". Only the server parses files,
// so the API and the commands cannot disagree about what one means.
func (a *app) readFile(path string) ([]byte, error) {
	source := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, Usagef("%w", err)
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, Usagef("%w", err)
	case len(data) > maxFileBytes:
		return nil, Usagef("%s is larger than the limit of 1 MiB (%d bytes)", fileName(path), maxFileBytes)
	}
	return data, nil
}

func fileName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// inFile adds the file's name to an error in which the server refuses its contents.
func inFile(path string, err error) error {
	if refusedAs(err, "INVALID_ARGUMENT") {
		return fmt.Errorf("%s: %w", fileName(path), err)
	}
	return err
}
