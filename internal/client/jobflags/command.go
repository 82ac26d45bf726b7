package jobflags

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"
)

// runnable returns the step that runs a command, in an image if one is named. An image without a command runs its own.
func runnable(command []string, image string) (map[string]any, error) {
	if len(command) > 0 && command[0] == "" {
		return nil, errors.New("COMMAND is empty")
	}
	if len(command) > 0 && strings.HasPrefix(command[0], "-") {
		return nil, fmt.Errorf("%q stands where COMMAND should; Candor's own flags go before --", command[0])
	}
	if image == "" {
		return map[string]any{"script": map[string]any{"text": script(command)}}, nil
	}
	// A job file holds only UTF-8, so other bytes need a shell to spell them out.
	if !utf8.ValidString(strings.Join(command, " ")) {
		command = []string{"/bin/sh", "-c", script(command)}
	}
	container := map[string]any{"imageUri": image}
	if len(command) > 0 {
		container["entrypoint"] = command[0]
	}
	if len(command) > 1 {
		container["commands"] = command[1:]
	}
	return map[string]any{"container": container}, nil
}

// script returns the line with which a shell becomes the command, and gives it its arguments byte for byte.
func script(command []string) string {
	words := []string{"exec"}
	for _, argument := range command {
		words = append(words, quote(argument))
	}
	return strings.Join(words, " ")
}

// quote makes one word of any bytes. Those that are not UTF-8 are left to printf.
func quote(argument string) string {
	if utf8.ValidString(argument) {
		return shellescape.Quote(argument)
	}
	// A shell drops the line breaks at the end of a command's output, so those stand outside.
	body := strings.TrimRight(argument, "\n")
	var format strings.Builder
	for _, b := range []byte(body) {
		if b >= utf8.RuneSelf || strings.IndexByte(`\%'-`, b) >= 0 {
			fmt.Fprintf(&format, `\%03o`, b)
		} else {
			format.WriteByte(b)
		}
	}
	return `"$(printf '` + format.String() + `')` + argument[len(body):] + `"`
}
