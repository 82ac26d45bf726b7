//go:build real

package console

import (
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// click presses a button with the mouse. The function that it returns makes that a double click,
// so that the test chooses what has happened in between.
func (b *browser) click(name string) (again func()) {
	b.t.Helper()
	var at []float64
	rig.Eventually(b.t, "there is a button "+name, func() bool {
		at = evaluate[[]float64](b, `(name) => {
			const e = [...document.querySelectorAll("button")].find((e) => e.textContent === name);
			e?.scrollIntoView({block: "center"});
			const box = e?.getBoundingClientRect();
			return box ? [box.right - 10, box.y + box.height / 2] : [];
		}`, name)
		return len(at) > 0
	})
	send := func(count int64) {
		for _, event := range []input.DispatchMouseEventParams{{Type: "mousePressed"}, {Type: "mouseReleased"}} {
			event.X, event.Y = at[0], at[1]
			event.Button = "left"
			event.ClickCount = count
			rig.Must(chromedp.Call(b.ctx, input.DispatchMouseEvent, event))
		}
	}
	send(1)
	return func() { send(2) }
}

// recordChanges returns a function that lists the changes for which the page has asked since.
func (b *browser) recordChanges() func() []string {
	evaluate[bool](b, `() => {
		const send = fetch;
		window.changes = [];
		window.fetch = (path, options) => {
			if (options.method !== "GET") changes.push(path.split(/[/:]/).at(-1));
			return send(path, options);
		};
		return true;
	}`)
	return func() []string { return evaluate[[]string](b, `() => changes.splice(0)`) }
}

func TestADoubleClickActsOnce(t *testing.T) {
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Submit("flaky", rig.Job("[ -e "+f.File("fixed")+" ] && "+f.Gate("never")))
	b := signedIn(s, s.Token)
	changes := b.recordChanges()

	b.visit("access")
	b.fill("User", "vera")
	again := b.click("Make token")
	b.see(".copyable code", "cdr_")
	again()
	equal(t, "a slow double click", changes(), []string{"tokens"})

	s.Await("flaky", model.JobFailed)
	f.Open("fixed")
	b.visit(jobPage + "flaky")
	b.see(".heading", "Retry failed tasks")
	pressTwice := `(name) => {
		const e = [...document.querySelectorAll("button")].find((e) => e.textContent === name);
		e.click();
		e.click();
		return true;
	}`
	evaluate[bool](b, pressTwice, "Retry failed tasks")
	b.see(".toast:not(.bad)", "again")
	equal(t, "two presses before the answer", changes(), []string{"retry"})

	b.see(".heading", "Running")
	evaluate[bool](b, pressTwice, "Cancel")
	b.seeOnly("dialog h2", "Cancel flaky?")
	b.click("Yes, cancel")()
	b.see(".heading", "Cancelled")
	equal(t, "a double click in a dialog", changes(), []string{"cancel"})
}

func TestTabsFollowTheSessionAndKeepTheirURL(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	s.Submit("shared", rig.Job("true"))
	ada, bob := s.NewToken("ada", "submitter", ""), s.NewToken("bob", "admin", "")
	first := newBrowser(t)
	first.expectErrors("status of 401")
	first.do(chromedp.Navigate(s.Direct + "/#/" + jobPage + "shared"))
	first.see("h1", "Sign in")

	second := first.newTab()
	second.expectErrors("status of 401")
	second.do(chromedp.Navigate(signInLink(s, ada)))
	for _, tab := range []*browser{second, first} {
		tab.seeOnly("h1", "shared")
		tab.see("header", "ada · submitter")
	}

	first.visit("api") // This page does not poll.
	first.seeOnly("h1", "API")
	second.do(chromedp.Evaluate[chromedp.Void]("location.assign('" + signInLink(s, bob) + "')"))
	first.see("header", "bob · admin")

	// The cookie changes before any news of it reaches the tab, which then tries to act.
	equal(t, "an act of a tab that shows another user", evaluate[int](first, `async (token, path) => {
		const api = await import(document.querySelector("link[href$='/api.js']").href);
		await fetch(api.sessionPath, {method: "POST", body: JSON.stringify({token})});
		return api.call("POST", path).then(() => 200, (refusal) => refusal.status);
	}`, ada, s.JobPath("shared")+":cancel"), http.StatusUnauthorized)
	first.see("header", "ada · submitter")
	equal(t, "the job", s.Summary("shared").State, model.JobQueued)

	first.press("Sign out")
	second.see("h1", "Sign in")
	first.see("h1", "Sign in")
	first.visit("jobs?state=FAILED")
	first.fill("Or paste a token", ada)
	first.press("Sign in")
	first.see("main", "No job matches")
}
