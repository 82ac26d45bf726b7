package outputs

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// mostNamed is how many files a List names.
const mostNamed = 3

// List counts files, and names the first few of them for one line of a log.
type List struct {
	Count int
	named []string
}

// add counts a file. The reason may be nil.
func (l *List) add(name string, reason error) {
	l.Count++
	if len(l.named) == mostNamed {
		return
	}
	text := quote(name)
	if reason != nil {
		text += " (" + reason.Error() + ")"
	}
	l.named = append(l.named, text)
}

func (l List) String() string {
	text := strings.Join(l.named, ", ")
	if more := l.Count - len(l.named); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// quote keeps a name short, and keeps its control characters from a terminal.
func quote(name string) string {
	const maxBytes = 120
	if len(name) > maxBytes {
		name = model.Truncate(name, maxBytes) + "..."
	}
	return strconv.Quote(name)
}
