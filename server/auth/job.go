package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// The prefixes of an attempt's two tokens. Its job, task and number follow, and then the signature.
const (
	jobPrefix     = "cdrjob_"
	storagePrefix = "cdrtask_"
	attemptFormat = "%d_%d_%d_"
)

func isOfAttempt(token string) bool {
	return strings.HasPrefix(token, jobPrefix) || strings.HasPrefix(token, storagePrefix)
}

// JobToken lets one attempt act as its job's owner, as a submitter of the job's project.
func (g *Guard) JobToken(id model.AttemptID, uid string, assigned time.Time) string {
	return g.sign(jobPrefix, id, uid, assigned)
}

// StorageToken lets one attempt use its project's buckets, and nothing else.
func (g *Guard) StorageToken(id model.AttemptID, uid string, assigned time.Time) string {
	return g.sign(storagePrefix, id, uid, assigned)
}

// sign derives a token, so that starting a task stores nothing. The uid and the time tell
// the attempt from one that gets the same numbers after a restore.
func (g *Guard) sign(prefix string, id model.AttemptID, uid string, assigned time.Time) string {
	start := fmt.Sprintf(prefix+attemptFormat, id.Job, id.Task, id.Number)
	mac := hmac.New(sha256.New, g.options.Key)
	fmt.Fprint(mac, start, uid, "/", assigned.UnixMicro())
	return start + hex.EncodeToString(mac.Sum(nil)[:20])
}

func (g *Guard) identifyAttempt(ctx context.Context, token, prefix string, role trust.Role) (trust.Caller, error) {
	var job int64
	var task, number int32
	if _, err := fmt.Sscanf(token, prefix+attemptFormat, &job, &task, &number); err != nil {
		return trust.Caller{}, errUnknown
	}
	id := model.AttemptID{Job: job, Task: int(task), Number: int(number)}
	rights, found, err := g.options.Store.AttemptRights(ctx, id)
	if err != nil {
		return trust.Caller{}, err
	}
	if !found || !hmac.Equal([]byte(token), []byte(g.sign(prefix, id, rights.UID, rights.AssignTime))) {
		return trust.Caller{}, errUnknown
	}
	return trust.CallerOfAttempt(job, role, rights, g.options.Config().Issuers)
}
