package kube

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/candor-batch/candor/internal/model"
)

func TestAnEvictionIsFoundWhereverKubernetesTellsOfIt(t *testing.T) {
	const why = "The node was low on resource: memory"
	disruption := []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Message: why}}
	in := func(status corev1.PodStatus) *corev1.Pod { return &corev1.Pod{Status: status} }
	for where, p := range map[string]*pod{
		"status":    {seen: in(corev1.PodStatus{Phase: corev1.PodSucceeded, Reason: "Evicted", Message: why})},
		"condition": {seen: in(corev1.PodStatus{Phase: corev1.PodSucceeded, Conditions: disruption})},
		"event":     {seen: in(corev1.PodStatus{Phase: corev1.PodSucceeded}), warning: evictedWarning + why},
	} {
		if end := terminationReasonOf(p, false); end == nil || end.Cause != model.CausePreempted || !strings.Contains(end.Detail, why) {
			t.Errorf("in its %s: %+v", where, end)
		}
	}
	if end := terminationReasonOf(&pod{seen: in(corev1.PodStatus{Phase: corev1.PodRunning, Conditions: disruption})}, false); end != nil {
		t.Errorf("a disruption that may be called off ends the pod: %+v", end)
	}
	if end := terminationReasonOf(&pod{seen: in(corev1.PodStatus{Phase: corev1.PodSucceeded})}, false); end == nil || !end.provisional {
		t.Errorf("an end without a reason is not left open: %+v", end)
	}
}
