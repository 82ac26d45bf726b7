package clusterfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

func (e *editor) findQueue(name string) (model.Queue, error) {
	return find("queue", e.current.Queues, func(q model.Queue) string { return q.Name }, name)
}

func (e *editor) putQueue(q model.Queue, message string) {
	e.queue("queue", q)
	e.file.Queues = []model.Queue{q}
	e.message = "queue " + q.Name + " " + message
}

// openQueue makes a queue that is missing, because a job that is run again may wait in one that was removed.
func (e *editor) openQueue(name string) error {
	message := "is open"
	q, err := e.findQueue(name)
	if err != nil {
		q = model.Queue{Name: name, Weight: defaultWeight}
		message = "is open; there was none of this name, so it was made with the defaults"
	}
	q.State = model.QueueUp
	e.putQueue(q, message)
	return nil
}

func (e *editor) closeQueue(name string) error {
	q, err := e.findQueue(name)
	if err != nil {
		return err
	}
	q.State = model.QueueDown
	e.putQueue(q, "is closed: it accepts jobs, but starts none")
	return nil
}

func (e *editor) setQueue(edit model.QueueEdit) error {
	q, err := e.findQueue(edit.Name)
	if err != nil {
		return err
	}
	rules, err := e.setLimits(&q, edit)
	if err != nil {
		return err
	}
	if edit.MaxRunDuration != nil {
		rules = append(rules, e.setMaxRunDuration(&q, *edit.MaxRunDuration))
	}
	if edit.Nodes != nil {
		rules = append(rules, setNodes(&q, *edit.Nodes))
	}
	if edit.MaxPriority != nil {
		q.MaxPriority = edit.MaxPriority
		rules = append(rules, fmt.Sprint("a maxPriority of ", *q.MaxPriority))
	}
	if edit.DefaultMemoryMiBPerCPU != nil {
		rules = append(rules, setDefaultMemory(&q, *edit.DefaultMemoryMiBPerCPU))
	}
	selector := q.NodeSelector
	q.NodeSelector = maps.Clone(selector)
	for _, key := range slices.Compact(slices.Sorted(slices.Values(edit.NoNodeSelector))) {
		if _, has := selector[key]; !has {
			return errNoKey(q, "nodeSelector", key, selector)
		}
		delete(q.NodeSelector, key)
		rules = append(rules, "no "+key+" in its nodeSelector")
	}
	if len(rules) == 0 {
		return model.InvalidArgument.Errorf("the edit of queue %s names nothing to change", q.Name)
	}
	e.putQueue(q, "has "+joinAnd(rules))
	return nil
}

// setLimits changes a queue's limits, and returns the new rules in words.
func (e *editor) setLimits(q *model.Queue, edit model.QueueEdit) (rules []string, err error) {
	limits := map[string]float64{}
	maps.Copy(limits, q.Limits)
	named := map[string]bool{}
	canonical := func(spelling string) string {
		key := limitKey(spelling)
		if named[key] {
			e.Failf(syntax.Join("queue.limits", key), "is named twice")
		}
		named[key] = true
		return key
	}
	for _, spelling := range slices.Sorted(maps.Keys(edit.Limits)) {
		key := canonical(spelling)
		limits[key] = edit.Limits[spelling]
		rules = append(rules, "a limit of "+model.FormatAmount(limits[key])+" "+key)
	}
	for _, spelling := range edit.NoLimits {
		key := canonical(spelling)
		if _, has := q.Limits[key]; !has {
			return nil, errNoKey(*q, "limits", spelling, q.Limits)
		}
		delete(limits, key)
		rules = append(rules, "no limit on "+key)
	}
	if len(limits) > maxItems {
		e.Failf("queue.limits", "%v", tooMany(len(limits)))
	}
	q.Limits = limits
	return rules, nil
}

func (e *editor) setMaxRunDuration(q *model.Queue, limit model.Duration) (rule string) {
	if limit < 0 || time.Duration(limit) > syntax.MaxDuration {
		e.Failf("queue.maxRunDuration", "%v", syntax.ErrDurationRange)
	}
	q.MaxRunDuration = limit
	if limit == 0 {
		return "no time limit"
	}
	return "a time limit of " + limit.Exact()
}

func setNodes(q *model.Queue, list string) (rule string) {
	q.Nodes = strings.TrimSpace(list)
	if q.Nodes == "" {
		return "no list of nodes"
	}
	return "the nodes " + q.Nodes
}

func setDefaultMemory(q *model.Queue, mibPerCPU int64) (rule string) {
	q.DefaultMemoryMiBPerCPU = mibPerCPU
	if mibPerCPU == 0 {
		return "no default for memory"
	}
	return fmt.Sprintf("a default of %d MiB for each CPU", mibPerCPU)
}

func errNoKey[V any](q model.Queue, field, key string, entries map[string]V) error {
	keys := slices.Collect(maps.Keys(entries))
	return model.NotFound.Errorf("queue %s has no %s in its %s; it has %s", q.Name, syntax.Quote(key), field, listNames(keys))
}
