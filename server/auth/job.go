package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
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

func (g *Guard) identifyJob(ctx context.Context, token string) (trust.Caller, error) {
	var job int64
	var task, number int32
	if _, err := fmt.Sscanf(token, jobTokenStart, &job, &task, &number); err != nil {
		return trust.Caller{}, errUnknown
	}
	id := model.AttemptID{Job: job, Task: int(task), Number: int(number)}
	rights, found, err := g.options.Store.AttemptRights(ctx, id)
	if err != nil {
		return trust.Caller{}, err
	}
	if !found || !hmac.Equal([]byte(token), []byte(g.JobToken(id, rights.UID, rights.AssignTime))) {
		return trust.Caller{}, errUnknown
	}
	return trust.CallerOfAttempt(job, rights, g.options.Config().Issuers)
}
