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

const (
	held     = "candor: {hold: true}"
	jobPage  = "jobs/default/local/"
	jobNames = `[data-label="Job"] a`
)

func TestSignInSubmitAndWatchTheLogArrive(t *testing.T) {
	s, f := rig.Start(t), rig.NewFolder(t)
	b := newBrowser(t)
	b.expectErrors("status of 401", "status of 400")
	b.do(chromedp.Navigate(s.Direct))
	b.fill("Or paste a token", "cdr_wrong")
	b.press("Sign in")
	b.see("[role=alert]", "not one that this server knows")
	b.fill("Or paste a token", s.Token)
	b.do(chromedp.KeyEvent("\r"))
	b.see("main", "There are no jobs yet")
	equal(t, "what scripts can read", evaluate[string](b, `() => document.cookie + Object.values(localStorage)`), "")

	b.press("Submit one")
	b.fill("Tasks", "-3")
	b.see(`[name=tasks][aria-invalid=true] + .mistake`, "-3")
	b.audit("a form with a mistake")
	b.fill("Tasks", "1")
	b.fill("CPUs a task", "64")
	b.see("main", "Would wait", "Fits on no node")
	b.fill("CPUs a task", "0.5")
	b.fill("Name", "first")
	b.fill("Script", "printf 'one \\303'; sleep 0.3; printf '\\251\\n'; "+f.Gate("go")+"; echo two >&2; "+f.Gate("last")+"; printf three")
	b.see("main", "Would start now", "jobId=first", "gcloud batch jobs submit first")
	b.press("Submit")
	b.see("h1", "first")
	b.press("Task 0")
	b.seeOnly(".log div div", "one é")
	f.Open("go")
	b.seeOnly(".log div div", "one é", "two")
	f.Open("last") // Two streams have no order between them, so the script waits until its second line has arrived.
	b.seeOnly(".log div div", "one é", "two", "three")
	b.see(".heading", "Succeeded")

	b.press("Sign out")
	b.see("h1", "Sign in")
	b.do(chromedp.Reload())
	b.see("h1", "Sign in")
}

func TestTheEditorMarksMistakesAndItsCommandsSubmitTheSameJob(t *testing.T) {
	s := rig.Start(t)
	b := signedIn(s, s.Token)
	b.expectErrors("status of 400", "status of 409")
	b.visit("new")
	b.press("JSON or YAML")
	for example := range evaluate[int](b, `() => document.querySelector("select").length - 1`) {
		file := evaluate[string](b, `(i) => {
			Object.assign(document.querySelector("select"), {selectedIndex: i + 1}).dispatchEvent(new Event("input", {bubbles: true}));
			return document.querySelector(".editor textarea").value;
		}`, example)
		s.Post("/candor"+s.Parent()+"/jobs:check", file)
	}
	file := "taskGroups:\n  - taskCont: 2\n    taskSpec: {runnables: [{script: {text: echo \"it's $BATCH_TASK_COUNT\"}}]}\n"
	b.fill("Job file", file)
	b.see("#file-mistakes", "Line 2", "did you mean taskCount")
	b.seeOnly(".gutter .wrong", "2")
	b.audit("an editor with a mistake")
	b.fill("Job file", strings.Replace(file, "taskCont", "taskCount", 1))
	for i, id := range []string{"by-curl", "by-gcloud"} {
		b.fill("Name", id)
		command := fmt.Sprintf("details:nth-of-type(%d) code", i+1)
		b.see(command, id, "taskCount: 2")
		// gcloud-at keeps gcloud from reaching anything but the server.
		shell := rig.Command("sh", "-c", `candor() { echo "$CANDOR_TOKEN"; }; gcloud() { ../../scripts/gcloud-at "$CLOUDSDK_API_ENDPOINT_OVERRIDES_BATCH" "$@"; }; `+b.text(command))
		shell.Env = append(shell.Env, "CANDOR_TOKEN="+s.Token)
		result := rig.Run(t, shell)
		contains(t, result.Stdout+result.Stderr, "jobs/"+id)
		s.Await(id, model.JobSucceeded)
	}
	b.press("Submit")
	b.see(`[name=id] + .mistake`, "exists")

	b.visit(jobPage + "by-curl")
	b.press("Clone")
	b.fill("Name", "copy")
	b.press("Submit")
	b.seeOnly("h1", "copy")
	s.Await("copy", model.JobSucceeded)
	equal(t, "the clone's log", s.Logs("copy"), "it's 2\nit's 2\n")
}

