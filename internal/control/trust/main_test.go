package trust

import (
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"
)

// TestMain makes the properties repeatable. The flag -rapid.seed chooses other cases.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	os.Exit(m.Run())
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func someOf(t *rapid.T, label string, values ...string) []string {
	return rapid.SliceOfN(rapid.SampledFrom(values), 0, 3).Draw(t, label)
}
