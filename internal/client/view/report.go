package view

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/openapi/client"
)

// TestSuite is a job in a JUnit report.
type TestSuite struct {
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Skipped  int        `xml:"skipped,attr"`
	Time     float64    `xml:"time,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Time    float64  `xml:"time,attr"`
	Failure *verdict `xml:"failure"`
	Skipped *verdict `xml:"skipped"`
}

type verdict struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

func secondsBetween(start, end time.Time) float64 {
	if start.IsZero() || end.IsZero() {
		return 0
	}
	return end.Sub(start).Round(time.Millisecond).Seconds()
}

// Suite has a case for each task. Tasks that failed alike share their explanation.
func Suite(job client.JobSummary, tasks []Task, why client.Explanation) TestSuite {
	suite := TestSuite{Name: JobID(job.Name), Tests: len(tasks), Time: secondsBetween(job.StartTime, job.EndTime)}
	for _, task := range tasks {
		c := testCase{Name: fmt.Sprint("task ", task.Index), Class: suite.Name}
		var outcome client.Outcome
		if len(task.Attempts) > 0 {
			last := task.Attempts[len(task.Attempts)-1]
			if c.Time = secondsBetween(last.StartTime, last.EndTime); last.Outcome != nil {
				outcome = *last.Outcome
			}
		}
		switch {
		case task.Status.State == client.TaskStateSucceeded:
		case task.Status.State == client.TaskStateFailed || job.State == client.JobStateFailed && job.Tasks.Failed == 0:
			c.Failure = failureOf(task.Index, outcome, why)
			suite.Failures++
		default:
			c.Skipped = &verdict{Message: why.Summary}
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite
}

func failureOf(task int, outcome client.Outcome, why client.Explanation) *verdict {
	alike := func(f client.Failure) bool { return f.Cause == outcome.Cause && f.ExitCode == outcome.ExitCode }
	at := slices.IndexFunc(why.Failures, func(f client.Failure) bool { return alike(f) && f.Task == task })
	if at < 0 {
		at = slices.IndexFunc(why.Failures, alike)
	}
	if at < 0 {
		return &verdict{Message: why.Summary, Type: string(outcome.Stopped)}
	}
	f := why.Failures[at]
	lines := slices.DeleteFunc([]string{f.Message, f.Pattern, f.Fix}, func(line string) bool { return line == "" })
	if len(f.LogTail) > 0 {
		lines = slices.Concat(lines, []string{fmt.Sprintf("The end of the log of task %d:", f.Task)}, f.LogTail)
	}
	return &verdict{Message: f.Message, Type: string(f.Cause), Text: EscapeLines(strings.Join(lines, "\n"))}
}

// JUnit is the report's file.
func JUnit(suites []TestSuite) []byte {
	text, _ := xml.MarshalIndent(struct { // plain data
		XMLName xml.Name    `xml:"testsuites"`
		Suites  []TestSuite `xml:"testsuite"`
	}{Suites: suites}, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text)
}

// Markdown sums a job up. All that a task could have written is indented, which
// makes it code whatever it holds.
func Markdown(job client.JobSummary, why client.Explanation, now time.Time) string {
	text := "### " + Result(job) + "\n\n"
	for line := range strings.Lines(Why(why, Screen{}, now)) {
		text += "    " + line
	}
	return text + "\n"
}
