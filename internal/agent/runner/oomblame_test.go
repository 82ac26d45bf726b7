package runner

import "testing"

func TestWhatAKillByTheKernelIsBlamedOn(t *testing.T) {
	const limit, others, unknown = "its limit", "something else", "its use, if anything"
	for name, c := range map[string]struct {
		kill oomKill
		want string
	}{
		"at its limit":                 {oomKill{request: 64, limit: 64, peak: 63}, limit},
		"far below its limit":          {oomKill{request: 64, limit: 64, peak: 30}, others},
		"a limit and no peak":          {oomKill{request: 64, limit: 64}, limit},
		"a limit and an early sample":  {oomKill{request: 64, limit: 64, peak: 30, peakIsSampled: true}, limit},
		"the same on a full node":      {oomKill{request: 64, limit: 64, peak: 30, peakIsSampled: true, allWereWithin: true}, others},
		"within its request":           {oomKill{request: 64, peak: 64}, others},
		"no limit and an early sample": {oomKill{request: 64, peak: 30, peakIsSampled: true}, unknown},
		"over its request":             {oomKill{request: 64, peak: 65}, unknown},
		"over it by file cache":        {oomKill{request: 64, peak: 500, allWereWithin: true}, others},
		"no request":                   {oomKill{peak: 1, allWereWithin: true}, unknown},
	} {
		got := unknown
		if c.kill.reachedLimit() {
			got = limit
		} else if c.kill.wasWithinRequest() {
			got = others
		}
		if got != c.want {
			t.Errorf("%s: the kill is blamed on %s, want %s", name, got, c.want)
		}
	}
}
