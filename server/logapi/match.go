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

func compileEach(exprs []filter.Expr) ([]predicate, error) {
	all := make([]predicate, len(exprs))
	for i, expr := range exprs {
		compiled, err := compile(expr)
		if err != nil {
			return nil, err
		}
		all[i] = compiled
	}
	return all, nil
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
		return compareTime(c)
	case field == "severity":
		return compareSeverity(c)
	}
	read, err := textField(c)
	if err != nil {
		return nil, err
	}
	holds, err := textTest(c)
	if err != nil {
		return nil, err
	}
	return func(e entry) bool {
		text, present := read(e)
		return present && holds(text)
	}, nil
}

func compareTime(c filter.Comparison) (predicate, error) {
	at, err := parseTime(c.Value)
	if err != nil {
		return nil, err
	}
	if err := checkOrdering(c); err != nil {
		return nil, err
	}
	return func(e entry) bool { return ordered(c.Operator, e.GetTimestamp().AsTime().Compare(at)) }, nil
}

func compareSeverity(c filter.Comparison) (predicate, error) {
	name, err := filter.Comparison{Path: c.Path, Operator: filter.Equal, Value: c.Value}.Enum(level.LogSeverity_value)
	if err != nil {
		return nil, err
	}
	if err := checkOrdering(c); err != nil {
		return nil, err
	}
	wanted := level.LogSeverity(level.LogSeverity_value[name])
	return func(e entry) bool { return ordered(c.Operator, cmp.Compare(e.GetSeverity(), wanted)) }, nil
}

// checkOrdering refuses the operators of regular expressions.
func checkOrdering(c filter.Comparison) error {
	if c.Operator == filter.Matches || c.Operator == filter.Differs {
		return model.InvalidArgument.Errorf("filter: %s is not compared with %s", c.Path[0], c.Operator)
	}
	return nil
}

// ordered reports whether an operator holds between two values whose comparison gave a sign.
func ordered(operator filter.Operator, sign int) bool {
	switch {
	case operator == filter.NotEqual:
		return sign != 0
	case sign == 0:
		return operator != "<" && operator != ">"
	case sign < 0:
		return operator[0] == '<'
	}
	return operator[0] == '>'
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05.999999999Z0700", time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, model.InvalidArgument.Errorf(`filter: %q is not a time such as "2026-01-02T03:04:05Z"`, text)
}

// textTest ignores letter case except in a regular expression, as Google does.
func textTest(c filter.Comparison) (func(string) bool, error) {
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
		at, _ := parseTime(e.Value) // compile has refused a bad time.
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
