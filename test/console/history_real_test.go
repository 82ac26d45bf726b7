//go:build real

package console

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestTheTimelineShowsEachRunAndEachWait(t *testing.T) {
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	s.Agent("worker")
	s.Submit("flaky", rig.Job("[ -e "+f.File("fixed")+" ]"))
	s.Await("flaky", model.JobFailed)
	s.Do("node", "drain", "worker", "--reason", "new fans")
	b := signedIn(s, s.Token)
	b.visit(jobPage + "flaky")
	const labels = ".lane > span:first-child:not(:empty)"
	b.seeOnly(labels, "Queued", "Running")

	b.press("Retry failed tasks")
	b.seeOnly(labels, "Queued", "Running", "Queued again", "Node unavailable")
	f.Open("fixed")
	s.Do("node", "resume", "worker")
	b.seeOnly(labels, "Queued", "Running", "Queued again", "Node unavailable", "Running again")
	b.see(".lane:has(.bad)", "then failed")
	b.see(".lane:has(.good)", "then succeeded")
	b.visit(jobPage + "flaky/0")
	b.see(".events", "from RUNNING to FAILED", "from FAILED to PENDING", "run again by admin")
}

func TestTheTimelineIsMadeFromAJobsEvents(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	b := signedIn(s, s.Token)
	// An event is its second, and then a change of state or "cut". A lane is its label, and the seconds of its parts.
	const draw = `async (events, wait) => {
		const { jobLanes } = await import(new URL("timeline.js", document.querySelector("script[type=module]").src));
		const time = (second) => new Date(1000 * second).toISOString();
		const statusEvents = events.map((event) => {
			const [second, from, to] = event.split(" ");
			return { eventTime: time(second), description: to ? "Job state is set from " + from + " to " + to + " for job j." : "Events were removed here: …" };
		});
		const job = { state: "FAILED", createTime: time(0), startTime: time(80), endTime: time(90) };
		const history = wait ? [{ code: "HELD", firstTime: time(wait[0]), lastTime: time(wait[1]), waited: "3s", count: 2 }] : [];
		return jobLanes(job, { status: { statusEvents } }, { history, blockers: [] })
			.map((lane) => [lane.label, ...(lane.parts ?? [lane]).map(({ from, to }) => from / 1000 + "-" + to / 1000)].join(" "));
	}`
	for name, c := range map[string]struct {
		events []string
		wait   []int
		want   []string
	}{
		"the time between two runs is no wait": {
			[]string{"2 SCHEDULED RUNNING", "10 RUNNING FAILED", "70 FAILED QUEUED", "80 SCHEDULED RUNNING", "90 RUNNING FAILED"}, []int{1, 72},
			[]string{"Queued 0-2", "Held 1-10 70-72", "Running 2-10", "Queued again 70-80", "Running again 80-90"},
		},
		"a run that never started": {
			[]string{"5 QUEUED CANCELLATION_IN_PROGRESS", "5 CANCELLATION_IN_PROGRESS CANCELLED", "70 CANCELLED QUEUED", "80 SCHEDULED RUNNING", "90 RUNNING FAILED"}, nil,
			[]string{"Queued 0-5", "Queued again 70-80", "Running again 80-90"},
		},
		"runs whose events were removed": {
			[]string{"2 SCHEDULED RUNNING", "10 RUNNING FAILED", "20 FAILED QUEUED", "21 cut", "60 RUNNING FAILED", "70 FAILED QUEUED", "80 SCHEDULED RUNNING", "90 RUNNING FAILED"}, nil,
			[]string{"Queued 0-2", "Running 2-10", "Queued again 70-80", "Running again 80-90"},
		},
		"one run with too many events": {[]string{"21 cut", "90 RUNNING FAILED"}, nil, []string{"Queued 0-80", "Running 80-90"}},
	} {
		equal(t, name, evaluate[[]string](b, draw, c.events, c.wait), c.want)
	}
}

func TestTheAccessPageTellsWhatARevocationDoesAndWhoCancelled(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	s.Agent("worker")
	s.Submit("stuck", rig.Job("true", "candor: {hold: true}"))
	ada := s.Client
	ada.Token = s.NewToken("ada", "submitter", "")
	ada.Do("cancel", "stuck")
	b := signedIn(s, s.Token)
	b.visit("access")
	b.see("main", "cancelJob", "job 1 of admin")

	b.press("Revoke")
	b.see("dialog", "of worker?", "Nodes that have joined stay", "candor node remove NAME")
	b.press("Yes, revoke")
	b.see(`tr:has([data-label="Detail"]):first-child`, "revokeToken", "token 1 for worker, as agent")
	s.Submit("later", rig.Job("true"))
	s.Await("later", model.JobSucceeded)
}
