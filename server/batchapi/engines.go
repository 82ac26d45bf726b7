package batchapi

import (
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/server/rest"
)

// HideNotes leaves Candor's own events out of a job for one of Google's SDKs, since workflow engines are built on those.
func HideNotes(job *batchpb.Job) {
	status := job.GetStatus()
	isWaiting := status.GetState() == batchpb.JobStatus_QUEUED || status.GetState() == batchpb.JobStatus_SCHEDULED
	status.StatusEvents = slices.DeleteFunc(status.GetStatusEvents(), func(e *batchpb.StatusEvent) bool {
		return !explain.IsForEngines(e.GetType(), e.GetDescription(), isWaiting)
	})
}

// isFromSDK recognizes the header by which Google's generated clients name themselves, in every language.
func isFromSDK(r *rest.Request) bool {
	return strings.Contains(r.Header.Get("X-Goog-Api-Client"), "gapic/")
}
