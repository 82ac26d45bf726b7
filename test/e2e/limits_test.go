package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/test/rig"
)

// The caps are far above what is needed. They turn a cost that explodes into a failure.
func TestEachLimitHoldsUnderACapOnMemoryAndTime(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	for resource, most := range map[int]uint64{unix.RLIMIT_DATA: uint64(statusMiB(s.PID(), "VmData")+2048) << 20, unix.RLIMIT_CPU: 300} {
		equal(t, "setting a cap", unix.Prlimit(s.PID(), resource, &unix.Rlimit{Cur: most, Max: most}, nil), nil)
	}
	list := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
		}
		return strings.Join(items, ", ")
	}
	jobs := s.Parent() + "/jobs"
	for i := range 5 {
		s.Submit(fmt.Sprint("first", i), held)
	}
	s.Do("cancel", "first4") // a wait for it returns at once
	job := func(format string) func(int) (string, string) {
		return func(n int) (string, string) { return jobs, rig.Job("true", fmt.Sprintf(format, n)) }
	}
	filter := func(text string) (string, string) { return jobs + "?filter=" + url.QueryEscape(text), "" }
	options := func(text string) (string, string) {
		return jobs, rig.Job("", runnables("{container: {imageUri: busybox, options: "+text+"}}"))
	}
	read := func(format string) func(int) (string, string) {
		return func(n int) (string, string) { return "/candor" + jobs + fmt.Sprintf(format, n), "" }
	}
	const apply = "/candor/v1/cluster:apply"
	for name, limit := range map[string]struct {
		most    int
		request func(n int) (path, body string)
	}{
		"a job's size": {1 << 20, func(n int) (string, string) { return jobs, rig.Job(strings.Repeat("x", n-len(rig.Job("")))) }},
		"tasks":        {100_000, job("taskCount: %d")},
		"host lists":   {10_000, job("candor: {excludeNodes: 'n[1-%d]'}")},
		"devices":      {1024, job("candor: {devices: {gpu: %d}}")},
		"durations":    {3650, job("maxRunDuration: %dd")},
		"labels":       {63, func(n int) (string, string) { return jobs, rig.Job("true", "labels: {"+list(n, "k#: v")+"}") }},
		"the VMs' labels": {61, func(n int) (string, string) {
			return jobs, rig.Job("true", "allocationPolicy: {labels: {"+list(n, "k#: v")+"}}")
		}},
		"options":     {64 << 10, func(n int) (string, string) { return options("-e A=" + strings.Repeat("x", n-5)) }},
		"their ports": {4096, func(n int) (string, string) { return options(fmt.Sprint("--expose 1-", n)) }},
		"Google's dependencies": {4, func(n int) (string, string) {
			return jobs, rig.Job("true", "dependencies: [{items: {"+list(n, "first#: SUCCEEDED")+"}}]")
		}},
		"dependencies": {1000, func(n int) (string, string) {
			return jobs, rig.Job("true", "candor: {after: ["+list(n, "{job: first0}")+"]}")
		}},
		"a cluster file's size": {1 << 20, func(n int) (string, string) { return apply, "queues: {name: q0}" + strings.Repeat(" ", n-18) }},
		"queues":                {10_000, func(n int) (string, string) { return apply, "queues: [" + list(n, "{name: q#}") + "]" }},
		"their host lists":      {100_000, func(n int) (string, string) { return apply, fmt.Sprintf("queues: [{name: q0, nodes: 'n[1-%d]'}]", n) }},
		"a page of summaries":   {10_000, read("?pageSize=%d")},
		"a wait":                {60, read("/first4:wait?timeout=%ds")},
		"filters":               {2048, func(n int) (string, string) { return filter("uid=" + strings.Repeat("x", n-4)) }},
		"their depth": {32, func(n int) (string, string) {
			return filter(strings.Repeat("(", n) + "uid=x" + strings.Repeat(")", n))
		}},
	} {
		for n, want := range map[int]int{limit.most: http.StatusOK, limit.most + 1: http.StatusBadRequest} {
			path, body := limit.request(n)
			method := http.MethodPost
			if body == "" {
				method = http.MethodGet
			}
			if status, answer := s.Call(method, path, body); status != want {
				t.Errorf("%s at %d: %d %.300s", name, n, status, answer)
			}
		}
	}
	for n, code := range map[int]int{64 << 10: 0, 64<<10 + 1: 2} {
		exits(t, s.Try(strings.Repeat("\x00", n), "secret", "set", "large"), code)
	}
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, list(8, fmt.Sprint("*a", i-1)))
	}
	for _, file := range []string{aliases, strings.Repeat("[", 1<<20), strings.Repeat(`{"a":`, 200_000), strings.Repeat("- ", 500_000)} {
		refused(t, s.Client, http.MethodPost, jobs, file, http.StatusBadRequest)
	}
	s.Submit("last", held)
}
