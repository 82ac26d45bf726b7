package buckets

import (
	"context"
	"io"
	"strings"
	"testing"
)

func TestTheRoomOfAReplacedFileIsNotGivenOutAgainAndAgain(t *testing.T) {
	t.Parallel()
	quota := func(c *Config) { c.Quota = func(context.Context, string) (int64, error) { return 100, nil } }
	f := newFixture(t, quota).viewOf("candor-p", "")
	content := strings.Repeat("x", 80)
	moveAway := func(name, to string) {
		_, err := f.Move(t.Context(), Source{Name: name}, to, Conditions{})
		f.must(err)
	}
	f.put("a", content)

	first := f.start("a", UnknownSize)
	second := f.start("a", UnknownSize)
	third := f.start("a", UnknownSize)
	f.send(first, chunkOf(0, content, UnknownSize))
	f.send(second, chunkOf(0, content, UnknownSize))
	f.refused("a third replacement at once", f.trySend(third, chunkOf(0, content, UnknownSize)), OverQuota)
	f.send(first, Chunk{Total: 80})
	moveAway("a", "b")
	f.refused("a session that replaces nothing any more", f.trySend(second, Chunk{Total: 80}), OverQuota)

	meanwhile := pause(func() { moveAway("b", "c") })
	_, err := f.Write(t.Context(), Target{Name: "b"}, 80, io.MultiReader(meanwhile, strings.NewReader(content)))
	f.refused("an upload that replaces nothing any more", err, OverQuota)
	f.hasTree("c")
}
