package cli

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/syntax"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) usageCommand() *cobra.Command {
	var by, since, until string
	var asCSV bool
	var cmd *cobra.Command
	cmd = a.withJSONFlag(a.commandWithoutProject("usage", "Sum up who has reserved and used what", func(ctx context.Context, _ []string) error {
		params, err := usageParams(model.Grouping(by), since, until, time.Now())
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("project") {
			params.Project = &a.project
		}
		if !asCSV {
			render := func(report model.UsageReport, _ time.Time) string {
				return view.UsageReport(model.Grouping(by), report)
			}
			return show(a, render)(a.api.GetUsage(ctx, params))
		}
		params.Format = new("csv")
		text, err := client.Read(a.api.GetUsage(ctx, params))
		if err != nil {
			return err
		}
		return a.print(view.EscapeLines(string(text)))
	}))
	cmd.Example = "  candor usage --since 30d\n  candor usage --by label:account --since 2026-11 --until 2026-12 --csv"
	cmd.Flags().StringVar(&by, "by", string(model.ByUser), "group by this `field`: user, project, queue, pool or label:KEY")
	cmd.Flags().StringVar(&since, "since", "", "count from this `time` on, such as 2026-11, 2026-11-05, 2026-11-05T14:00:00Z or 30d")
	cmd.Flags().StringVar(&until, "until", "", "count up to this `time`; a date or a month stands for its start")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	groupings := []string{string(model.ByUser), string(model.ByProject), string(model.ByQueue), string(model.ByPool), "label:account"}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(groupings, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func usageParams(by model.Grouping, since, until string, now time.Time) (*client.GetUsageParams, error) {
	if err := by.Check(); err != nil {
		return nil, Usagef("--by: %w", err)
	}
	from, err := parsePastTime(since, now)
	if err != nil {
		return nil, Usagef("--since: %w", err)
	}
	to, err := parsePastTime(until, now)
	if err != nil {
		return nil, Usagef("--until: %w", err)
	}
	if !to.IsZero() && !to.After(from) {
		return nil, Usagef("--until must be later than --since; a date or a month stands for its start")
	}
	return &client.GetUsageParams{By: &[]string{string(by)}, Since: optional(from.UTC()), Until: optional(to.UTC())}, nil
}

var (
	timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-1-2", "2006-1"}
	timeAgo     = lazyregexp.New(`^(?:now)?-?(.*?)(?: ago)?$`)
	calendarAgo = lazyregexp.New(`^(\d{1,3}) ?(w|weeks?|mo|months?)$`)
)

// parsePastTime reads a time as people type it, in the zone of now. An empty text gives the zero time.
func parsePastTime(text string, now time.Time) (time.Time, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	year, month, day := now.Date()
	switch word {
	case "":
		return time.Time{}, nil
	case "now":
		return now, nil
	case "today":
		return time.Date(year, month, day, 0, 0, 0, 0, now.Location()), nil
	case "yesterday":
		return time.Date(year, month, day-1, 0, 0, 0, 0, now.Location()), nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, strings.ToUpper(strings.Replace(word, " ", "T", 1)), now.Location()); err == nil && !t.IsZero() {
			return t, nil
		}
	}
	if t, ok := subtractAge(timeAgo.ReplaceAllString(strings.TrimSpace(text), "$1"), now); ok {
		return t, nil
	}
	return time.Time{}, model.InvalidArgument.Errorf("%.40q is not a time; write it like 2026-11, 2026-11-05, 2026-11-05T14:00:00Z, or 30d for that long ago", text)
}

func subtractAge(age string, now time.Time) (time.Time, bool) {
	if parts := calendarAgo.FindStringSubmatch(age); parts != nil {
		count, _ := strconv.Atoi(parts[1]) // It has three digits at most.
		if strings.HasPrefix(parts[2], "w") {
			return now.AddDate(0, 0, -7*count), true
		}
		return now.AddDate(0, -count, 0), true
	}
	d, err := (&syntax.Node{Kind: syntax.Scalar, Text: age}).AsDuration()
	return now.Add(-d), err == nil
}
