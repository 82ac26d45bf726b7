//go:build real

package console

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// stopwatch runs in each new document. window.shown resolves to the time, from the start of
// the navigation, of the first frame that has an element.
const stopwatch = `
window.longestTask = 0;
new PerformanceObserver((list) => list.getEntries().forEach((e) => longestTask = Math.max(longestTask, e.duration))).observe({type: "longtask"});
window.whenShown = (selector) => new Promise((resolve) => {
	const observer = new MutationObserver(() => {
		if (!document.querySelector(selector)) return;
		observer.disconnect();
		requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
	});
	observer.observe(document, {childList: true, subtree: true});
});
window.shown = whenShown(%q);`

// load loads a page anew, and returns the milliseconds until it showed an element.
func (b *browser) load(url, selector string) float64 {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"))
	script := rig.Must(chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: fmt.Sprintf(stopwatch, selector)}))
	b.do(chromedp.Navigate(url))
	rig.Must(chromedp.Call(b.ctx, page.RemoveScriptToEvaluateOnNewDocument, page.RemoveScriptToEvaluateOnNewDocumentParams(script)))
	return evaluate[float64](b, `() => shown`)
}

func BenchmarkPagesWith100000Jobs(b *testing.B) {
	const jobs, submitters = 100_000, 50
	s := rig.Start(b)
	s.Submit("array", rig.Job(`[ $((BATCH_TASK_INDEX % 1000)) != 7 ]`, "taskCount: 100000"))
	for !rig.Get[model.JobSummary](s.Client, "/candor"+s.JobPath("array")+":wait").State.Finished() {
		b.Log("the array still runs")
	}
	file := rig.Job("true", held)
	direct := s.Client
	direct.URL = s.Direct
	var submitting sync.WaitGroup
	for first := range submitters {
		submitting.Go(func() {
			for i := first; i < jobs; i += submitters {
				direct.Submit(fmt.Sprint("job-", i), file)
			}
		})
	}
	submitting.Wait()
	rig.Eventually(b, "the engine has seen all jobs", func() bool { return s.Summary(fmt.Sprint("job-", jobs-1)).Reason != "" })

	for _, p := range []struct{ name, path, selector string }{
		{"list", "jobs", "tbody tr"}, {"search", "jobs?search=array", "tbody tr"}, {"filter", "jobs?state=FAILED", "tbody tr"},
		{"waiting-job", jobPage + "job-500", ".legend a"}, {"100000-tasks", jobPage + "array", ".legend a"},
	} {
		b.Run(p.name, func(b *testing.B) {
			s.T = b
			tab := signedIn(s, s.Token)
			var times, switches []float64
			for b.Loop() {
				times = append(times, tab.load(s.Direct+"/#/"+p.path, p.selector))
				tab.visit("nowhere")
				tab.see("h1", "No such page")
				switches = append(switches, evaluate[float64](tab, `async (hash, selector) => {
					const began = performance.now();
					location.hash = hash;
					return await whenShown(selector) - began;
				}`, "#/"+p.path, p.selector))
			}
			b.ReportMetric(median(times), "ms-to-load")
			b.ReportMetric(median(switches), "ms-by-link")
		})
	}
	s.T = b
}

func BenchmarkALogOf100MB(b *testing.B) {
	s := rig.Start(b)
	s.Submit("long", rig.Job(`echo needle; yes "$(printf %099d 0)" | head -n 1000000`))
	s.Await("long", model.JobSucceeded)
	tab := signedIn(s, s.Token)
	var opened, searched []float64
	var stall float64
	for b.Loop() {
		opened = append(opened, tab.load(s.Direct+"/#/"+jobPage+"long/0", ".log div div"))
		tab.fill("Find", "needle")
		began := time.Now()
		tab.press("Search")
		tab.see("form small", "1 matching line")
		searched = append(searched, time.Since(began).Seconds())
		stall = max(stall, evaluate[float64](tab, `() => longestTask`))
	}
	b.ReportMetric(median(opened), "ms-to-open")
	b.ReportMetric(median(searched), "s-to-search")
	b.ReportMetric(stall, "ms-longest-stall")
}
