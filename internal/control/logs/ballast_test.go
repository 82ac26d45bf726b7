package logs

import "testing"

func TestTheBallastIsNotGivenToWhatFillsTheDisk(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		before, free int64
		want         bool
	}{
		"there is room":            {100 * mib, 100 * mib, false},
		"a writer is near the end": {30 * mib, 10 * mib, false},
		"it has just reached it":   {10 * mib, 0, false},
		"it has failed":            {0, 0, true},
		"the database grows":       {16*mib + 8192, 16 * mib, true},
	} {
		if got := isBallastDue(c.before, c.free); got != c.want {
			t.Errorf("%s: the ballast is due: %v, want %v", name, got, c.want)
		}
	}
}
