//go:build real

package console

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

const editorBox = ".editor textarea"

// seeValue waits until a box is shown, and holds a text.
func (b *browser) seeValue(selector, text string) {
	b.t.Helper()
	rig.Eventually(b.t, selector+" holds "+text, func() bool {
		return evaluate[bool](b, `(selector, text) => [...document.querySelectorAll(selector)].some((e) => e.checkVisibility() && e.value === text)`, selector, text)
	})
}

func (b *browser) signInWith(token string) {
	b.t.Helper()
	b.fill("Or paste a token", token)
	b.press("Sign in")
}

func (b *browser) chooseExample(name string) {
	b.t.Helper()
	evaluate[bool](b, `(value) => Object.assign(document.querySelector("select"), {value}).dispatchEvent(new Event("input", {bubbles: true}))`, name)
}

func TestADraftIsKeptForItsOwnerAlone(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	s.Submit("old", rig.Job("true"))
	ada, bob := s.NewToken("ada", "submitter", ""), s.NewToken("bob", "submitter", "")
	b := signedIn(s, ada)
	b.expectErrors("status of 401")
	seeDraft := func() {
		t.Helper()
		b.seeValue("[name=script]", "echo mine")
		b.seeValue("[name=id]", "mine")
	}
	b.visit("new")
	b.fill("Name", "mine")
	b.fill("Script", "echo mine")
	b.visit("jobs")
	b.visit("new")
	seeDraft()
	b.do(chromedp.Reload())
	seeDraft()

	evaluate[bool](b, `async () => (await fetch("/candor/v1/session", {method: "DELETE"})).ok`)
	b.press("Submit")
	b.signInWith(bob)
	b.seeValue("[name=script]", `echo "Hello from task $BATCH_TASK_INDEX"`)
	b.seeValue("[name=id]", "")
	b.press("Sign out")
	b.signInWith(ada)
	b.press("New job")
	seeDraft()

	b.press("JSON or YAML")
	b.chooseExample("A container")
	b.chooseExample("A gang on GPUs")
	b.press("Restore it")
	b.press("Form")
	seeDraft()

	b.visit(jobPage + "old")
	b.press("Clone")
	b.fill("Name", "copy")
	b.do(chromedp.Reload())
	b.seeValue("[name=id]", "copy")
	b.audit("a draft that is set aside")
	b.press("Submit")
	b.seeOnly("h1", "copy")
	b.visit("new")
	b.seeValue("[name=id]", "")
	b.press("Restore it")
	seeDraft()
}

func TestTheFormAndTheEditorShowOneJobWithAllItsMistakes(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	b := signedIn(s, s.NewToken("ada", "submitter", ""))
	b.expectErrors("status of 400")
	b.visit("new")
	b.press("JSON or YAML")
	file := `taskGroups:
  - taskCount: 3 # one for each lane
    parallelism: 2
    taskSpec:
      computeResource: {cpuMilli: 500}
      runnables: [{script: {text: pwd}}]
`
	b.fill("Job file", file)
	b.press("Form")
	b.seeValue("[name=cpus]", "0.5")
	b.see("main", "The file also has parallelism")
	b.fill("Tasks", "5")
	b.press("JSON or YAML")
	b.seeValue(editorBox, strings.Replace(file, "3", "5", 1))

	b.press("Form")
	b.fill("Tasks", "0")
	b.press("Submit")
	b.see(".toast.bad", "not submitted", "more than 0")
	for label, text := range map[string]string{"Name": "My_Job", "Location": "a b", "CPUs a task": "0", "Retries": "11", "Queue": "absent"} {
		b.fill(label, text)
	}
	for name, says := range map[string]string{"id": "lower-case", "location": "lower-case", "tasks": "more than 0", "cpus": "0.001", "retries": "0 to 10", "queue": "no queue"} {
		b.see("[name="+name+"] + .mistake", says)
	}
	b.press("JSON or YAML")
	b.seeOnly(".gutter .wrong", "2", "5", "7", "9")
	b.fill("Job file", "labels: {a b: c}\n"+strings.Replace(file, "[{", "[{barrier: {}, bogus: x}, {", 1))
	b.seeOnly("#file-mistakes button", "Line 1", "Line 4", "Line 7")
	b.press("Form")
	b.see("div:has(> .fields [name=script]:disabled)", "2 runnables")
	b.audit("a form with a locked box")
	equal(t, "the jobs", len(rig.Get[struct{ Jobs []any }](s.Client, s.Parent()+"/jobs").Jobs), 0)
}

