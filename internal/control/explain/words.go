package explain

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/candor-batch/candor/internal/model"
)

// plural is "1 task" or "2 tasks".
func plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// verb agrees with a count.
func verb[N int | int64](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// number is an amount of a resource without the resource's name.
func number(resource string, n int64) string {
	switch resource {
	case model.ResourceCPU:
		return model.FormatAmount(float64(n) / 1000)
	case model.ResourceMemory:
		return fmt.Sprintf("%d MiB", n)
	}
	return strconv.FormatInt(n, 10)
}

// amount is "1.5 CPUs", "2000 MiB of memory" or "8 nvidia-l4".
func amount(resource string, n int64) string {
	switch resource {
	case model.ResourceCPU:
		if n == 1000 {
			return "1 CPU"
		}
		return number(resource, n) + " CPUs"
	case model.ResourceMemory:
		return number(resource, n) + " of memory"
	case "tasks":
		return plural(n, "task")
	case "nodes":
		return plural(n, "node")
	}
	return number(resource, n) + " " + resource
}

// isOrAre agrees with an amount of a resource.
func isOrAre(resource string, n int64) string {
	if resource == model.ResourceMemory || number(resource, n) == "1" {
		return "is"
	}
	return "are"
}

// list is "a, b and c", or "a, b and 7 more" if there are more than it names.
func list(items []string, total int) string {
	if total > len(items) {
		items = append(items[:len(items):len(items)], fmt.Sprintf("%d more", total-len(items)))
	}
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// formatTime leaves out the date of a time that is today.
func formatTime(t, now time.Time) string {
	t, now = t.UTC(), now.UTC()
	if t.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return t.Format("15:04:05 UTC")
	}
	return t.Format("2006-01-02 15:04:05 UTC")
}

// prefixed puts a separator before a text, unless that is empty.
func prefixed(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + text
}

// capitalize puts the first letter of a text into upper case.
func capitalize(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// sentence ends a text with a full stop, unless it has one.
func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }
