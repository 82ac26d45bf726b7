package syntax

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

const day = 24 * time.Hour

// MaxDuration is the longest duration that a file may give.
const MaxDuration = 3650 * day

// ErrDurationRange is the error for a duration that is negative or above MaxDuration.
var ErrDurationRange = fmt.Errorf("must be from 0s to %dd", MaxDuration/day)

var (
	durationTerm  = lazyregexp.New(`^(\d+(?:\.\d+)?) *([A-Za-z]+) *`)
	durationUnits = map[string]string{
		"d": "d", "day": "d", "days": "d",
		"h": "h", "hr": "h", "hrs": "h", "hour": "h", "hours": "h",
		"m": "m", "min": "m", "mins": "m", "minute": "m", "minutes": "m",
		"s": "s", "sec": "s", "secs": "s", "second": "s", "seconds": "s",
		"ms": "ms", "us": "us", "ns": "ns",
	}
)

// AsDuration reads "3600s", "1h30m", "2d", "90 min" or {seconds: 3600}.
func (n *Node) AsDuration() (time.Duration, error) {
	text := n.Word()
	switch {
	case n.Kind == Object:
		return n.secondsAndNanos()
	case text == "0":
		return 0, nil
	case decimal.MatchString(text):
		return 0, fmt.Errorf(`%.20s has no unit; write "%.20[1]ss" for seconds, "%.20[1]sm" for minutes or "%.20[1]sh" for hours`, text)
	}
	var total time.Duration
	for {
		term := durationTerm.FindStringSubmatch(text)
		// A capital M may as well be months.
		if term == nil || term[2] == "M" || durationUnits[strings.ToLower(term[2])] == "" {
			return 0, errors.New(n.Mismatch(`a duration such as "3600s", "90m", "1h30m" or "2d"`))
		}
		unit := durationUnits[strings.ToLower(term[2])]
		factor := time.Duration(1)
		if unit == "d" { // ParseDuration knows no days.
			unit, factor = "h", 24
		}
		d, err := time.ParseDuration(term[1] + unit)
		if err != nil || d > (MaxDuration-total)/factor {
			return 0, ErrDurationRange
		}
		total += d * factor //nolint:durationcheck // factor is a count
		text = text[len(term[0]):]
		if text == "" {
			return total, nil
		}
	}
}

// secondsAndNanos reads a duration in the form {seconds: 1, nanos: 0}, which Google's SDKs use.
func (n *Node) secondsAndNanos() (time.Duration, error) {
	units := map[string]time.Duration{"seconds": time.Second, "nanos": time.Nanosecond}
	var total time.Duration
	for i := range n.Children {
		member := &n.Children[i]
		name := Fold(member.Key)
		unit, ok := units[name]
		if !ok {
			return 0, fmt.Errorf(`takes seconds and nanos, once each, and cannot take %s; or write a duration such as "90m"`, Quote(member.Key))
		}
		delete(units, name)
		count, err := member.AsInt(int64((MaxDuration - total) / unit))
		if err != nil {
			return 0, fmt.Errorf("%s: %w", name, err)
		}
		if count < 0 {
			return 0, ErrDurationRange
		}
		total += time.Duration(count) * unit
	}
	return total, nil
}

// AsTime reads an RFC 3339 time.
func (n *Node) AsTime() (time.Time, error) {
	t, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(n.Word()), " ", "T", 1))
	if year := t.UTC().Year(); err != nil || year < 1 || year > 9999 {
		return time.Time{}, errors.New(n.Mismatch(`a date and time with its zone, such as "2027-01-01T09:00:00Z" or "2027-01-01T09:00:00+01:00"`))
	}
	return t, nil
}
