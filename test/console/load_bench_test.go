package console

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// poll is a group of requests that a page repeats.
type poll struct {
	every time.Duration
	paths []string
}

// pollsOf returns the requests of one console. Of every ten consoles, five show the list
// of jobs, four show a running job, and one shows the cluster.
func pollsOf(console int, job string) []poll {
	switch kind := console % 10; {
	case kind < 5:
		return []poll{
			{2 * time.Second, []string{"/candor/v1/projects/-/locations/-/jobs?pageSize=50"}},
			{30 * time.Second, []string{"/candor/v1/filterValues"}},
		}
	case kind < 9:
		return []poll{
			{2 * time.Second, []string{"/candor" + job + ":wait?timeout=0s", "/candor" + job + "/taskStates", "/candor" + job + ":explain"}},
			{15 * time.Second, []string{job}},
		}
	}
	return []poll{
		{5 * time.Second, []string{"/candor/v1/nodes", "/candor/v1/queues", "/candor/v1/machines"}},
		{15 * time.Second, []string{"/candor/v1/quotas", "/candor/v1/reservations"}},
	}
}

// repeat sends the requests until ctx ends. Unlike a real page, it never backs off.
func (p poll) repeat(ctx context.Context, b *testing.B, url, cookie string, phase float64, count *atomic.Int64) {
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	for pause := time.Duration(phase * float64(p.every)); ; pause = p.every {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		for _, path := range p.paths {
			r := rig.Must(http.NewRequest(http.MethodGet, url+path, nil))
			r.Header.Set("Cookie", cookie[len("Cookie: "):])
			response, err := client.Do(r)
			if err != nil {
				b.Error(err)
				return
			}
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
			count.Add(1)
			if response.StatusCode != http.StatusOK {
				b.Errorf("%s: %s", path, response.Status)
			}
		}
	}
}

// Real browsers would take the CPUs from the server, so the benchmark only sends their requests.
func BenchmarkSchedulingBesideAHundredConsoles(b *testing.B) {
	const tasks, consoles = 3000, 100
	s := rig.Start(b)
	cookies := make([]string, consoles)
	for i := range cookies {
		cookies[i] = request(b, "POST", s.Direct+sessionPath, fmt.Sprintf(`{"token": %q}`, s.NewToken("vera", "viewer", ""))).cookie()
	}
	var requests atomic.Int64
	jobs := 0
	tasksPerSecond := func(cookies []string) float64 {
		jobs++
		id := fmt.Sprint("array-", jobs)
		s.Submit(id, rig.Job("true", fmt.Sprint("taskCount: ", tasks)))
		ctx, stop := context.WithCancel(b.Context())
		var open sync.WaitGroup
		for i, cookie := range cookies {
			for _, p := range pollsOf(i, s.JobPath(id)) {
				open.Go(func() { p.repeat(ctx, b, s.Direct, cookie, float64(i)/consoles, &requests) })
			}
		}
		var job model.JobSummary
		for !job.State.Finished() {
			job = rig.Get[model.JobSummary](s.Client, "/candor"+s.JobPath(id)+":wait")
		}
		stop()
		open.Wait()
		equal(b, "tasks that succeeded", job.Tasks.Succeeded, tasks)
		return tasks / job.EndTime.Sub(job.CreateTime).Seconds()
	}
	var alone, watched, slowdowns []float64
	for b.Loop() {
		without, with := tasksPerSecond(nil), tasksPerSecond(cookies)
		alone = append(alone, without)
		watched = append(watched, with)
		slowdowns = append(slowdowns, 100*(1-with/without))
	}
	b.Logf("each pair's slowdown in percent: %.1f", slowdowns)
	b.ReportMetric(median(alone), "tasks/s-alone")
	b.ReportMetric(median(watched), "tasks/s-watched")
	b.ReportMetric(median(slowdowns), "%-slower")
	b.ReportMetric(float64(requests.Load())/float64(len(watched)), "requests/op")
}