func TestARefusedNameStaysMarkedUntilItIsChanged(t *testing.T) {
	s := rig.Start(t)
	s.Submit("taken", rig.Job("true"))
	b := signedIn(s, s.Token)
	b.expectErrors("status of 400", "status of 409", "net::ERR_")
	b.visit("new")
	b.see("main", "Would start now")
	// The form is submitted before the check that typing triggers.
	evaluate[bool](b, `() => {
		const name = Object.assign(document.querySelector("[name=id]"), {value: "taken"});
		name.dispatchEvent(new Event("input", {bubbles: true}));
		name.form.requestSubmit();
		return true;
	}`)
	b.see(`[name=id] + .mistake`, "exists")
	b.see("details code", "jobId=taken")
	for range 2 { // the second check begins once the first has been shown
		checks := func() int {
			return evaluate[int](b, `() => performance.getEntriesByType("resource").filter((e) => e.name.includes(":check")).length`)
		}
		before := checks()
		b.press("Form")
		rig.Eventually(t, "the job is checked again", func() bool { return checks() > before })
	}
	contains(t, b.text("main"), "exists", "Would be refused")
	b.fill("Name", "free")
	b.see("main", "Would start now")
	b.fill("Name", "taken")
	b.press("JSON or YAML") // This makes a different draft from the one that was refused.
	b.see(`[name=id] + .mistake`, "exists")
	b.fill("Name", "My_Job")
	b.see(`[name=id] + .mistake`, "lower-case")
	b.fill("Name", "free")
	b.see("main", "Would start now")

	s.Stop()
	b.press("Submit")
	b.see(".toast.bad", "cannot be reached")
	contains(t, b.text("main"), "Would start now")
}

func npus(health string) string {
	return `[{"id": "npu0", "resource": "huawei.com/Ascend910", "healthy": true}, {"id": "npu1", "resource": "huawei.com/Ascend910", ` + health + `}]`
}

const markup = `<img src=x onerror=alert(1)>`

// blockedGang starts a server on which the job "train" waits for a faulty device.
func blockedGang(t *testing.T) (s *rig.Server, repair func()) {
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	s.Agent("worker", "--device-probe", "cat "+f.Write("probe", npus(`"healthy": false, "code": "0x80CD8008", "message": "ECC `+markup+`"`)))
	s.Submit("train", rig.Job("echo '"+markup+"'", "taskCount: 2", "candor: {minAvailable: 2, devices: {huawei.com/Ascend910: 1}}"))
	s.AwaitBlockers("train", model.GangUnschedulable)
	return s, func() {
		f.Write("probe", npus(`"healthy": true`))
		rig.Eventually(t, "the device is healthy", func() bool { return s.AwaitNode("worker", model.NodeReady).Devices[1].Healthy })
	}
}

