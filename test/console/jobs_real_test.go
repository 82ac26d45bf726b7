//go:build real

package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// as returns a client with a new submitter's token.
func as(s *rig.Server, user, project string) rig.Client {
	c := s.Client
	c.Token = s.NewToken(user, "submitter", project)
	c.Project = project
	return c
}

func offeredFor(b *browser, filter string) []string {
	return evaluate[[]string](b, `(name) => [...document.querySelector("[name=" + name + "]").list.options].map((o) => o.value)`, filter)
}

func TestTheListFindsJobsByIDNumberAndKnownValues(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	s.Apply("queues: [{name: Night}]")
	ada, bob := as(s, "ada", "default"), as(s, "bob", "lab")
	ada.Submit("cat-photos", rig.Job("true"))
	ada.Submit("dog", rig.Job("true", "candor: {queue: Night}"))
	bob.Submit("run-2", rig.Job("true", "labels: {team: ml}"))
	b := signedIn(s, s.Token)
	b.seeOnly(jobNames, "run-2", "dog", "cat-photos")
	for filter, values := range map[string][]string{"project": {"default", "lab"}, "owner": {"ada", "bob"}} {
		equal(t, "the values offered for "+filter, offeredFor(b, filter), values)
	}
	b.audit("the list")

	for query, want := range map[string][]string{
		"search=cat": {"cat-photos"}, "search=CAT": {"cat-photos"}, "search=1": {"cat-photos"}, "search=2": {"run-2", "dog"}, "search=%232": {"dog"},
		"owner=Ada": {"dog", "cat-photos"}, "project=LAB": {"run-2"}, "queue=night": {"dog"}, "label=Team=ML": {"run-2"},
	} {
		b.visit("jobs?" + query)
		b.seeOnly(jobNames, want...)
	}
	for _, query := range []string{
		"search=local", "search=default", "search=/", "search=*", "search=%5C", "search=99999999999999999999",
		"search=x%22 OR name:%22job", "label=x:* OR name:jobs OR labels.y",
	} {
		b.visit("jobs?" + strings.ReplaceAll(query, " ", "+"))
		b.seeOnly("main .empty", "No job matches. Clear the filters")
	}
	b.visit("jobs")
	b.fill("Owner", "cy")
	b.see("main .empty", "“cy” is not among the known owners.")
	as(s, "Cy", "default").Submit("late", rig.Job("true"))
	b.seeOnly(jobNames, "late")

	type values struct{ Projects, Queues, Owners []string }
	equal(t, "what one project's token is offered", rig.Get[values](bob, "/candor/v1/filterValues"), values{[]string{"lab"}, []string{"default"}, []string{"bob"}})
}

func TestChangingSeveralJobsSaysWhatBecameOfEach(t *testing.T) {
	s := rig.Start(t)
	ada := s.Client
	ada.Token = s.NewToken("ada", "submitter", "")
	s.Submit("others", rig.Job("true", held))
	for _, id := range []string{"ends", "reused", "stopped", "waits"} {
		ada.Submit(id, rig.Job("true", held))
	}
	ada.Submit("runs", rig.Job("sleep 900"))
	s.Await("runs", model.JobRunning)
	b := signedIn(s, ada.Token)
	b.press("Select all on this page")
	b.press("Select job 1")
	b.press("Cancel 5 jobs")
	b.see("dialog", "Cancel 5 jobs?")
	ada.Do("release", "ends")
	ada.Do("cancel", "stopped")
	rig.Ask[any](ada, http.MethodDelete, ada.JobPath("reused"), "")
	rig.Eventually(t, "the name is free", func() bool {
		status, _ := ada.Call(http.MethodGet, ada.JobPath("reused"), "")
		return status == http.StatusNotFound
	})
	ada.Submit("reused", rig.Job("true", held))
	s.Await("ends", model.JobSucceeded)
	b.press("Yes, cancel")
	b.seeOnly(".toast span", "Cancelled 2 of 5 jobs. stopped had already been cancelled. reused had already been deleted. ends had already succeeded.")
	equal(t, "the job that has taken the name", s.Summary("reused").State, model.JobQueued)

	s.Await("runs", model.JobCancelled)
	b.visit("jobs?search=runs")
	b.seeOnly(`[data-label="Why"], [data-label="Tasks"]`, "Cancelled by ada", "1 cancelled")
	b.press("runs")
	b.see(".facts", "Cancelled byada")
	b.seeOnly(".legend .badge", "–1 cancelled")
	b.press("Task 0")
	b.seeOnly(".heading .badge", "–Cancelled")

	b.visit("jobs")
	b.press("Select all on this page")
	b.press("Delete 6 jobs")
	evaluate[bool](b, `() => {
		const send = fetch;
		window.fetch = async (path, options) => path.endsWith("/others") ? Response.json({error: {message: "it is refused"}}, {status: 429}) : send(path, options);
		return true;
	}`)
	b.press("Yes, delete")
	b.seeOnly(".toast.bad span", "Deleted 5 of 6 jobs. others: it is refused.")
	b.seeOnly(jobNames, "others")
}

func TestTheHeadlineKeepsUpWithTheGrid(t *testing.T) {
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Submit("array", rig.Job("[ $BATCH_TASK_INDEX -lt 7 ] || "+f.Gate("some")+"; [ $BATCH_TASK_INDEX -lt 19 ] || sleep 900", "taskCount: 40", "parallelism: 1"))
	rig.Eventually(t, "the job stands still", func() bool { return s.Summary("array").Tasks.Succeeded == 7 })
	b := signedIn(s, s.Token)
	b.visit(jobPage + "array")
	for _, progress := range []string{"7 succeeded", "19 succeeded"} {
		b.see(".legend", progress)
		contains(t, b.text(".summary"), progress)
		f.Open("some")
	}
}

func TestEveryFailedTaskIsReachedByKeyboard(t *testing.T) {
	s := rig.Start(t)
	// The first 20 failures are scattered, and the other 35 are neighbours.
	s.Submit("array", rig.Job("[ $BATCH_TASK_INDEX -lt 40 ] && [ $((BATCH_TASK_INDEX % 2)) = 1 ]", "taskCount: 75"))
	var want []string
	for task := range 75 {
		if task >= 40 || task%2 == 0 {
			want = append(want, fmt.Sprint("Task ", task))
		}
	}
	s.Await("array", model.JobFailed)
	b := signedIn(s, s.Token)
	b.visit(jobPage + "array")
	b.see(".legend", "55 failed")
	b.audit("a legend with pages")
	var reached []string
	tabThrough := func(links int) {
		for range links {
			b.do(chromedp.KeyEvent("\t"))
			reached = append(reached, evaluate[string](b, `() => document.activeElement.ariaLabel`))
		}
	}
	b.press("Next failed tasks")
	b.press("Previous failed tasks")
	b.do(chromedp.KeyEvent("\t"))
	tabThrough(50)
	b.press("Next failed tasks")
	tabThrough(5)
	equal(t, "the links", reached, want)
	b.do(chromedp.KeyEvent("\r"))
	b.seeOnly("h1", "Task 74")
}
