//go:build real

package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

const logLines = ".log div div"

// download returns the file behind the link that has this text.
func download(b *browser, link string) string {
	b.t.Helper()
	b.see("a[download]", link)
	return evaluate[string](b, `async (text) => (await fetch([...document.links].find((a) => a.textContent === text).href)).text()`, link)
}

func TestTheLogIsWhatTheCommandLinePrints(t *testing.T) {
	s := rig.Start(t)
	s.Submit("parts", rig.Job("", "maxRetryCount: 1", "runnables: ["+rig.Script("printf 'first '")+", "+
		rig.Script(`printf 'second\n\033[1;38:5:1mdisk\033(B\033[m is \033]8;;file:///x\007full\033]8;;\007 (a+b)\n'; printf end$BATCH_TASK_RETRY_ATTEMPT; false`)+"]"))
	s.Await("parts", model.JobFailed)
	b := signedIn(s, s.Token)
	b.visit(jobPage + "parts/0")
	const coloured = "disk is full (a+b)"
	b.seeOnly(logLines, "first second", coloured, "end0", "first second", coloured, "end1")
	equal(t, "the download", download(b, "Download log"), s.Do("logs", "parts"))

	b.press("Attempt 0")
	b.seeOnly(logLines, "first second", coloured, "end0")
	contains(t, evaluate[string](b, `() => location.hash`), "?attempt=0")
	equal(t, "one attempt's download", download(b, "Download log"), s.Do("logs", "parts", "--attempt", "0"))
	b.audit("an earlier attempt")
	for _, search := range [][2]string{{"K is Full (a+", "k is full (a+"}, {"38:5", ""}, {"t sec", "t sec"}} {
		b.fill("Find", search[0])
		b.press("Search")
		b.see("form small", fmt.Sprint(min(len(search[1]), 1), " matching line"))
		b.seeOnly(".log mark", search[1])
	}
	b.press("Show the log of all attempts")
	b.see(".log", "end0", "end1")
	b.expectErrors("status of 404")
	b.visit(jobPage + "parts/0?attempt=2")
	b.see("main", "This task has no attempt 2.")
}

func TestATasksPageHasEachAttemptsUseAndExactLimits(t *testing.T) {
	s := rig.Start(t)
	s.Submit("twice", rig.Job("", "maxRetryCount: 1", "maxRunDuration: 89940s", "computeResource: {cpuMilli: 125}", "candor: {profile: all, profileInterval: 100ms}",
		"runnables: ["+rig.Script("sleep 1; false", "timeout: 612.5s")+"]"))
	s.Await("twice", model.JobFailed)
	b := signedIn(s, s.Token)
	var profiles []string
	for _, attempt := range s.Attempts("twice") {
		b.visit(fmt.Sprint(jobPage, "twice/0?attempt=", attempt.Number))
		b.see("h2", fmt.Sprint("Use of attempt ", attempt.Number))
		peak := strings.Split(b.text(`[data-label="Peak memory"]`), "\n")[attempt.Number]
		contains(t, s.Do("tasks", "twice", "--attempts"), strings.ReplaceAll(peak, " ", ""))
		b.see("figcaption", "Memoryused, peak "+peak+"default 2000 MiB", "requested 0.125 CPUs")
		profiles = append(profiles, download(b, "Download CSV"))
		contains(t, profiles[attempt.Number], "CPUUtilization")
	}
	if profiles[0] == profiles[1] {
		t.Errorf("both attempts have the same profile:\n%s", profiles[0])
	}
	b.seeOnly(".limit", "maxRunDuration 24h59m →", "timeout 10m12.5s →")
	b.seeOnly(".facts div", "Jobtwice", "Request0.125 CPUs", "Default2000 MiB")

	s.Do("sbatch", "--hold", "--wrap", "true")
	b.visit("jobs?search=%232")
	b.seeOnly(jobNames+" + span", "#2")
	b.press(b.text(jobNames))
	b.press("Task 0")
	b.see(".facts", "1 CPU")
	equal(t, "a job without --mem has an amount of memory", strings.Contains(b.text("main"), "MiB"), false)

	checkFigures(b)
}

// checkFigures calls the console's modules with values that no real task gives exactly.
func checkFigures(b *browser) {
	const load = `const load = (name) => import(new URL(name, document.querySelector("script").src));`
	for _, c := range []struct {
		function string
		value    any
		want     string
	}{
		{"exactSpan", "12.500s", "12.5s"}, {"exactSpan", "89940s", "24h59m"}, {"exactSpan", "3601.001s", "1h1.001s"}, {"exactSpan", "0.0015s", "1.5ms"},
		{"exactSpan", "3600000s", "1000h"}, {"span", 12_540, "12.5s"}, {"span", 59_999, "59.9s"}, {"span", 89_940_000, "24h 59m"},
		{"exactSize", 1025, "1025 MiB"}, {"exactSize", 1536, "1.5 GiB"}, {"exactSize", 1 << 20, "1 TiB"}, {"size", 287.44, "287.4 MiB"}, {"cpus", 1, "0.001 CPUs"},
	} {
		got := evaluate[string](b, `async (name, value) => { `+load+` return (await load("format.js"))[name](value); }`, c.function, c.value)
		equal(b.t, fmt.Sprint(c.function, " of ", c.value), got, c.want)
	}
	for _, interval := range []float64{0.1, 1, 30} {
		rate := evaluate[string](b, `async (interval) => { `+load+`
			const rows = [1, 2, 2, 3].map((n) => [n * interval, 0, 0, 50 * interval]);
			const series = {name: "Network", items: ["ElapsedTime", "EpochTime", "InMB", "OutMB"], rows};
			return (await load("charts.js")).charts([series], {attempt: {}, steps: []})[0].querySelector(".line1").textContent;
		}`, interval)
		equal(b.t, fmt.Sprint("the rate at an interval of ", interval), rate, "out, peak 50 MiB/s")
	}
}
