package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/diskspace"
	"github.com/candor-batch/candor/provisioner/kube"
	"github.com/candor-batch/candor/server/rest"
)

func (p *parts) examine(r *rest.Request) (any, error) {
	findings := p.examineDatabase(r.Context(), p.keyMark)
	if fault := diskspace.Fault(string(p.config.DataDir)); fault != "" {
		findings = append(findings, model.Finding{Subject: "disk", Level: model.Broken, Message: fault})
	} else {
		findings = append(findings, model.Finding{Subject: "disk", Level: model.Fine, Message: "the data folder has room"})
	}
	findings = append(findings, p.examineLeader())
	for _, pool := range p.engine.Config().Pools {
		if pool.Kubernetes != nil {
			findings = append(findings, kube.Examine(r.Context(), pool))
		}
	}
	return map[string]any{"findings": findings, "time": time.Now().UTC()}, nil
}

func (p *parts) makeBackup(r *rest.Request) (any, error) {
	r.Writer.Header().Set("Content-Type", "application/zip")
	if err := p.store.Backup(r.Context(), r.Writer); err != nil {
		p.config.Logger.Error("a backup failed", "error", err)
		panic(http.ErrAbortHandler) // the status may be sent already
	}
	return rest.Written{}, nil
}

// maxClockSkew is far more than NTP leaves, and less than a user would notice in times and timeouts.
const maxClockSkew = 2 * time.Second

const keyMismatch = "this server's key is not the one that the database was first used with, so secrets, and the tokens of jobs and VMs, " +
	"work on some servers only: give all the same CANDOR_SECRET_KEY"

func (p *parts) examineDatabase(ctx context.Context, keyMark string) (all []model.Finding) {
	add := func(subject string, fine bool, level, good, bad string) {
		if fine {
			level, bad = model.Fine, good
		}
		all = append(all, model.Finding{Subject: subject, Level: level, Message: bad})
	}
	began := time.Now()
	facts, err := p.store.Facts(ctx)
	if err != nil {
		return []model.Finding{{Subject: "database", Level: model.Broken, Message: err.Error()}}
	}
	took, skew := time.Since(began), time.Since(facts.Now)
	add("database", facts.Durable, model.Broken, fmt.Sprintf("Postgres %s holds %s, and answered in %v", facts.Version, facts.Size, took.Round(100*time.Microsecond)),
		"fsync or synchronous_commit is off, so a power failure can lose acknowledged jobs: turn both on")
	add("clocks", skew.Abs() < maxClockSkew+took, model.Warning, "the server and the database agree",
		fmt.Sprintf("the server and the database differ by %v: run NTP on both", skew.Abs().Round(time.Second)))
	mark, err := p.store.KeyMark(ctx, keyMark)
	add("secret key", err == nil && mark == keyMark, model.Broken, "it is the database's", keyMismatch)
	return all
}

func (p *parts) examineLeader() model.Finding {
	if lead := p.engine.Leader(); lead != nil {
		return model.Finding{Subject: "leader", Level: model.Fine, Message: "the server at " + lead.URL + " schedules"}
	} else if p.engine.Leading() {
		return model.Finding{Subject: "leader", Level: model.Fine, Message: "this server schedules"}
	}
	return model.Finding{Subject: "leader", Level: model.Broken, Message: "no server schedules; the log says why"}
}
