package store

import (
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
)

// LabelScope is the part of a job that carries a label.
type LabelScope string

// The scopes of labels.
const (
	JobLabel        LabelScope = "job"
	AllocationLabel LabelScope = "allocation"
	RunnableLabel   LabelScope = "runnable"
)

// Label is a label by which a job can be found.
type Label struct {
	Scope      LabelScope
	Key, Value string
}

// keyEscaper keeps the key of a runnable's label, which may be any text, apart from its value.
var keyEscaper = strings.NewReplacer("%", "%25", "=", "%3D")

// labelTerm is a label as an element of jobs.labels.
func labelTerm(l Label) string {
	return string(l.Scope) + ":" + keyEscaper.Replace(l.Key) + "=" + l.Value
}

func labelTerms(labels []Label) []string {
	terms := make([]string, len(labels))
	for i, l := range labels {
		terms[i] = labelTerm(l)
	}
	return terms
}

// params gathers a statement's arguments. Users' text gets into SQL by no other way.
type params []any

func (p *params) add(value any) string {
	*p = append(*p, value)
	return "$" + strconv.Itoa(len(*p))
}

func (p *params) condition(expr filter.Expr) (string, error) {
	switch e := expr.(type) {
	case filter.And:
		return p.joined(e, " AND ")
	case filter.Or:
		return p.joined(e, " OR ")
	case filter.Not:
		inner, err := p.condition(e.Expr)
		return "NOT (" + inner + ")", err
	default:
		return p.comparison(expr.(filter.Comparison))
	}
}

func (p *params) joined(exprs []filter.Expr, operator string) (string, error) {
	parts := make([]string, len(exprs))
	for i, e := range exprs {
		part, err := p.condition(e)
		if err != nil {
			return "", err
		}
		parts[i] = part
	}
	return "(" + strings.Join(parts, operator) + ")", nil
}

var labelFields = map[string]LabelScope{
	"labels":                               JobLabel,
	"allocationpolicy.labels":              AllocationLabel,
	"runnables.labels":                     RunnableLabel,
	"taskgroups.taskspec.runnables.labels": RunnableLabel,
}

func (p *params) comparison(c filter.Comparison) (string, error) {
	last := len(c.Path) - 1
	if scope, ok := labelFields[filter.Fold(c.Path[:last])]; ok {
		return p.label(c, Label{Scope: scope, Key: c.Path[last], Value: c.Value})
	}
	switch field := filter.Fold(c.Path); field {
	case "state", "status.state":
		state, err := c.Enum(batchpb.JobStatus_State_value)
		if err != nil {
			return "", err
		}
		return p.compare("s.state", c, state), nil
	case "name":
		return p.text(`'projects/' || j.project || '/locations/' || j.location || '/jobs/' || j.id`, c), nil
	case "id":
		return p.text("j.id", c), nil
	case "number":
		return p.integer("j.number", c, 64)
	case "project":
		return p.text("j.project", c), nil
	case "uid":
		return p.text("j.uid", c), nil
	case "queue":
		return p.text("j.queue", c), nil
	case "owner":
		return p.text("j.owner", c), nil
	case "createtime":
		return p.time("j.create_time", c)
	case "updatetime":
		return p.time("s.update_time", c)
	case "priority":
		return p.integer("j.priority", c, 32)
	default:
		if scope, ok := labelFields[field]; ok && c.Operator == filter.Has {
			return p.hasLabel(scope, c.Value), nil
		}
		return "", c.Unknown("name, id, number, uid, project, status.state, priority, queue, owner, createTime, updateTime, " +
			"labels.KEY, allocationPolicy.labels.KEY and runnables.labels.KEY")
	}
}

func (p *params) label(c filter.Comparison, l Label) (string, error) {
	switch {
	case c.Operator == filter.Has && c.Value == "*":
		return p.hasLabel(l.Scope, l.Key), nil
	case c.Operator == filter.Has || c.Operator == filter.Equal:
		return p.add(labelTerm(l)) + " = ANY (j.labels)", nil
	case c.Operator == filter.NotEqual:
		return p.add(labelTerm(l)) + " <> ALL (j.labels)", nil
	}
	return "", model.InvalidArgument.Errorf("filter: a label is compared with =, != or :, not with %s", c.Operator)
}

func (p *params) hasLabel(scope LabelScope, key string) string {
	return "EXISTS (SELECT FROM unnest(j.labels) term WHERE starts_with(term, " + p.add(labelTerm(Label{Scope: scope, Key: key})) + "))"
}

func (p *params) text(column string, c filter.Comparison) string {
	if c.Operator != filter.Has {
		return p.compare("("+column+")", c, c.Value)
	}
	if c.Value == "*" {
		return "true"
	}
	return "strpos(" + column + ", " + p.add(c.Value) + ") > 0"
}

func (p *params) integer(column string, c filter.Comparison, bits int) (string, error) {
	number, err := strconv.ParseInt(c.Value, 10, bits)
	if err != nil {
		return "", model.InvalidArgument.Errorf("filter: %s is a whole number, not %q", filter.Fold(c.Path), c.Value)
	}
	return p.compare(column, c, number), nil
}

func (p *params) time(column string, c filter.Comparison) (string, error) {
	moment, err := time.Parse(time.RFC3339Nano, c.Value)
	if err != nil {
		return "", model.InvalidArgument.Errorf(`filter: %q is not a time such as "2026-01-02T03:04:05Z" (in a URL, write + as %%2B)`, c.Value)
	}
	return p.compare(column, c, moment), nil
}

func (p *params) compare(column string, c filter.Comparison, value any) string {
	operator := c.Operator
	if operator == filter.Has {
		operator = filter.Equal
	}
	return column + " " + string(operator) + " " + p.add(value)
}
