package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/diskspace"
	"github.com/candor-batch/candor/provisioner/kube"
	"github.com/candor-batch/candor/server/rest"
)

func (p *parts) examine(r *rest.Request) (any, error) {
	findings := p.examineDatabase(r.Context(), p.keyMark)
	findings = append(findings, p.examineDisk())
	findings = append(findings, p.examineBudgets(r.Context())...)
	findings = append(findings, p.examineBuckets(r.Context())...)
	findings = append(findings, p.examineLeader())
	for _, pool := range p.engine.Config().Pools {
		if pool.Kubernetes != nil {
			findings = append(findings, kube.Examine(r.Context(), pool))
		}
	}
	return map[string]any{"findings": findings, "time": time.Now().UTC()}, nil
}

// maxClockSkew is far more than NTP leaves, and less than a user would notice in times and timeouts.
const maxClockSkew = 2 * time.Second

const keyMismatch = "this server's key is not the one that the database was first used with, so secrets, and the tokens of jobs and VMs, " +
	"work on some servers only: give all the same CANDOR_SECRET_KEY"

func fine(subject, message string) model.Finding {
	return model.Finding{Subject: subject, Level: model.LevelOK, Message: message}
}

func warning(subject, message string) model.Finding {
	return model.Finding{Subject: subject, Level: model.LevelWarning, Message: message}
}

func broken(subject, message string) model.Finding {
	return model.Finding{Subject: subject, Level: model.LevelError, Message: message}
}

func (p *parts) examineDatabase(ctx context.Context, keyMark string) []model.Finding {
	began := time.Now()
	facts, err := p.store.Facts(ctx)
	if err != nil {
		return []model.Finding{broken("database", err.Error())}
	}
	took := time.Since(began)
	skew := time.Since(facts.Now).Abs()

	database := fine("database", fmt.Sprintf("Postgres %s holds %s, and answered in %v", facts.Version, facts.Size, took.Round(100*time.Microsecond)))
	if !facts.Durable {
		database = broken("database", "fsync or synchronous_commit is off, so a power failure can lose acknowledged jobs: turn both on")
	}
	clocks := fine("clocks", "the server and the database agree")
	if skew >= maxClockSkew+took {
		clocks = warning("clocks", fmt.Sprintf("the server and the database differ by %v: run NTP on both", skew.Round(time.Second)))
	}
	key := fine("secret key", "it is the database's")
	if mark, err := p.store.KeyMark(ctx, keyMark); err != nil || mark != keyMark {
		key = broken("secret key", keyMismatch)
	}
	return []model.Finding{database, clocks, key}
}

func (p *parts) examineDisk() model.Finding {
	if p.isDiskFull() {
		return broken("disk", rest.ErrDiskFull.Message)
	}
	if fault := diskspace.Fault(string(p.config.DataDir)); fault != "" {
		return broken("disk", fault)
	}
	if disk := p.logs.Disk; disk != nil {
		if free, reserve := disk.Room(); free < reserve {
			return warning("disk", fmt.Sprintf("%d MiB are free, which is less than the reserve of %d MiB, so new logs get only the room of deleted ones: "+
				"delete jobs that are no longer needed, or make room on the disk", free>>20, reserve>>20))
		}
	}
	return fine("disk", "the data folder has room")
}

// examineBudgets names the projects whose output is being cut, or soon will be.
func (p *parts) examineBudgets(ctx context.Context) []model.Finding {
	stored, err := p.store.OutputBytes(ctx)
	if err != nil {
		return []model.Finding{broken("logs", err.Error())}
	}
	var findings []model.Finding
	for _, project := range slices.Sorted(maps.Keys(stored)) {
		budget := p.logs.Budget(project)
		if percent := 100 * stored[project] / max(budget, 1); percent >= 90 {
			findings = append(findings, warning("logs", fmt.Sprintf("project %s has used %d%% of its budget of %.3g GiB, past which output is cut: "+
				"delete jobs that are no longer needed, or raise its maxLogGib", project, percent, float64(budget)/(1<<30))))
		}
	}
	return findings
}

func (p *parts) examineLeader() model.Finding {
	if lead := p.engine.Leader(); lead != nil {
		return fine("leader", "the server at "+lead.URL+" schedules")
	}
	if p.engine.Leading() {
		return fine("leader", "this server schedules")
	}
	return broken("leader", "no server schedules; the log says why")
}
