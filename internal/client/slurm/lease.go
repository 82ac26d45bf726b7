package slurm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

const (
	defaultClientTimeout  = time.Minute
	clientTimeoutVariable = "CANDOR_CLIENT_TIMEOUT"
	// renewalsPerTimeout lets several renewals in a row fail without harm.
	renewalsPerTimeout = 6
)

// clientTimeout is how long an allocation outlives the last word from its client.
func clientTimeout() (time.Duration, error) {
	text := os.Getenv(clientTimeoutVariable)
	if text == "" {
		return defaultClientTimeout, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < model.MinClientTimeout || timeout > model.MaxClientTimeout {
		return 0, misuse{fmt.Errorf("%s must be from 1s to 1h, such as 10m, and not %.40q", clientTimeoutVariable, text)}
	}
	return timeout, nil
}

// lease is a client's hold on its job.
type lease struct {
	api     *client.Client
	job     model.JobName
	timeout time.Duration // 0 for a job that needs no renewals
}

// keepRenewing returns once ctx or the job has ended.
func (l lease) keepRenewing(ctx context.Context) {
	if l.timeout == 0 {
		return
	}
	interval := l.timeout / renewalsPerTimeout
	for wait := interval; sleep(ctx, wait); {
		limited, cancel := context.WithTimeout(ctx, min(2*interval, answerTimeout))
		job, err := client.Decode[model.JobSummary](l.api.RenewJob(limited, l.job.Project, l.job.Location, l.job.ID))
		cancel()
		switch {
		case refusedAs(err, model.NotFound), job.State.Finished():
			return
		case mayPass(err):
			wait = min(interval, time.Second)
		default:
			wait = interval
		}
	}
}

// farewell is how a client ends its job. The zero value says that the client has died.
type farewell struct {
	model.ClientEnd
	Cancels bool
}

// farewellAfter is that of a client whose command has ended. The signal is empty, or a name such as SIGKILL.
func farewellAfter(exitCode int, signal string) (f farewell) {
	f.ExitCode = new(exitCode & 0xff)
	f.Signal, _ = model.ParseSignal(signal) // The code alone stands for a signal that the nodes' system has no name for.
	return f
}

// end may be repeated.
func (l lease) end(ctx context.Context, f farewell) (err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if f.Cancels || l.timeout == 0 {
		_, err = client.Read(l.api.CancelJob(ctx, l.job.Project, l.job.Location, l.job.ID, client.CancelJobJSONRequestBody{}))
	} else {
		request := client.EndRequest{ExitCode: f.ExitCode, Signal: string(f.Signal)}
		_, err = client.Read(l.api.EndJob(ctx, l.job.Project, l.job.Location, l.job.ID, request))
	}
	return err
}

// mayPass reports whether a request has failed in a way that makes it worth sending again.
func mayPass(err error) bool {
	if refusal, refused := errors.AsType[*client.APIError](err); refused {
		return refusal.Code >= http.StatusInternalServerError || refusal.Code == http.StatusTooManyRequests
	}
	return err != nil
}
