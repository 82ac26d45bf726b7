package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/logtext"
)

// logPrinter prints the pages of a job's log.
type logPrinter struct {
	app    *app
	output *logSink
	// notices takes Candor's own lines if the output goes to a pipe or a file, which must get only what the tasks wrote.
	notices *logSink
}

// logSink is where some of a log's entries go.
type logSink struct {
	to      io.Writer
	merger  logtext.Merger
	escaper *view.StreamEscaper // It is nil for a pipe or a file, which gets the exact bytes.
}

func (a *app) newLogPrinter(options logOptions, interleaved bool) *logPrinter {
	sink := func(to io.Writer) *logSink {
		s := &logSink{to: to, merger: logtext.Merger{Interleaved: interleaved, Prefix: options.prefix}}
		if !options.raw && isTerminal(to) {
			s.escaper = &view.StreamEscaper{}
		}
		return s
	}
	switch {
	case options.toStderr:
		return &logPrinter{app: a, output: sink(a.screen.stderr)}
	case options.agent || isTerminal(a.screen.stdout):
		return &logPrinter{app: a, output: sink(a.screen.stdout)}
	}
	return &logPrinter{app: a, output: sink(a.screen.stdout), notices: sink(a.screen.stderr)}
}

func (p *logPrinter) print(entries []model.LogEntry, last bool) error {
	if p.app.json {
		return p.printJSON(entries)
	}
	isIdle := len(entries) == 0
	for p.notices != nil {
		at := slices.IndexFunc(entries, func(e model.LogEntry) bool { return e.Stream == model.Notice })
		if at < 0 {
			break
		}
		// Both may lead to one file, so their order is kept.
		if err := p.write(p.output, p.output.merger.Add(entries[:at]), false); err != nil {
			return err
		}
		if err := p.write(p.notices, p.notices.merger.Add(entries[at:at+1]), false); err != nil {
			return err
		}
		entries = entries[at+1:]
	}
	text := p.output.merger.Add(entries)
	if last || isIdle {
		text = append(text, p.output.merger.Flush()...)
	}
	return p.write(p.output, text, last)
}

func (p *logPrinter) write(sink *logSink, text []byte, last bool) error {
	if sink.escaper != nil {
		text = sink.escaper.Add(text, last)
	}
	return p.app.screen.writeTo(sink.to, text)
}

func (p *logPrinter) printJSON(entries []model.LogEntry) error {
	var lines bytes.Buffer
	for _, entry := range entries {
		if err := json.NewEncoder(&lines).Encode(entry); err != nil {
			return err
		}
	}
	return p.app.screen.write(lines.Bytes())
}
