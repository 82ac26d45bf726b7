package view

import (
	"os"
	"testing"
)

// Users keep the output of `candor describe` and `candor cluster` in files and compare
// it, so a new version of the YAML library must not change its quoting or layout.
func TestYAMLKeepsItsLayout(t *testing.T) {
	document, err := os.ReadFile("testdata/document.json")
	if err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile("testdata/document.yaml")
	if err != nil {
		t.Fatal(err)
	}
	got, err := YAML(document)
	if err != nil {
		t.Fatal(err)
	}
	same(t, got, string(want))
}
