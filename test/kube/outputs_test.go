//go:build real

package kube

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestSidecarsShareTheWorkingFolderAndItsOutputsOutliveThePod(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	steps := runnables(
		rig.Script("umask 077; mkdir results; echo script > results/a"),
		container("umask 077; echo sidecar >> results/a; cp results/a results/b; exit 3", "--user 1234"),
	)
	p.Submit("image", rig.Job("", small, steps, "candor: {outputs: [results]}"))
	p.Submit("non-root", rig.Job("", small, steps, "candor: {outputs: [results]}", "runAsNonRoot: true"))
	for _, id := range []string{"image", "non-root"} {
		p.failure(id, model.CauseExitCode, 3)
	}
	p.awaitNoPods()
	for _, id := range []string{"image", "non-root"} {
		job := rig.Get[struct{ UID string }](p.Client, p.JobPath(id))
		name := model.AttemptOutputsFolder(job.UID, 0, 0) + "results/b"
		_, content := p.Call(http.MethodGet, "/storage/v1/b/"+model.ProjectBucket(p.Project)+"/o/"+url.PathEscape(name)+"?alt=media", "")
		equal(t, "the output of "+id, content, "script\nsidecar\n")
	}
}
