package model

import "slices"

// Topic is where the messages for one of a job's pubsubTopics go. One of Webhook and PubSub is set.
type Topic struct {
	Name    string   `json:"name"` // projects/P/topics/T
	Webhook *Webhook `json:"webhook,omitempty"`
	PubSub  *PubSub  `json:"pubsub,omitempty"`
}

// Webhook is a URL to which each message is posted.
type Webhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret"` // the name of the secret version that signs the messages
}

// PubSub is a topic of Google Cloud Pub/Sub.
type PubSub struct {
	Topic    string `json:"topic,omitempty"`    // by default, the one of the same name
	Endpoint string `json:"endpoint,omitempty"` // a URL in place of Google's
}

// Topic returns the topic of that name, or nil if there is none.
func (c *ClusterConfig) Topic(name string) *Topic {
	if at := slices.IndexFunc(c.Topics, func(t Topic) bool { return t.Name == name }); at >= 0 {
		return &c.Topics[at]
	}
	return nil
}

// Subscription is one of a job's notifications.
type Subscription struct {
	Topic   string `json:"topic"`
	OfTasks bool   `json:"ofTasks,omitempty"`
	State   string `json:"state,omitempty"` // empty for every change
}
