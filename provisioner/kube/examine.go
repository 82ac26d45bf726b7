package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

const examineTimeout = 10 * time.Second

// Examine asks a pool's cluster whether this server may do there what it needs to.
func Examine(ctx context.Context, pool model.Pool) model.Finding {
	level, message := model.LevelOK, "may run pods in namespace "+pool.Kubernetes.Namespace
	if denied, err := deniedVerbs(ctx, addressOf(pool)); err != nil {
		level, message = model.LevelError, "cannot use its Kubernetes cluster: "+clause(err.Error())
	} else if len(denied) > 0 {
		level, message = model.LevelError, fmt.Sprintf("may not %s pods in namespace %s: give its account the role in deploy/kubernetes",
			strings.Join(denied, ", "), pool.Kubernetes.Namespace)
	}
	return model.Finding{Subject: "pools", Level: level, Message: "pool " + pool.Name + " " + message}
}

func deniedVerbs(ctx context.Context, at address) (denied []string, err error) {
	c, err := connect(at)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	for _, verb := range []string{"create", "delete", "list", "watch"} {
		question := fmt.Appendf(nil, `{"spec":{"resourceAttributes":{"resource":"pods","verb":%q,"namespace":%q}}}`, verb, at.namespace)
		body, err := c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
			SetHeader("Content-Type", "application/json").Body(question).DoRaw(ctx)
		var review struct{ Status struct{ Allowed bool } }
		if err == nil {
			err = json.Unmarshal(body, &review)
		}
		if err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	return denied, nil
}
