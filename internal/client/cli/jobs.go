package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	fastjson "github.com/segmentio/encoding/json"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

const (
	// maxPage is the largest page of Google's list methods that the server gives.
	maxPage = 1000
	// maxSummaryPage is below the server's limit on purpose: with several pages, the
	// server prepares the next while the client decodes the last.
	maxSummaryPage = 2000
)

func (a *app) jobsCommand() *cobra.Command {
	var (
		states []string
		filter string
		all    bool
		last   uint
	)
	cmd := a.command("jobs", "List jobs, the newest last", func(ctx context.Context, _ []string) error {
		if all {
			a.project, a.location = "-", "-"
		}
		if a.json {
			return a.printJobsAsJSON(ctx, withStates(filter, states), last)
		}
		table := view.NewJobTable(a.project == "-" || a.location == "-", time.Now())
		if err := a.listJobs(ctx, withStates(filter, states), last, table.Add); err != nil {
			return err
		}
		return a.print(table.String())
	})
	addStateFlag(cmd, &states, "queued", "scheduled", "running", "succeeded", "failed", "cancelled")
	cmd.Flags().StringVar(&filter, "filter", "", "keep to the jobs that meet a `condition`, such as labels.team=ml")
	cmd.Flags().BoolVarP(&all, "all", "A", false, "list every project and location")
	cmd.Flags().UintVarP(&last, "last", "n", 0, "list only the newest `N`")
	return a.withJSONFlag(cmd)
}

func (a *app) printJobsAsJSON(ctx context.Context, filter string, limit uint) error {
	jobs := []client.JobSummary{}
	if err := a.listJobs(ctx, filter, limit, func(job client.JobSummary) { jobs = append(jobs, job) }); err != nil {
		return err
	}
	slices.Reverse(jobs)
	return a.printJSON(client.JobSummaryPage{Jobs: jobs})
}

func addStateFlag(cmd *cobra.Command, states *[]string, offered ...string) {
	cmd.Flags().StringSliceVar(states, "state", nil, "keep to these `states`, such as running,failed")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(offered, cobra.ShellCompDirectiveNoFileComp)))
}

// withStates narrows a filter to some states.
func withStates(filter string, states []string) string {
	terms := make([]string, len(states))
	for i, state := range states {
		terms[i] = "status.state=" + strconv.Quote(strings.ToUpper(strings.TrimSpace(state)))
	}
	anyState := strings.Join(terms, " OR ")
	if filter == "" || anyState == "" {
		return filter + anyState
	}
	return fmt.Sprintf("(%s) AND (%s)", filter, anyState)
}

// listJobs visits up to limit jobs, the newest first. A limit of 0 means all of them.
func (a *app) listJobs(ctx context.Context, filter string, limit uint, visit func(client.JobSummary)) error {
	bodies := make(chan []byte)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(bodies)
		return a.fetchJobPages(ctx, filter, limit, bodies)
	})
	group.Go(func() error {
		// The pages share one slice, and their strings point into the bodies. Fresh memory would take a third of the time.
		var page client.JobSummaryPage
		for body := range bodies {
			clear(page.Jobs)
			page.Jobs = slices.Grow(page.Jobs[:0], bytes.Count(body, []byte(`"uid"`)))
			rest, err := fastjson.Parse(body, &page, fastjson.DontCopyString)
			if err == nil && len(rest) > 0 {
				err = errors.New("it goes on after its end")
			}
			if err != nil {
				return fmt.Errorf("read the server's answer: %w", err)
			}
			for _, job := range page.Jobs {
				visit(job)
			}
		}
		return nil
	})
	return group.Wait()
}

// fetchJobPages sends the body of each page to a channel.
func (a *app) fetchJobPages(ctx context.Context, filter string, limit uint, bodies chan<- []byte) error {
	params := &client.ListJobSummariesParams{Filter: optional(filter), OrderBy: new("create_time desc")}
	remaining := cmp.Or(limit, math.MaxUint)
	for remaining > 0 {
		pageSize := min(remaining, maxSummaryPage)
		remaining -= pageSize
		params.PageSize = new(int(pageSize))
		body, err := client.Read(a.api.ListJobSummaries(ctx, a.project, a.location, params))
		if err != nil {
			return err
		}
		select {
		case bodies <- body:
		case <-ctx.Done():
			return ctx.Err()
		}
		token, err := nextPageToken(body)
		if err != nil {
			return fmt.Errorf("read the server's answer: %w", err)
		}
		if token == "" {
			break
		}
		params.PageToken = &token
	}
	return nil
}

// nextPageToken decodes only that field of a page, so that the next request need not wait for the rest.
// The key cannot be part of a job's text, where each quote is escaped.
func nextPageToken(body []byte) (token string, err error) {
	key := []byte(`"nextPageToken":`)
	if at := bytes.LastIndex(body, key); at >= 0 {
		_, err = fastjson.Parse(body[at+len(key):], &token, 0)
	}
	return token, err
}
