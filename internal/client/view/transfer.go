package view

import (
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// TransferLine says how far an upload or a download has come.
func TransferLine(what string, done, total int64, took time.Duration) string {
	done = min(done, total)
	percent := 100 * done / max(total, 1)
	perSecond := int64(float64(done) / max(took.Seconds(), 0.001))
	return fmt.Sprintf("%s: %d%%, %s of %s, %s/s", Escape(what), percent, model.FormatBytes(done), model.FormatBytes(total), model.FormatBytes(perSecond))
}
