//go:build real

package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protojson"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// promise is what a client has been told of a job.
type promise struct {
	name              string // in the records; also its id, unless the server is to make one up
	id, location, uid string
	nameless          bool // only its request id keeps a repeated submission from doubling it
	beats             int  // the lines that a whole run prints
	recorded          bool // its tasks can reach the records
	cancelled         bool // a cancel was acknowledged
	stopped           bool // no retry or requeue can have undone the latest cancel
	retries, requeues requests
	seen              []sighting // in the order in which they were read
}

// requests counts those of one command that the server has not refused.
type requests struct {
	accepted   int
	unanswered int // each may have taken effect, or may yet do so when its wire is mended
}

// possible is how many of the requests can have taken effect at most.
func (r requests) possible() int { return r.accepted + r.unanswered }

// sighting is a state of a job that a client has read.
type sighting struct {
	state   string
	stopped bool // the promise's, at the time
}

func (p *promise) path() string {
	return "/v1/projects/default/locations/" + p.location + "/jobs/" + p.id
}

var impatient = &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{}}

// insist repeats a request, at one server after the other, until it is answered.
func (a *arena) insist(method, path, body string) (status int, answer string) {
	status, answer, _ = a.insistAndCount(method, path, body)
	return status, answer
}

// insistAndCount also tells how often the request was sent, which matters for one that is not idempotent.
func (a *arena) insistAndCount(method, path, body string) (status int, answer string, tries int) {
	rig.Eventually(a.t, method+" "+path+" is answered", func() bool {
		tries++
		request := rig.Must(http.NewRequest(method, "http://"+a.clients[(tries+len(path))%2].Address+path, strings.NewReader(body)))
		request.Header.Set("Authorization", "Bearer "+a.token)
		response, err := impatient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if status, answer = response.StatusCode, string(text); status == http.StatusInternalServerError {
			a.t.Errorf("%s %s: %s", method, path, answer)
		}
		return err == nil && status < http.StatusTooManyRequests
	})
	return status, answer, tries
}

func jobIn(text string) *batchpb.Job {
	job := &batchpb.Job{}
	_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(text), job) // a refusal has no state
	return job
}

// script prints numbered lines, and notes each with its run's name. Its exit code is the last command's.
// It stops sleeping between lines once the job is told to hurry.
func (a *arena) script(p *promise, last string) string {
	note := "true"
	if p.recorded {
		note = fmt.Sprintf(`echo "$BATCH_TASK_INDEX $run $i" >> %s`, a.records.File(p.name))
	}
	return fmt.Sprintf(`read run < /proc/sys/kernel/random/uuid; i=0; while [ $i -lt %d ]; do [ $i = 0 ] || [ -e %s ] || sleep 0.05; i=$((i+1)); %s; echo "$run $i"; done; %s`, p.beats, a.records.File(p.name+".hurry"), note, last)
}

func (a *arena) hurry(p *promise) { a.records.Open(p.name + ".hurry") }

// job is a job file that marks its processes, so that those left over can be found.
func (a *arena) job(script string, settings ...string) string {
	return rig.Job(script, append(settings, "environment: {variables: {ARENA: "+a.records.Path+"}}")...)
}

func (a *arena) submit(p *promise, file string) {
	query := "?requestId=" + uuid.NewString()
	if !p.nameless {
		query += "&jobId=" + p.name
	}
	status, answer := a.insist(http.MethodPost, "/v1/projects/default/locations/"+p.location+"/jobs"+query, file)
	if p.id, p.uid = path.Base(jobIn(answer).GetName()), jobIn(answer).GetUid(); status != http.StatusOK {
		a.t.Errorf("%s was refused: %s", p.name, answer)
	}
}

// resumeNodes is for those that could not launch tasks on a full disk, and have drained themselves.
func (a *arena) resumeNodes() {
	for i := range a.agents {
		a.insist(http.MethodPost, fmt.Sprintf("/candor/v1/nodes/n%d:resume", i), "")
	}
}

func (a *arena) randomJob(random *rand.Rand, p *promise) string {
	retries := fmt.Sprint("maxRetryCount: ", random.IntN(3)*3)
	switch kind := random.IntN(22); {
	case kind < 2:
		p.beats = 1 // so short that they are assigned ahead
		return a.job(a.script(p, "true"), retries, "taskCount: 200")
	case kind < 7:
		return a.job(a.script(p, "true"), retries, fmt.Sprint("taskCount: ", 1+random.IntN(8)))
	case kind < 10:
		p.beats = 100 // it outlasts a lease
		return a.job(a.script(p, "true"), retries)
	case kind < 13:
		return a.job("", retries, "taskCount: 3", runnables("{barrier: {}}", rig.Script(a.script(p, "true")), "{barrier: {}}"))
	case kind < 15:
		return a.job(a.script(p, "[ $BATCH_TASK_RETRY_ATTEMPT -ge 1 ]"), retries, "taskCount: 2")
	case kind < 17:
		return a.job(a.script(p, "sleep 600"), "maxRunDuration: 1s")
	case kind < 19:
		return a.job("", retries, runnables(fmt.Sprintf(`{container: {imageUri: candor-test/busybox, volumes: ["%[1]s:%[1]s"], commands: [sh, -c, %q]}}`, a.records.Path, a.script(p, "true"))))
	}
	p.location, p.recorded = region, false
	return a.job(a.script(p, "true"), "maxRetryCount: 5", machine("machineType: e2-standard-2, provisioningModel: SPOT"))
}

func (a *arena) cancel(p *promise) {
	status, _ := a.insist(http.MethodPost, p.path()+":cancel", `{"requestId": "`+uuid.NewString()+`"}`)
	if status == http.StatusOK {
		p.cancelled = true
		p.stopped = p.retries.unanswered+p.requeues.unanswered == 0
	}
}

// look reads a job's state, and keeps it for the checker.
func (a *arena) look(p *promise) model.JobState {
	_, answer := a.insist(http.MethodGet, p.path(), "")
	state := jobIn(answer).GetStatus().GetState().String()
	p.seen = append(p.seen, sighting{state: state, stopped: p.stopped})
	return model.JobState(state)
}

// load submits, cancels, retries, requeues and reads jobs until ctx ends.
func (a *arena) load(ctx context.Context, random *rand.Rand) (all []*promise) {
	for ctx.Err() == nil {
		p := &promise{name: fmt.Sprint("job", len(all)), nameless: random.IntN(2) == 0, location: "local", beats: 1 + random.IntN(10), recorded: true}
		a.submit(p, a.randomJob(random, p))
		if all = append(all, p); len(all)%10 == 0 {
			a.resumeNodes()
		}
		recent := all[max(0, len(all)-1-random.IntN(5))]
		if random.IntN(8) == 0 {
			a.cancel(recent)
		}
		a.look(recent)
		if random.IntN(3) == 0 {
			older := all[max(0, len(all)-1-random.IntN(10))]
			a.command(older, commands[random.IntN(len(commands))])
			a.look(older)
		}
		time.Sleep(time.Duration(random.IntN(1200)) * time.Millisecond)
	}
	return all
}
