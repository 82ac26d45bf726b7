package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsReadAlikeHoweverItWasSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for saved, want := range map[string]string{
		"é\nb":                              "é\nb",
		"\ufeffé\r\nb":                      "é\nb",
		"é\rb":                              "é\nb",
		"\xff\xfe\xe9\x00\r\x00\n\x00b\x00": "é\nb",
		"\xfe\xff\x00\xe9\x00\n\x00b":       "é\nb",
		"# \xe9\nb":                         "# \xe9\nb",
		strings.Repeat("a", maxBytes):       strings.Repeat("a", maxBytes),
	} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path); got != want || err != nil {
			t.Errorf("%.20q is read as %.20q, with the error %v", saved, got, err)
		}
	}
}

func TestAnEndlessFileIsRefused(t *testing.T) {
	if _, err := Read("/dev/zero"); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}
