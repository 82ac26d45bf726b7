package view

import (
	"fmt"

	"github.com/candor-batch/candor/internal/spec/indexes"
)

// Indexes writes a set such as 1-9,20. If that would be long, it gives the first few and counts the rest.
func Indexes(set indexes.Set) string {
	const maxLength, shown = 80, 10
	text := set.String()
	if len(text) <= maxLength || set.Len() <= shown {
		return text
	}
	return fmt.Sprintf("%s and %d more", set.Select(indexes.Range(0, shown)), set.Len()-shown)
}
