package state

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// topics are those that want to hear of a state, each once.
func (m *Machine) topics(j *job, ofTasks bool, state string) (topics []string) {
	for _, s := range j.demand().Notify {
		wanted := s.OfTasks == ofTasks && (s.State == "" || s.State == state)
		reachable := m.config.Topic(s.Topic) != nil && !j.lacks(model.Permission{List: model.AllowTopics, Name: s.Topic})
		if wanted && reachable && !slices.Contains(topics, s.Topic) {
			topics = append(topics, s.Topic)
		}
	}
	return topics
}

// notifyOfJob tells of a job's state, in Google's attributes.
func (m *Machine) notifyOfJob(j *job) {
	for _, topic := range m.topics(j, false, string(j.State)) {
		m.addNotification(Notification{Topic: topic, Attributes: map[string]string{
			"Type":        "JOB_STATE_CHANGED",
			"JobUID":      j.uid,
			"Region":      j.name().Location,
			"JobName":     j.name().String(),
			"NewJobState": string(j.State),
		}})
	}
}

// notifyOfTasks tells of the state of some tasks. The sender completes TaskName and TaskUID with each index.
func (m *Machine) notifyOfTasks(j *job, first, last int, state model.TaskState) {
	for _, topic := range m.topics(j, true, string(state)) {
		m.addNotification(Notification{Topic: topic, Tasks: &TaskRange{First: first, Last: last}, Attributes: map[string]string{
			"Type":         "TASK_STATE_CHANGED",
			"JobUID":       j.uid,
			"Region":       j.name().Location,
			"NewTaskState": string(state),
			"TaskName":     j.name().Group() + "/tasks/",
			"TaskUID":      j.uid + "-group0-",
		}})
	}
}

func (m *Machine) addNotification(n Notification) {
	rows := 1
	if n.Tasks != nil {
		rows = n.Tasks.Last - n.Tasks.First + 1
	}
	m.turn.Changes.Notifications = append(m.turn.Changes.Notifications, n)
	m.turn.bytes += rows * rowBytes
}

// moveTask counts a task's change of state, and tells of it.
func (m *Machine) moveTask(j *job, task int, from, to model.TaskState) {
	j.Tasks.Move(from, to, 1)
	m.notifyOfTasks(j, task, task, to)
	if to == model.TaskUnexecuted && j.parts() != nil {
		j.parts().remove(task / j.demand().PartSize())
	}
	if from == model.TaskPending { // From there on, the task's attempt says more.
		m.tellOfTask(j, task, record.TaskResultOf(to, false, time.Time{}))
	}
}
