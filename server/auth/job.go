package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

const (
	jobPrefix = "cdrjob_"
	// jobTokenStart has an attempt's job, task and number. The signature follows.
	jobTokenStart = jobPrefix + "%d_%d_%d_"
)

// JobToken lets one attempt act as its job's owner, as a submitter of the job's project. It is
// derived, so that starting a task stores nothing. The uid and the time tell the attempt from
// one that gets the same numbers after a restore.
func (g *Guard) JobToken(id model.AttemptID, uid string, assigned time.Time) string {
	start := fmt.Sprintf(jobTokenStart, id.Job, id.Task, id.Number)
	mac := hmac.New(sha256.New, g.options.Key)
	fmt.Fprint(mac, start, uid, "/", assigned.UnixMicro())
	return start + hex.EncodeToString(mac.Sum(nil)[:20])
}

func (g *Guard) identifyJob(ctx context.Context, token string) (Caller, error) {
	var job int64
	var task, number int32
	if _, err := fmt.Sscanf(token, jobTokenStart, &job, &task, &number); err != nil {
		return Caller{}, errUnknown
	}
	id := model.AttemptID{Job: job, Task: int(task), Number: int(number)}
	rights, found, err := g.options.Store.AttemptRights(ctx, id)
	switch {
	case err != nil:
		return Caller{}, err
	case !found || !hmac.Equal([]byte(token), []byte(g.JobToken(id, rights.UID, rights.AssignTime))):
		return Caller{}, errUnknown
	case rights.Ended:
		return Caller{}, model.Unauthenticated.Errorf("the token is that of a run of job %d, which has ended", job)
	case !g.stillGranted(rights):
		return Caller{}, model.Unauthenticated.Errorf("the token is that of job %d, whose owner's own token has been revoked or has expired", job)
	}
	return Caller{User: rights.Owner, Role: Submitter, Project: rights.Project, Trusted: !rights.Confined, Grantor: rights.Grantor}, nil
}

// stillGranted reports whether a job's owner still has the rights that submitted it.
func (g *Guard) stillGranted(rights store.AttemptRights) bool {
	if rights.Grantor == model.FirstAdmin || rights.TokenHolds {
		return true
	}
	for _, issuer := range g.options.Config().Issuers {
		if slices.ContainsFunc(issuer.Rules, func(rule model.ClaimRule) bool { return issuer.Grantor(rule) == rights.Grantor }) {
			return true
		}
	}
	return false
}
