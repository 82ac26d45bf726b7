package slurm

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

var limitForm = lazyregexp.New(`^(?:(\d{1,4})-)?(\d{1,7})(?::(\d{1,4}))?(?::(\d{1,4}))?$`)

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
		n, _ := strconv.Atoi(parts[i+1])           // An absent part is 0.
		most := int(50 * 365 * day / max(unit, 1)) // The sum must not overflow.
		total += time.Duration(min(n, most)) * unit
	}
	return (total + time.Minute - 1).Truncate(time.Minute), nil
}

var (
	offsetForm = lazyregexp.New(`^now(?:([+-]\d{1,9}) ?([a-z]*))?$`)
	namedHours = map[string]time.Duration{"midnight": 0, "elevenses": 11 * time.Hour, "noon": 12 * time.Hour, "fika": 15 * time.Hour, "teatime": 16 * time.Hour}
	timeUnits  = map[string]time.Duration{"": time.Second, "second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day}
)

var (
	timeOfDayLayouts = []string{"15:04", "15:04:05", "3PM", "3:04PM", "3:04:05PM", "3:04 PM", "3:04:05 PM"}
	dateLayouts      = []string{dateLayout, "2006-01-02T15:04", time.DateOnly, "01/02/06", "01.02.06", "010206", "01/02/06-15:04", "01/02/06-15:04:05"}
	yearlessLayouts  = []string{"01/02", "01.02", "0102", "01/02-15:04", "01/02-15:04:05"}
)

// parseMoment reads a moment in local time. A time of day is the next one if inFuture is set, and today's otherwise.
func parseMoment(text string, now time.Time, inFuture bool) (time.Time, error) {
	lower := strings.ToLower(text)
	today := midnight(now)
	tomorrow := today.AddDate(0, 0, 1)
	switch lower {
	case "today":
		return today, nil
	case "tomorrow":
		return tomorrow, nil
	}
	if offset, ok := parseOffset(lower); ok {
		return now.Add(offset), nil
	}
	if sinceMidnight, ok := parseTimeOfDay(lower); ok {
		if inFuture && !today.Add(sinceMidnight).After(now) {
			return tomorrow.Add(sinceMidnight), nil
		}
		return today.Add(sinceMidnight), nil
	}
	for _, layout := range dateLayouts {
		if t, err := time.ParseInLocation(layout, strings.ToUpper(text), time.Local); err == nil {
			return t, nil
		}
	}
	for _, layout := range yearlessLayouts {
		t, err := time.ParseInLocation("2006 "+layout, fmt.Sprint(now.Year(), " ", text), time.Local)
		if err != nil {
			continue
		}
		if inFuture && t.Before(now) {
			t = t.AddDate(1, 0, 0)
		}
		return t, nil
	}
	return time.Time{}, fmt.Errorf("Invalid time specification (pos=0): %s", text)
}

// parseOffset reads a text such as now+2hours.
func parseOffset(text string) (time.Duration, bool) {
	parts := offsetForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	count, _ := strconv.Atoi(parts[1]) // An absent count is 0.
	unit, known := timeUnits[strings.TrimSuffix(parts[2], "s")]
	if !known || max(count, -count) >= int(100*365*day/unit) {
		return 0, false
	}
	return time.Duration(count) * unit, true
}

func parseTimeOfDay(text string) (sinceMidnight time.Duration, ok bool) {
	if since, named := namedHours[text]; named {
		return since, true
	}
	for _, layout := range timeOfDayLayouts {
		if t, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			return t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)), true
		}
	}
	return 0, false
}
