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

// Suite returns a job's JUnit suite, with a case for each task. Tasks that failed
// in the same way share their explanation.
func Suite(job client.JobSummary, tasks []Task, why client.Explanation) TestSuite {
	suite := TestSuite{Name: JobID(job.Name), Tests: len(tasks), Time: secondsBetween(job.StartTime, job.EndTime)}
	// If a job failed though none of its tasks did, the failure is shown on the tasks that did not run.
	failedAsAWhole := job.State == client.JobStateFailed && Failures(job.Tasks) == 0
	for _, task := range tasks {
		c := testCase{Name: fmt.Sprint("task ", task.Index), Class: suite.Name}
		var outcome client.Outcome
		if len(task.Attempts) > 0 {
			last := task.Attempts[len(task.Attempts)-1]
			c.Time = secondsBetween(last.StartTime, last.EndTime)
			if last.Outcome != nil {
				outcome = *last.Outcome
			}
		}
		switch {
		case task.Status.State == client.TaskStateSucceeded:
		case task.ShownState() == client.TaskStateFailed || failedAsAWhole:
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

// JUnit renders a JUnit report.
func JUnit(suites []TestSuite) []byte {
	report := struct {
		XMLName xml.Name    `xml:"testsuites"`
		Suites  []TestSuite `xml:"testsuite"`
	}{Suites: suites}
	text, _ := xml.MarshalIndent(report, "", "  ") // Strings and numbers always encode.
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text)
}

// Markdown renders a summary of a job. All that a task could have written is indented,
// which makes it a code block, so that none of it is read as markup.
func Markdown(job client.JobSummary, why client.Explanation, now time.Time) string {
	text := "### " + Result(job) + "\n\n"
	for line := range strings.Lines(Why(why, Screen{}, now)) {
		text += "    " + line
	}
	return text + "\n"
}
