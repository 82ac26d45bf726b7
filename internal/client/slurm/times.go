package slurm

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lestrrat-go/strftime"
)

const (
	day        = 24 * time.Hour
	dateLayout = "2006-01-02T15:04:05"
)

// span is a length of time as squeue and sinfo write it.
func span(d time.Duration) string {
	s := int64(d / time.Second)
	switch {
	case d < 0 || d > 365*day:
		return "INVALID"
	case d == 0:
		return "0:00"
	case d >= day:
		return fullSpan(d)
	case d >= time.Hour:
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}

// fullSpan is one as scontrol and sacct write it.
func fullSpan(d time.Duration) string {
	s := int64(d / time.Second)
	text := fmt.Sprintf("%02d:%02d:%02d", s/3600%24, s/60%60, s%60)
	if d >= day {
		return fmt.Sprint(s/86400, "-", text)
	}
	return text
}

func limit(d time.Duration, write func(time.Duration) string, none string) string {
	if d == 0 {
		return none
	}
	return write(d)
}

// clock writes a moment as SLURM_TIME_FORMAT asks.
type clock func(time.Time) string

func (s *session) readClock() clock {
	switch format := os.Getenv("SLURM_TIME_FORMAT"); format {
	case "", "standard":
	case "relative":
		return func(t time.Time) string { return t.Format(relativeLayout(t, s.now)) }
	default:
		pattern, err := strftime.New(format, strftime.WithUnixSeconds('s'))
		if err == nil && strings.Contains(format, "%") {
			return pattern.FormatString
		}
		s.complain("invalid SLURM_TIME_FORMAT = '%s'", format)
	}
	return func(t time.Time) string { return t.Format(dateLayout) }
}

func midnight(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.Local)
}

func relativeLayout(t, now time.Time) string {
	switch days := midnight(t).Sub(midnight(now)).Round(day) / day; {
	case days == -1:
		return "Ystday 15:04"
	case days == 0:
		return "15:04:05"
	case days == 1:
		return "Tomorr 15:04"
	case days < -365 || days > 365:
		return "_2 Jan 2006"
	case days < -1 || days > 6:
		return "_2 Jan 15:04"
	}
	return "Mon 15:04"
}

func (c clock) or(t time.Time, unknown string) string {
	if t.IsZero() {
		return unknown
	}
	return c(t.Local())
}

var limitForm = regexp.MustCompile(`^(?:(\d{1,4})-)?(\d{1,7})(?::(\d{1,4}))?(?::(\d{1,4}))?$`)

// parseLimit reads M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, and rounds up to minutes. No limit is 0.
func parseLimit(text string) (time.Duration, error) {
	if strings.EqualFold(text, "infinite") || strings.EqualFold(text, "unlimited") || text == "-1" {
		return 0, nil
	}
	parts := limitForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, errors.New("Invalid --time specification")
	}
	units := []time.Duration{day, time.Hour, time.Minute, time.Second}
	if parts[1] == "" && parts[4] == "" {
		units = []time.Duration{0, time.Minute, time.Second, 0}
	}
	var total time.Duration
	for i, unit := range units {
		n, _ := strconv.Atoi(parts[i+1]) // an absent part is 0
		total += time.Duration(min(n, int(50*365*day/max(unit, 1)))) * unit
	}
	return (total + time.Minute - 1).Truncate(time.Minute), nil
}

var (
	offsetForm = regexp.MustCompile(`^now(?:([+-]\d{1,9}) ?([a-z]*))?$`)
	namedHours = map[string]time.Duration{"midnight": 0, "elevenses": 11 * time.Hour, "noon": 12 * time.Hour, "fika": 15 * time.Hour, "teatime": 16 * time.Hour}
	timeUnits  = map[string]time.Duration{"": time.Second, "second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day}
)

// parseMoment reads a moment in local time. A time of day is the next one if ahead is set, and today's otherwise.
func parseMoment(text string, now time.Time, ahead bool) (time.Time, error) {
	lower, today := strings.ToLower(text), midnight(now)
	ofDay := func(since time.Duration) (time.Time, error) {
		if at := today.Add(since); !ahead || at.After(now) {
			return at, nil
		}
		return today.AddDate(0, 0, 1).Add(since), nil
	}
	if parts := offsetForm.FindStringSubmatch(lower); parts != nil {
		count, _ := strconv.Atoi(parts[1]) // none is 0
		if unit := timeUnits[strings.TrimSuffix(parts[2], "s")]; unit > 0 && max(count, -count) < int(100*365*day/unit) {
			return now.Add(time.Duration(count) * unit), nil
		}
	} else if since, named := namedHours[lower]; named {
		return ofDay(since)
	} else if days, named := map[string]int{"today": 0, "tomorrow": 1}[lower]; named {
		return today.AddDate(0, 0, days), nil
	}
	upper := strings.ToUpper(text)
	for _, layout := range []string{"15:04", "15:04:05", "3:04PM", "3:04:05PM", "3:04 PM", "3:04:05 PM"} {
		if t, err := time.Parse(layout, upper); err == nil {
			return ofDay(t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)))
		}
	}
	for _, layout := range []string{dateLayout, "2006-01-02T15:04", time.DateOnly, "01/02/06", "01.02.06", "010206", "01/02/06-15:04", "01/02/06-15:04:05"} {
		if t, err := time.ParseInLocation(layout, upper, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("Invalid time specification (pos=0): %s", text)
}
