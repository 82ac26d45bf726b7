package tasklog

import (
	"slices"
	"strings"
	"testing"
)

type collector struct{ strings.Builder }

func (*collector) Close() error { return nil }

func TestACredentialIsMaskedHoweverItIsSplit(t *testing.T) {
	const head, tail = "cdrjob_1_0_0_89abcdef", "0123456789abcdef0123456789abcdef"
	text := strings.Repeat("plain ", 30) + "A=" + head + tail + strings.Repeat("\n", 130) + head + " is no credential\n" + head + tail + head + tail
	want := strings.ReplaceAll(text, tail, strings.Repeat("*", len(tail)))
	for size := 1; size <= len(text); size++ {
		var got collector
		writer := Mask(&got, head+tail)
		for piece := range slices.Chunk([]byte(text), size) {
			_, _ = writer.Write(piece)
		}
		if got.String() != want {
			t.Fatalf("in pieces of %d bytes:\n%s\nwant\n%s", size, got.String(), want)
		}
	}
}
