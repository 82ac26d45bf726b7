package cli

import (
	"cmp"
	"context"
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
		jobs, err := a.listJobs(ctx, withStates(filter, states), last)
		if err != nil {
			return err
		}
		slices.Reverse(jobs)
		if a.json {
			return a.printJSON(client.JobSummaryPage{Jobs: jobs})
		}
		return a.print(view.Jobs(jobs, a.project == "-" || a.location == "-", time.Now()))
	})
	addStateFlag(cmd, &states, "queued", "scheduled", "running", "succeeded", "failed", "cancelled")
	cmd.Flags().StringVar(&filter, "filter", "", "keep to the jobs that meet a `condition`, such as labels.team=ml")
	cmd.Flags().BoolVarP(&all, "all", "A", false, "list every project and location")
	cmd.Flags().UintVarP(&last, "last", "n", 0, "list only the newest `N`")
	return a.withJSONFlag(cmd)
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

// listJobs returns up to limit jobs, the newest first. A limit of 0 means all of them.
func (a *app) listJobs(ctx context.Context, filter string, limit uint) ([]client.JobSummary, error) {
	var pages []*client.JobSummaryPage
	var decoders errgroup.Group
	params := &client.ListJobSummariesParams{Filter: optional(filter), OrderBy: new("create_time desc")}
	remaining := cmp.Or(limit, math.MaxUint)
	for remaining > 0 {
		pageSize := min(remaining, maxSummaryPage)
		remaining -= pageSize
		params.PageSize = new(int(pageSize))
		body, err := client.Read(a.api.ListJobSummaries(ctx, a.project, a.location, params))
		if err != nil {
			return nil, err
		}
		// Only the token is decoded here, so that the next request need not wait for the rest.
		var next struct{ NextPageToken string }
		if err := fastjson.Unmarshal(body, &next); err != nil {
			return nil, err
		}
		page := &client.JobSummaryPage{}
		pages = append(pages, page)
		decoders.Go(func() error { return fastjson.Unmarshal(body, page) })
		if next.NextPageToken == "" {
			break
		}
		params.PageToken = &next.NextPageToken
	}
	err := decoders.Wait()
	jobs := make([]client.JobSummary, 0, len(pages)*len(pages[0].Jobs))
	for _, page := range pages {
		jobs = append(jobs, page.Jobs...)
	}
	return jobs, err
}
