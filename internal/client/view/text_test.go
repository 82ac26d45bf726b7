package view

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/mattn/go-runewidth"
	"go.yaml.in/yaml/v4"

	"github.com/candor-batch/candor/openapi/client"
)

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`plain "é" 数 \n`: `plain "é" 数 \n`,
		"\x1b[31mred":    `\x1b[31mred`,
		"a\r\nb\tc":      `a\r\nb\tc`,
		"\u009b\u202e":   `\u009b\u202e`,
		"\xff\ufffd":     `\xff` + "\ufffd",
	} {
		same(t, Escape(text), want)
	}
}

func TestStreamEscaperDoesNotDependOnWhereTheStreamIsCut(t *testing.T) {
	const stream = "é数\t1%\r2%\r\n\x1b[2J\xe6"
	for cut := range len(stream) {
		var escaper StreamEscaper
		got := string(escaper.Add([]byte(stream[:cut]), false)) + string(escaper.Add([]byte(stream[cut:]), true))
		same(t, got, "é数\t1%\n2%\n"+`\x1b[2J\xe6`)
	}
}

func TestDocumentsGiveBackTheirText(t *testing.T) {
	for _, text := range []string{"1.10", "no", "null", "", " lead", "a: b", "# c", "one\ntwo\n", "end \n\n", "\x1b\u009b\u202e\U000e0001", "tab\tbed\n"} {
		data, err := json.Marshal(map[string]string{"k": text})
		if err != nil {
			t.Fatal(err)
		}
		document, err := YAML(data)
		if err != nil {
			t.Fatal(err)
		}
		for _, form := range []struct {
			text   string
			decode func([]byte, any) error
		}{{document, yaml.Unmarshal}, {string(EscapeJSON(data)), json.Unmarshal}} {
			var got map[string]any
			if err := form.decode([]byte(form.text), &got); err != nil {
				t.Fatal(err)
			}
			same(t, got, map[string]any{"k": text})
			same(t, EscapeLines(form.text), form.text)
		}
	}
}

func TestTablesLineUpOnTheScreen(t *testing.T) {
	table := newTable("A", "B", "C")
	table.add("数据", "", 1)
	table.add("x\ny", "z", 2)
	same(t, table.String(), "A     B  C\n数据  -  1\nx\\ny  z  2\n")
}

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0ms", 999 * time.Millisecond: "999ms", 59_990 * time.Millisecond: "59.9s",
		61 * time.Second: "1m01s", 90 * time.Minute: "1h30m", 49 * time.Hour: "2d01h",
	} {
		same(t, span(d), want)
	}
}

func TestProgressBar(t *testing.T) {
	job := client.JobSummary{Name: "jobs/train", State: client.JobStateRunning, Tasks: client.TaskCounts{Pending: 48, Running: 2, Succeeded: 45, Failed: 5}}
	same(t, ProgressBar(job, "", 100), []string{"[##########=         ] 45 of 100 tasks succeeded, 2 running, 5 failed  RUNNING  train"})
	for width := 10; width < 100; width++ {
		for _, line := range ProgressBar(job, strings.Repeat("数据 wait\n", 30), width) {
			if runewidth.StringWidth(line) >= width || strings.Contains(line, "\n") {
				t.Fatalf("%q takes more than one row of %d columns", line, width)
			}
		}
	}
}
