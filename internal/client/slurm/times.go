package slurm

import (
	"fmt"
	"os"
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

// fullSpan is a length of time as scontrol and sacct write it.
func fullSpan(d time.Duration) string {
	s := int64(d / time.Second)
	text := fmt.Sprintf("%02d:%02d:%02d", s/3600%24, s/60%60, s%60)
	if d >= day {
		return fmt.Sprint(s/86400, "-", text)
	}
	return text
}

// limit writes a time limit, or the text for none.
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

// or writes a moment, or the text for one that is unknown.
func (c clock) or(t time.Time, unknown string) string {
	if t.IsZero() {
		return unknown
	}
	return c(t.Local())
}
