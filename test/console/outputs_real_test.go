//go:build real

package console

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestATasksPageListsItsOutputsForDownload(t *testing.T) {
	s := rig.Start(t)
	folder := rig.NewFolder(t)
	page := "results/<b>a & b#" + strings.Repeat("x", 200) + ".html"
	s.Submit("train", rig.Job(folder.Gate("go")+"\n"+`[ $BATCH_TASK_RETRY_ATTEMPT = 1 ] || exit 1
		mkdir results; printf '<script>alert(1)</script>' > '`+page+`'; for i in $(seq 100 200); do seq 1000 > results/part-$i; done`,
		"maxRetryCount: 1", `candor: {outputs: ["results/**"]}`))
	b := signedIn(s, s.NewToken("vera", "viewer", s.Project))
	b.visit(jobPage + "train/0")
	b.see(".outputs", "results/** are stored when the task ends")
	folder.Open("go")
	s.Await("train", model.JobSucceeded)

	b.see(".outputs", "Outputs of attempt 1", "25 B", "results/part-198", "3.8 KiB", "--task 0 --attempt 1")
	equal(t, "the download", download(b, page), "<script>alert(1)</script>")
	b.press("Show more files")
	b.see(".outputs", page, "results/part-200")
	b.audit("a task's outputs")
	b.press("Attempt 0")
	b.see(".outputs", "Outputs of attempt 0", "No files are stored for results/**.")
}
