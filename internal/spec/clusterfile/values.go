package clusterfile

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

func name(into *string) decoder { return scalar(into, asName) }

func asName(n *syntax.Node) (string, error) {
	text, err := n.AsText()
	return strings.TrimSpace(text), err
}

func asDuration(n *syntax.Node) (model.Duration, error) {
	d, err := n.AsDuration()
	return model.Duration(d), err
}

// asHalfLife refuses 0, which could mean no memory as well as no decay.
func asHalfLife(n *syntax.Node) (model.Duration, error) {
	d, err := asDuration(n)
	if err == nil && time.Duration(d) < time.Second {
		err = errors.New(n.Mismatch(`a duration of at least 1s, such as "7d"`))
	}
	return d, err
}

func asInt(n *syntax.Node) (int64, error) { return n.AsInt(math.MaxInt32) }

func asOptionalInt(n *syntax.Node) (*int, error) {
	i, err := asInt(n)
	return new(int(i)), err
}

func asQueueState(n *syntax.Node) (model.QueueState, error) {
	state := model.QueueState(strings.ToLower(n.Word()))
	if state != model.QueueUp && state != model.QueueDown {
		return "", n.NotOneOf([]string{string(model.QueueUp), string(model.QueueDown)})
	}
	return state, nil
}

// asHostList reads a host list, or joins a list of them into one.
func asHostList(n *syntax.Node) (string, error) {
	if n.Kind != syntax.List {
		return asName(n)
	}
	lists := make([]string, len(n.Children))
	for i := range n.Children {
		list, err := asName(&n.Children[i])
		if err != nil {
			return "", err
		}
		lists[i] = list
	}
	return strings.Join(lists, ","), nil
}

func asMetric(n *syntax.Node) (string, error) {
	metric, err := asName(n)
	return canonicalMetric(metric), err
}

// canonicalMetric gives a quota's metric one spelling, since the metric is part of the quota's name.
func canonicalMetric(metric string) string {
	switch m, _ := model.MeasureOf(metric); {
	case m.Resource == model.ResourceMemory:
		return "MEMORY_MIB"
	case m.Resource != metric:
		return strings.ToUpper(metric)
	}
	return metric
}

func limitKey(key string) string {
	if strings.EqualFold(key, model.LimitCPUs) {
		return model.LimitCPUs
	}
	m, _ := model.MeasureOf(key)
	return m.Resource
}

func verbatim(key string) string { return key }
