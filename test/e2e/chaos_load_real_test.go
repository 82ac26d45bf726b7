//go:build real

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protojson"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// trackedJob is a job of the load, with all that clients have been told about it.
type trackedJob struct {
	name              string // in the records; also its id, unless the server is to make one up
	id, location, uid string
	project           string // It is empty for the default one.
	nameless          bool   // It is submitted without an id, so only the request id prevents a duplicate.
	beats             int    // the lines that a whole run prints
	recorded          bool   // Its tasks can write to the records folder.
	hasFiles          bool   // It is submitted with a folder, and keeps outputs.
	isLoud            bool   // Its lines are long and random, so that they need new room on a disk.
	cancelled         bool   // a cancel was acknowledged
	stopped           bool   // no retry or requeue can have undone the latest cancel
	retries, requeues requests
	priorities        requests             // the updates to newPriority
	limit             amendment            // the update to newLimit
	signals           map[string]amendment // by name
	echoes            []echo
	seen              []observation // in the order in which they were read
}

// observation is a state of a job that a client has read.
type observation struct {
	state   string
	stopped bool // the job's stopped flag at that time
}

func (j *trackedJob) projectName() string { return cmp.Or(j.project, "default") }

func (j *trackedJob) collection() string {
	return "/v1/projects/" + j.projectName() + "/locations/" + j.location + "/jobs"
}

func (j *trackedJob) path() string { return j.collection() + "/" + j.id }

func jobIn(text string) *batchpb.Job {
	job := &batchpb.Job{}
	_ = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(text), job) // a refusal has no state
	return job
}

// script prints numbered lines, and notes each with its run's name. Its exit code is the last command's.
// It stops sleeping between lines once the job is told to hurry.
func (a *arena) script(j *trackedJob, last string) string {
	note := "true"
	if j.recorded {
		note = fmt.Sprintf(`echo "$BATCH_TASK_INDEX $run $i" >> %s`, a.records.File(j.name))
	}
	var prepare, padding string
	if j.hasFiles {
		prepare = writeResults
	}
	if j.isLoud {
		padding = " $(head -c 6000 /dev/urandom | base64 -w 0)"
	}
	pause := fmt.Sprintf("[ $i = 0 ] || [ -e %s ] || sleep 0.05", a.records.File(j.name+".hurry"))
	return fmt.Sprintf(`read run < /proc/sys/kernel/random/uuid; %si=0; while [ $i -lt %d ]; do %s; i=$((i+1)); %s; echo "$run $i%s"; done; %s`,
		prepare, j.beats, pause, note, padding, last)
}

func (a *arena) hurry(j *trackedJob) { a.records.Open(j.name + ".hurry") }

// job is a job file that marks its processes, so that those left over can be found.
func (a *arena) job(script string, settings ...string) string {
	return rig.Job(script, append(settings, "environment: {variables: {ARENA: "+a.records.Path+"}}")...)
}

func (a *arena) submit(j *trackedJob, file string) {
	if j.hasFiles {
		a.submitWithFiles(j, file)
		return
	}
	query := "?requestId=" + uuid.NewString()
	if !j.nameless {
		query += "&jobId=" + j.name
	}
	status, answer := a.sendUntilAnswered(http.MethodPost, j.collection()+query, file)
	job := jobIn(answer)
	j.id = path.Base(job.GetName())
	j.uid = job.GetUid()
	if status != http.StatusOK {
		a.t.Errorf("%s was refused: %s", j.name, answer)
	}
}

// resumeNodes resumes the nodes that drained themselves because a full disk kept them from launching tasks.
func (a *arena) resumeNodes() {
	for i := range a.agents {
		a.sendUntilAnswered(http.MethodPost, fmt.Sprintf("/candor/v1/nodes/n%d:resume", i), "")
	}
}

func (a *arena) randomJob(random *rand.Rand, j *trackedJob) string {
	retries := fmt.Sprint("maxRetryCount: ", random.IntN(3)*3)
	switch kind := random.IntN(22); {
	case kind < 2:
		j.beats = 1 // These tasks are so short that they are prefetched.
		j.hasFiles = false
		return a.job(a.script(j, "true"), retries, "taskCount: 200")
	case kind < 7:
		return a.job(a.script(j, "true"), retries, fmt.Sprint("taskCount: ", 1+random.IntN(8)))
	case kind < 10:
		j.beats = 100 // This task outlasts a lease.
		j.isLoud = true
		return a.job(a.script(j, "true"), retries)
	case kind < 13:
		return a.job("", retries, "taskCount: 3", runnables("{barrier: {}}", rig.Script(a.script(j, "true")), "{barrier: {}}"))
	case kind < 15:
		return a.job(a.script(j, "[ $BATCH_TASK_RETRY_ATTEMPT -ge 1 ]"), retries, "taskCount: 2")
	case kind < 17:
		return a.job(a.script(j, "sleep 600"), "maxRunDuration: 1s")
	case kind < 19:
		return a.job("", retries, runnables(fmt.Sprintf(`{container: {imageUri: candor-test/busybox, volumes: ["%[1]s:%[1]s"], commands: [sh, -c, %q]}}`, a.records.Path, a.script(j, "true"))))
	}
	return a.vmJob(j)
}

func (a *arena) cancel(j *trackedJob) {
	status, _ := a.sendUntilAnswered(http.MethodPost, j.path()+":cancel", `{"requestId": "`+uuid.NewString()+`"}`)
	if status == http.StatusOK {
		j.cancelled = true
		j.stopped = j.retries.unanswered+j.requeues.unanswered == 0
	}
}

// observe reads a job's state, and keeps it for the checker.
func (a *arena) observe(j *trackedJob) model.JobState {
	_, answer := a.sendUntilAnswered(http.MethodGet, j.path(), "")
	state := jobIn(answer).GetStatus().GetState().String()
	j.seen = append(j.seen, observation{state: state, stopped: j.stopped})
	return model.JobState(state)
}

// load submits, cancels, updates, retries, requeues and reads jobs until ctx ends.
func (a *arena) load(ctx context.Context, random *rand.Rand) (all []*trackedJob) {
	for ctx.Err() == nil {
		j := &trackedJob{name: fmt.Sprint("job", len(all)), nameless: random.IntN(2) == 0, location: "local", beats: 1 + random.IntN(10), recorded: true}
		j.hasFiles = len(all)%3 == 0
		a.submit(j, a.randomJob(random, j))
		all = append(all, j)
		if len(all)%10 == 0 {
			a.resumeNodes()
		}
		recent := all[max(0, len(all)-1-random.IntN(5))]
		if random.IntN(8) == 0 {
			a.cancel(recent)
		}
		if random.IntN(3) == 0 {
			a.reprioritize(recent)
		}
		a.observe(recent)
		if random.IntN(3) == 0 {
			older := all[max(0, len(all)-1-random.IntN(10))]
			a.command(older, commands[random.IntN(len(commands))])
			a.observe(older)
		}
		time.Sleep(time.Duration(random.IntN(1200)) * time.Millisecond)
	}
	return all
}
