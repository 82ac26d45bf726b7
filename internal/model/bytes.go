package model

import "math"

// FormatBytes writes a size in the largest unit that it fills, such as "12B" or "1.5GiB".
func FormatBytes(bytes int64) string {
	amount, unit := float64(bytes), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if amount >= 1<<10 {
			amount /= 1 << 10
			unit = larger
		}
	}
	return FormatAmount(math.Round(amount*10)/10) + unit
}
