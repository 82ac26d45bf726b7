package server

import (
	"net/http"

	"github.com/candor-batch/candor/server/rest"
)

func (p *parts) makeBackup(r *rest.Request) (any, error) {
	r.Writer.Header().Set("Content-Type", "application/zip")
	if err := p.store.Backup(r.Context(), r.Writer); err != nil {
		p.config.Logger.Error("a backup failed", "error", err)
		panic(http.ErrAbortHandler) // The status may have been sent already.
	}
	return rest.Written{}, nil
}
