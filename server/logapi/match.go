package logapi

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/logging/apiv2/loggingpb"
	level "google.golang.org/genproto/googleapis/logging/type"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/store"
)

type (
	entry     = *loggingpb.LogEntry
	predicate func(entry) bool
)

func compile(expr filter.Expr) (predicate, error) {
	switch e := expr.(type) {
	case filter.And:
		all, err := compileEach(e)
		return func(e entry) bool { return !slices.ContainsFunc(all, func(p predicate) bool { return !p(e) }) }, err
	case filter.Or:
		options, err := compileEach(e)
		return func(e entry) bool { return slices.ContainsFunc(options, func(p predicate) bool { return p(e) }) }, err
	case filter.Not:
		inner, err := compile(e.Expr)
		return func(e entry) bool { return !inner(e) }, err
	case filter.Comparison:
		return compare(e)
	}
	return func(entry) bool { return true }, nil
}

func compileEach(exprs []filter.Expr) (all []predicate, err error) {
	all = make([]predicate, len(exprs))
	for i := 0; i < len(exprs) && err == nil; i++ {
		all[i], err = compile(exprs[i])
	}
	return all, err
}

func compare(c filter.Comparison) (predicate, error) {
	switch field := filter.Fold(c.Path); {
	case c.Operator == filter.Call && field == "logid":
		return func(e entry) bool { return path.Base(e.GetLogName()) == c.Value }, nil
	case c.Operator == filter.Call && field != "search":
		return nil, model.InvalidArgument.Errorf("filter: the function %s is not supported; use log_id or SEARCH", c.Path[0])
	case c.Operator == filter.Call || len(c.Path) == 0:
		wanted := strings.ToLower(c.Value)
		return func(e entry) bool { return strings.Contains(strings.ToLower(allText(e)), wanted) }, nil
	case field == "timestamp":
		at, err := parseTime(c.Value)
		return func(e entry) bool { return ordered(c.Operator, e.GetTimestamp().AsTime().Compare(at)) }, cmp.Or(err, orders(c))
	case field == "severity":
		name, err := filter.Comparison{Path: c.Path, Operator: filter.Equal, Value: c.Value}.Enum(level.LogSeverity_value)
		return func(e entry) bool {
			return ordered(c.Operator, int(int32(e.GetSeverity())-level.LogSeverity_value[name]))
		}, cmp.Or(err, orders(c))
	}
	read, err := textField(c)
	holds, testErr := test(c)
	return func(e entry) bool {
		text, present := read(e)
		return present && holds(text)
	}, cmp.Or(err, testErr)
}

func orders(c filter.Comparison) error {
	if c.Operator == filter.Matches || c.Operator == filter.Differs {
		return model.InvalidArgument.Errorf("filter: %s is not compared with %s", c.Path[0], c.Operator)
	}
	return nil
}

func ordered(operator filter.Operator, sign int) bool {
	switch {
	case operator == filter.NotEqual:
		return sign != 0
	case sign == 0:
		return operator != "<" && operator != ">"
	}
	return sign < 0 && operator[0] == '<' || sign > 0 && operator[0] == '>'
}

func parseTime(text string) (at time.Time, err error) {
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05.999999999Z0700", time.DateOnly} {
		if at, err = time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return at, model.InvalidArgument.Errorf(`filter: %q is not a time such as "2026-01-02T03:04:05Z"`, text)
}

// test ignores letter case, but in a regular expression, as Google does.
func test(c filter.Comparison) (func(string) bool, error) {
	wanted := strings.ToLower(c.Value)
	switch c.Operator {
	case filter.Matches, filter.Differs:
		pattern, err := regexp.Compile(c.Value)
		if err != nil {
			return nil, model.InvalidArgument.Errorf("filter: %v", err)
		}
		return func(text string) bool { return pattern.MatchString(text) == (c.Operator == filter.Matches) }, nil
	case filter.Has:
		return func(text string) bool { return wanted == "*" || strings.Contains(strings.ToLower(text), wanted) }, nil
	}
	number, notNumber := strconv.ParseFloat(wanted, 64)
	return func(text string) bool {
		if n, err := strconv.ParseFloat(text, 64); err == nil && notNumber == nil {
			return ordered(c.Operator, cmp.Compare(n, number))
		}
		return ordered(c.Operator, strings.Compare(strings.ToLower(text), wanted))
	}, nil
}

func textField(c filter.Comparison) (func(entry) (string, bool), error) {
	always := func(get func(entry) string) func(entry) (string, bool) {
		return func(e entry) (string, bool) { return get(e), true }
	}
	last := c.Path[len(c.Path)-1]
	switch field, parent := filter.Fold(c.Path), filter.Fold(c.Path[:len(c.Path)-1]); {
	case field == "logname":
		return always(entry.GetLogName), nil
	case field == "insertid":
		return always(entry.GetInsertId), nil
	case field == "resource.type":
		return always(func(e entry) string { return e.GetResource().GetType() }), nil
	case field == "textpayload":
		return func(e entry) (string, bool) { return e.GetTextPayload(), e.GetJsonPayload() == nil }, nil
	case parent == "labels":
		return func(e entry) (text string, ok bool) { text, ok = e.GetLabels()[last]; return text, ok }, nil
	case parent == "resource.labels":
		return func(e entry) (text string, ok bool) { text, ok = e.GetResource().GetLabels()[last]; return text, ok }, nil
	case filter.Fold(c.Path[:1]) == "jsonpayload":
		return func(e entry) (string, bool) {
			value := structpb.NewStructValue(e.GetJsonPayload())
			for _, key := range c.Path[1:] {
				value = value.GetStructValue().GetFields()[key]
			}
			return fmt.Sprint(value.AsInterface()), value != nil && e.GetJsonPayload() != nil
		}, nil
	}
	return nil, c.Unknown("logName, timestamp, severity, textPayload, jsonPayload.KEY, labels.KEY, resource.type, resource.labels.KEY and insertId")
}

// allText is what a bare value is looked for in.
func allText(e entry) string {
	parts := []string{e.GetTextPayload(), e.GetLogName(), e.GetResource().GetType()}
	if object := e.GetJsonPayload(); object != nil {
		parts[0] = fmt.Sprint(object.AsMap())
	}
	for _, value := range e.GetLabels() {
		parts = append(parts, value)
	}
	return strings.Join(parts, "\n")
}

// narrow lets the database rule out what a filter could not match.
func narrow(q *store.LogSearch, expr filter.Expr) {
	switch e := expr.(type) {
	case filter.And:
		for _, part := range e {
			narrow(q, part)
		}
	case filter.Comparison:
		at, _ := parseTime(e.Value) // compile has refused a bad one
		switch field := filter.Fold(e.Path); {
		case field == "timestamp" && e.Operator[0] == '>':
			q.Since = at
		case field == "timestamp" && e.Operator[0] == '<':
			q.Until = at
		case e.Operator != filter.Equal:
		case field == "labels.jobuid" || field == "resource.labels.jobid":
			q.UID = strings.ToLower(e.Value)
		case field == "labels.taskid" && strings.Contains(e.Value, "-group0-"):
			q.UID = strings.ToLower(e.Value[:strings.LastIndex(e.Value, "-group0-")])
		}
	}
}