func TestFindABadDeviceFromAWaitingGangAndClearIt(t *testing.T) {
	s, repair := blockedGang(t)
	b := signedIn(s, s.Token)
	b.expectErrors("status of 400")
	b.press("No room for the whole gang")
	b.see(".summary", "npu1", "0x80CD8008", markup)
	b.see(".tree .tree", "Device unhealthy")
	b.see(".copyable", "candor device clear worker npu1")
	b.press("Clear the device")
	b.audit("a question")
	b.press("Yes, clear")
	b.see(".toast.bad", "npu1")
	repair()
	b.press("Clear the device")
	b.press("Yes, clear")
	b.see(".heading", "Succeeded")
	b.see(".timeline", "No room for the whole gang", "Running")
	b.visit(jobPage + "train/1")
	b.see(".log", markup)
	equal(t, "elements made from users' text", evaluate[int](b, `() => document.querySelectorAll("main img").length`), 0)

	b.visit("nodes/worker")
	b.press("Drain")
	b.fill("Reason, which waiting jobs are told", "new fans")
	b.press("Yes, drain")
	b.see(".heading", "Drained", "new fans")
	b.press("Resume")
	b.see(".heading", "Ready")
	b.visit("access")
	b.see("main", "clearDevice", "drainNode", "resumeNode")
}

func TestAViewerSeesWhyButCannotAct(t *testing.T) {
	s, repair := blockedGang(t)
	repair()
	b := signedIn(s, s.NewToken("vera", "viewer", ""))
	for _, page := range []struct{ path, shows, controls string }{
		{jobPage + "train", "candor device clear worker npu1", "Copy\nOpen\nCopy"},
		{"jobs", "train", ""}, {"cluster", "worker", ""}, {"nodes/worker", "Set aside", ""}, {"new", "may not submit", ""}, {"access", "Only an admin", ""},
	} {
		b.visit(page.path)
		b.see("main", page.shows)
		equal(t, "the controls of "+page.path, b.text("main button, main .button"), page.controls)
	}
	b.expectErrors("status of 403")
	for _, path := range []string{"/candor/v1/nodes/worker/devices/npu1:clear", s.JobPath("train") + ":cancel"} {
		equal(t, path, evaluate[int](b, `async (path) => (await fetch(path, {method: "POST"})).status`, path), http.StatusForbidden)
	}
	equal(t, "the job", s.Summary("train").State, model.JobQueued)
}

func TestTheTimeAxisShowsWhichLimitFired(t *testing.T) {
	s := rig.Start(t)
	for id, limits := range map[string][2]string{"inner": {"1s", "600s"}, "outer": {"600s", "2s"}} {
		s.Submit(id, rig.Job("", "maxRunDuration: "+limits[1], "runnables: ["+rig.Script("true")+", "+rig.Script("sleep 900", "timeout: "+limits[0])+"]"))
	}
	s.Submit("single", rig.Job("", "runnables: ["+rig.Script("sleep 900", "timeout: 1s")+"]"))
	b := signedIn(s, s.Token)
	for _, job := range [][3]string{{"inner", "timeout 1s fired", "maxRunDuration 10m →"}, {"outer", "maxRunDuration 2s fired", "timeout 10m →"}, {"single", "timeout 1s fired", ""}} {
		s.Await(job[0], model.JobFailed)
		b.visit(jobPage + job[0])
		b.see(".why", "time limit")
		b.press("Task 0")
		b.seeOnly(".limit.fired", job[1])
		b.seeOnly(".limit:not(.fired)", job[2])
	}
}

func TestTheListFiltersPagesAndChangesSeveralJobs(t *testing.T) {
	s := rig.Start(t)
	for i := range 52 {
		s.Submit(fmt.Sprintf("job-%02d", i), rig.Job("true", held, fmt.Sprintf("labels: {lot: lot%d}", i/2)))
	}
	b := signedIn(s, s.Token)
	b.press("Next page")
	b.seeOnly(jobNames, "job-01", "job-00")
	b.visit("jobs?order=name&search=job-5&state=QUEUED&owner=admin&queue=default&project=default")
	b.seeOnly(jobNames, "job-50", "job-51")
	b.visit("jobs?state=FAILED")
	b.press("Clear the filters")
	b.see(jobNames, "job-51")
	b.fill("Label", "lot=lot3")
	b.seeOnly(jobNames, "job-07", "job-06")
	b.do(chromedp.Reload())
	b.seeOnly(jobNames, "job-07", "job-06")

	b.press("Select all on this page")
	b.press("Delete 2 jobs")
	b.press("Go back")
	b.press("Cancel 2 jobs")
	b.press("Yes, cancel")
	b.seeOnly(".badge", "–Cancelled", "–Cancelled")
	b.press("Select job 7")
	b.press("Delete 1 job")
	b.press("Yes, delete")
	b.seeOnly(jobNames, "job-07")
}

