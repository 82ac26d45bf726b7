package candorapi

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// taskOf is the job and the task that a request's path names.
func (a *API) taskOf(r *rest.Request) (*store.Job, int, error) {
	job, err := a.Store.Job(r.Context(), r.JobName(), store.WithDemand)
	task, _ := strconv.Atoi(r.Path("task")) // checked against the document
	if err == nil && task >= job.Tasks.Total() {
		err = noTask(job, task)
	}
	return job, task, err
}

func attach(r *rest.Request, contentType, extension string, task int) {
	header := r.Writer.Header()
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%d.%s"`, r.JobName().ID, task, extension))
}

func (a *API) findLogTail(r *rest.Request) (any, error) {
	job, task, err := a.taskOf(r)
	if err != nil {
		return nil, err
	}
	position, err := a.Store.LogTail(r.Context(), job.Number, task)
	return object{"cursor": strconv.FormatInt(position, 10)}, err
}

// downloadLog holds one page at a time.
func (a *API) downloadLog(r *rest.Request) (any, error) {
	job, task, err := a.taskOf(r)
	if err != nil {
		return nil, err
	}
	attach(r, "text/plain; charset=utf-8", "log", task)
	control := http.NewResponseController(r.Writer)
	for q := (store.LogQuery{Job: job.Number, Task: &task}); ; {
		entries, end, more, err := a.Store.Logs(r.Context(), q)
		_ = control.SetWriteDeadline(time.Now().Add(readerPatience)) // every writer here has one
		for i := 0; i < len(entries) && err == nil; i++ {
			_, err = r.Writer.Write(entries[i].Data)
		}
		if err != nil {
			panic(http.ErrAbortHandler) // so that a part is not taken for the whole
		}
		if q.After = end; !more {
			return rest.Written{}, nil
		}
	}
}

func (a *API) downloadProfile(r *rest.Request) (any, error) {
	job, task, err := a.taskOf(r)
	if err != nil {
		return nil, err
	}
	series, _, err := a.Store.Series(r.Context(), job.Number, task, task)
	if err != nil {
		return nil, err
	}
	var file profile.File
	file.Add(profile.Latest(series), int((job.Demand.PerTask.CPUMilli+999)/1000), false)
	var content []byte
	contentType, extension := "application/x-hdf5", "h5"
	if r.Query.Get("format") == "csv" {
		var text bytes.Buffer
		err = profile.WriteSamples(&text, file.Tables())
		content, contentType, extension = text.Bytes(), "text/csv; charset=utf-8", "csv"
	} else {
		content, err = file.Marshal()
	}
	if err != nil {
		return nil, err
	}
	attach(r, contentType, extension, task)
	_, _ = r.Writer.Write(content) // the caller has gone
	return rest.Written{}, nil
}