func TestACloneIsTheSameJob(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	owner := s.Client
	owner.Token = s.NewToken("bob", "submitter", "")
	owner.Submit("personal", rig.Job("true", "candor: {slurm: {name: wrap}}"))
	s.Submit("first", `{"taskGroups": [{"taskCount": 2, "taskSpec": {"maxRunDuration": "90m", "runnables": [{"script": {"text": " a\n"}, "timeout": "1.5s"}]}}],
		"labels": {"team": "ml"}, "candor": {"hold": true, "devices": {"gpu": 1}}}`)
	b := signedIn(s, s.NewToken("ada", "submitter", ""))
	spec := func(id string) string {
		b.visit(jobPage + id)
		b.seeOnly("h1", id)
		return b.text("details .copyable code")
	}
	first := spec("first")
	cloneAs := func(id, tasks string) {
		b.press("Clone")
		b.press("Form")
		b.seeValue("[name=script]", " a\n")
		b.fill("Name", id)
		b.fill("Tasks", tasks)
		b.press("Submit")
		b.seeOnly("h1", id)
	}
	cloneAs("same", "2")
	equal(t, "the clone", spec("same"), first)
	equal(t, "its defaults", s.Summary("same").Defaults, s.Summary("first").Defaults)
	cloneAs("larger", "7")
	contains(t, spec("larger"), `"parallelism": "7"`)

	spec("personal")
	b.press("Clone")
	b.see("main", "lacks the environment of personal")
}

func TestARepeatAfterALostAnswerMakesNoSecondJob(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	b := signedIn(s, s.Token)
	b.expectErrors("status of 409")
	submitAndLoseTheAnswer := func() {
		t.Helper()
		evaluate[bool](b, `() => {
			const send = fetch;
			window.fetch = async (path, options) => {
				const response = await send(path, options);
				if (!path.includes("requestId")) return response;
				window.fetch = send;
				throw new TypeError("lost");
			};
			return true;
		}`)
		b.press("Submit")
		b.see(".toast.bad", "Submit again")
		b.press("Close")
	}
	jobs := func() int { return len(rig.Get[struct{ Jobs []any }](s.Client, s.Parent()+"/jobs").Jobs) }
	b.visit("new")
	submitAndLoseTheAnswer()
	submitAndLoseTheAnswer()
	equal(t, "the jobs after a repeat", jobs(), 1)

	b.fill("Name", "named")
	submitAndLoseTheAnswer()
	b.do(chromedp.Reload())
	b.see("main", "Submit again to see it")
	b.click("Submit")()
	b.seeOnly("h1", "named")
	equal(t, "the jobs after a change", jobs(), 2)
}

func TestANewJobShowsItsEstimatedStart(t *testing.T) {
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Apply("queues: [{name: default, limits: {cpus: 1}}]")
	s.Submit("ahead", rig.Job(f.Gate("never"), "maxRunDuration: 1h"))
	s.Await("ahead", model.JobRunning)
	b := signedIn(s, s.Token)
	b.visit("new")
	b.see("main", "Would wait", "It should start by")
	start := evaluate[time.Time](b, `() => document.querySelector("[aria-live] time").dateTime`)
	equal(t, "the start, in hours from now", time.Until(start).Round(time.Hour), time.Hour)
}