func TestAJobIsFixedReleasedAndRetriedFromItsPage(t *testing.T) {
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Apply("queues: [{name: night, state: down}]")
	s.Submit("flaky", rig.Job("[ $BATCH_TASK_INDEX != 1 ] || [ -e "+f.File("fixed")+" ]", "taskCount: 3", "candor: {queue: night}"))
	b := signedIn(s, s.Token)
	b.press("flaky")
	b.press("Hold")
	b.see(".why", "Held", "Queue closed")
	b.press("Apply")
	b.press("Yes, change it")
	b.seeOnly(".why .badge", "◔Held")
	b.press("Release")
	b.see(".legend", "1 failed", "2 succeeded")
	b.see(".heading", "Failed")
	f.Open("fixed")
	b.press("Retry failed tasks")
	b.see(".legend", "3 succeeded")
	second := evaluate[[]float64](b, `() => {
		document.querySelector("canvas").scrollIntoView({block: "center"});
		const box = document.querySelector("canvas").getBoundingClientRect();
		return [box.x + 1.5 * box.height, box.y + box.height / 2];
	}`)
	b.do(chromedp.MouseClickXY(second[0], second[1]))
	b.see("main", "Task 1", "Attempt 0", "Exit code 1", "Attempt 1")
}

func TestALongLogShowsItsEndAndIsSearchedWhole(t *testing.T) {
	s := rig.Start(t)
	s.Submit("long", rig.Job("echo The Needle; seq 600000"))
	s.Await("long", model.JobSucceeded)
	b := signedIn(s, s.Token)
	b.visit(jobPage + "long/0")
	b.see(".log", "599999600000")
	equal(t, "lines in the page", evaluate[int](b, `() => document.querySelectorAll(".log div div").length`), 2000)
	b.fill("Find", "needle")
	b.press("Search")
	b.seeOnly(".log div div", "The Needle")
	b.seeOnly(".log mark", "Needle")
}

func TestAnEndedLogGoesOnWhenItsTaskIsRetried(t *testing.T) {
	s := rig.Start(t)
	s.Submit("flaky", rig.Job("echo tried; false"))
	s.Await("flaky", model.JobFailed)
	b := signedIn(s, s.Token)
	b.visit(jobPage + "flaky/0")
	b.see("main", "Attempt 0", "tried")
	s.Do("retry", "flaky")
	b.seeOnly(".log div div", "tried", "tried")
}

func TestTokensAreMadeAndRevoked(t *testing.T) {
	s := rig.Start(t)
	admin := signedIn(s, s.Token)
	admin.press("Access")
	admin.fill("User", "vera")
	admin.press("Make token")
	admin.see(".copyable code", "cdr_")
	vera := signedIn(s, admin.text(".copyable code"))
	vera.expectErrors("status of 401")
	vera.see("header", "vera · viewer")
	admin.press("Revoke")
	admin.press("Yes, revoke")
	vera.see("h1", "Sign in")

	admin.press("API")
	admin.press("POST /candor/v1/tokens Make a token. It is shown this once.")
	admin.press("TokenRequest")
	admin.see(".property", "lifetime", "viewer | submitter | admin | agent")
	admin.audit("an unfolded route")
}

func TestALostConnectionIsShownAndRecovers(t *testing.T) {
	s := rig.Start(t)
	b := signedIn(s, s.Token)
	b.expectErrors("net::ERR_", "status of 503")
	s.Stop()
	b.see("#connection", "lost")
	b.audit("a lost connection")
	b.press("Cluster") // This page's script has not been loaded yet.
	s.Restart()
	b.see("main", "Queues")
	b.seeOnly("#connection")
}
