package jobspec

import (
	"strings"
	"unicode"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// WorkdirPath is the field that names a job's archive.
const WorkdirPath = "candor.workdir"

// maxWorkdirBytes is the longest URL of an archive, which is as long as the longest name of an object.
const maxWorkdirBytes = 1024

func (c *checker) workdir(o *Options) {
	if o.Workdir == "" {
		return
	}
	_, isObject := model.ParseObject(o.Workdir)
	switch {
	case len(o.Workdir) > maxWorkdirBytes:
		c.Failf(WorkdirPath, "may have %d bytes, and has %d", maxWorkdirBytes, len(o.Workdir))
	case !isObject || strings.ContainsFunc(o.Workdir, unicode.IsControl):
		c.Failf(WorkdirPath, "must name an archive as gs://BUCKET/NAME, not %s; to send a folder, leave it out and give --upload DIR", syntax.Quote(o.Workdir))
	}
}
