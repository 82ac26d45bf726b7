package candorapi

import (
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/control/outputs"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// These bound the outputs that one server sends at once, each of which holds a file and a buffer.
const (
	maxDownloads        = 512
	maxProjectDownloads = maxDownloads / 2
)

func (a *API) listOutputs(r *rest.Request) (any, error) {
	job, err := a.Store.Job(r.Context(), r.JobName(), store.WithSpec)
	if err != nil {
		return nil, err
	}
	q := outputs.Query{Attempt: optionalInt(r, "attempt")}
	q.FirstTask, q.LastTask, err = tasksInQuery(r, job)
	if err != nil {
		return nil, err
	}
	if err := a.checkAttempt(r.Context(), job, store.LogFilter{Task: optionalInt(r, "task"), Attempt: q.Attempt}); err != nil {
		return nil, err
	}
	q.Size, err = rest.PageSize(r.Int("pageSize"), rest.MaxPageSize)
	if err != nil {
		return nil, err
	}
	pager := rest.NewPager[outputs.Cursor](job.Number, r.Query.Get("task"), r.Query.Get("attempt"))
	q.From, err = pager.Parse(r.Query.Get("pageToken"))
	if err != nil {
		return nil, err
	}
	page, next, err := a.Outputs.List(r.Context(), job, q)
	if next != nil {
		page.NextPageToken = pager.Token(*next)
	}
	return page, err
}

// downloadOutput returns the route's handler, which has limits of its own.
func (a *API) downloadOutput() rest.Handler {
	inAll := rest.NewLimiter(maxDownloads)
	var byProject sync.Map // It has a rest.Limiter for each project that has a job.
	return func(r *rest.Request) (any, error) {
		job, task, err := a.taskInPath(r)
		if err != nil {
			return nil, err
		}
		inProject, _ := byProject.LoadOrStore(job.Name.Project, rest.NewLimiter(maxProjectDownloads))
		for _, limiter := range []rest.Limiter{inProject.(rest.Limiter), inAll} {
			if err := limiter.Acquire(); err != nil {
				return nil, err
			}
			defer limiter.Release()
		}
		return rest.Written{}, a.sendOutput(r, job, task)
	}
}

func (a *API) sendOutput(r *rest.Request, job *store.Job, task int) error {
	object, file, err := a.Outputs.Open(r.Context(), job, task, optionalInt(r, "attempt"), r.Query.Get("path"))
	if err != nil {
		return err
	}
	defer file.Close()
	// A task chooses the content, and a browser sends the console's cookie here. So nothing may be shown or run.
	header := r.Writer.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(object.Name)}))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	header.Set("ETag", strconv.Quote(strconv.FormatInt(object.Generation, 10)))
	http.ServeContent(impatientWriter{r.Writer}, r.Request, "", time.Time{}, io.NewSectionReader(file, 0, object.Size))
	return nil
}

// impatientWriter gives up on a client that stops reading.
type impatientWriter struct{ http.ResponseWriter }

func (w impatientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(readerTimeout)) // every writer here supports one
	return w.ResponseWriter.Write(p)
}
