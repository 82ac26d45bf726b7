package engine

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// topics are those that want to hear of a state, each once.
func (t *term) topics(j *job, ofTasks bool, state string) (topics []string) {
	for _, s := range j.place.Demand.Notify {
		wanted := s.OfTasks == ofTasks && (s.State == "" || s.State == state)
		reachable := t.config.Topic(s.Topic) != nil && !j.lacks(model.Permission{List: model.AllowTopics, Name: s.Topic})
		if wanted && reachable && !slices.Contains(topics, s.Topic) {
			topics = append(topics, s.Topic)
		}
	}
	return topics
}

// notifyOfJob and notifyOfTasks write Google's attributes in the transaction of the change.
func (t *term) notifyOfJob(j *job) {
	for _, topic := range t.topics(j, false, string(j.State)) {
		t.changes.NotifyOfJob(topic, t.now, map[string]string{
			"Type": "JOB_STATE_CHANGED", "JobUID": j.uid, "Region": j.name().Location, "JobName": j.name().String(), "NewJobState": string(j.State),
		})
	}
}

func (t *term) notifyOfTasks(j *job, first, last int, state model.TaskState) {
	for _, topic := range t.topics(j, true, string(state)) {
		t.changes.NotifyOfTasks(topic, t.now, map[string]string{
			"Type": "TASK_STATE_CHANGED", "JobUID": j.uid, "Region": j.name().Location, "NewTaskState": string(state),
			"TaskName": j.name().Group() + "/tasks/", "TaskUID": j.uid + "-group0-", // each is completed with the index
		}, first, last)
	}
}

// moveTask counts a task's change of state, and tells of it.
func (t *term) moveTask(j *job, task int, from, to model.TaskState) {
	j.Tasks.Move(from, to, 1)
	t.notifyOfTasks(j, task, task, to)
}
