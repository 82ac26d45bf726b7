package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// tableField is a column of sreport or sshare. A negative width aligns it to the left.
type tableField[Row any] struct {
	name, header string
	width        int
	text         func(Row) string
}

var accountingColumn = lazyregexp.New(`^(\w+)(?:%(-?\d{1,4}))?$`)

// findField reads a word of a format, such as NodeList%30. An abbreviation picks the first name that it fits.
func findField(names []string, text string) (at, width int, err error) {
	parts := accountingColumn.FindStringSubmatch(text)
	at = slices.IndexFunc(names, func(name string) bool { return parts != nil && abbreviates(parts[1], strings.ToLower(name), 1) })
	if at < 0 {
		return 0, 0, fmt.Errorf("Invalid field requested: %q", text)
	}
	width, _ = strconv.Atoi(parts[2]) // An absent width is 0.
	return at, width, nil
}

func chooseFields[Row any](all []tableField[Row], format list) (chosen []tableField[Row], err error) {
	names := mapped(all, func(f tableField[Row]) string { return f.name })
	for _, text := range format {
		at, width, err := findField(names, text)
		if err != nil {
			return nil, err
		}
		field := all[at]
		field.width = cmp.Or(width, field.width)
		chosen = append(chosen, field)
	}
	return chosen, nil
}

func writeTable[Row any](s *session, l *listing, fields []tableField[Row], rows []Row) {
	l.writeHeader(s, mapped(fields, func(f tableField[Row]) cell { return cell{f.header, f.width} }))
	for _, row := range rows {
		l.writeRow(s, mapped(fields, func(f tableField[Row]) cell { return cell{f.text(row), f.width} }))
	}
}
