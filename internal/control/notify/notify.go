// Package notify delivers the messages that the engine has queued for topics. It
// is internal to Candor.
package notify

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/internal/control/vault"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

const (
	// pollInterval is how soon a message leaves. The engine never waits for a courier, nor wakes one.
	pollInterval   = 250 * time.Millisecond
	maxBackOff     = 5 * time.Minute
	requestTimeout = 30 * time.Second
	batchSize      = 100
)

// Courier delivers each topic's messages in order, at least once.
type Courier struct {
	Store  *store.Store
	Vault  *vault.Vault
	Config func() *model.ClusterConfig
	Logger *slog.Logger
}

// Run delivers until ctx ends. Each topic has a goroutine, so a dead receiver holds up no other.
func (c *Courier) Run(ctx context.Context) {
	var workers sync.WaitGroup
	var served sync.Map
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx) // A panic must not wait for the workers for ever.
	defer cancel()
	for sleep(ctx, pollInterval) {
		for _, topic := range c.Config().Topics {
			if _, running := served.LoadOrStore(topic.Name, true); !running {
				workers.Go(func() {
					defer served.Delete(topic.Name)
					c.serve(ctx, topic)
				})
			}
		}
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// message has the form of a Pub/Sub message.
type message struct {
	ID          string            `json:"messageId"`
	PublishTime time.Time         `json:"publishTime"`
	Attributes  map[string]string `json:"attributes"`
}

// sender returns how many of the messages, from the first on, have been taken.
type sender func(context.Context, []message) (int, error)

// serve delivers one topic's messages. It returns when the cluster file changes the topic,
// so that a corrected one is tried at once.
func (c *Courier) serve(ctx context.Context, topic model.Topic) {
	send := c.webhook(topic)
	if topic.PubSub != nil {
		send = pubSub(ctx, topic)
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = pollInterval
	pauses.MaxInterval = maxBackOff
	var retryAt time.Time
	for c.isCurrent(topic) && sleep(ctx, pollInterval) {
		if time.Now().Before(retryAt) {
			continue
		}
		err := c.drain(ctx, topic.Name, send, pauses)
		if err != nil && ctx.Err() == nil {
			retryAt = time.Now().Add(pauses.NextBackOff())
			c.Logger.Warn("a topic's messages cannot be delivered yet", "topic", topic.Name, "error", err)
		}
	}
}

func (c *Courier) isCurrent(topic model.Topic) bool {
	return reflect.DeepEqual(c.Config().Topic(topic.Name), &topic)
}

// drain delivers batches until none is left or one fails. Each success resets the back-off.
func (c *Courier) drain(ctx context.Context, topic string, send sender, pauses backoff.BackOff) error {
	for {
		more, err := c.deliver(ctx, topic, send)
		if err != nil {
			return err
		}
		pauses.Reset()
		if !more {
			return nil
		}
	}
}

// deliver sends one batch, and removes from the queue what the receiver has taken.
func (c *Courier) deliver(ctx context.Context, topic string, send sender) (more bool, err error) {
	queued, err := c.Store.Notifications(ctx, topic, batchSize)
	if len(queued) == 0 {
		return false, err
	}
	messages := make([]message, len(queued))
	for i, n := range queued {
		if n.Task != nil {
			n.Attributes["TaskName"] += strconv.Itoa(*n.Task)
			n.Attributes["TaskUID"] += strconv.Itoa(*n.Task)
		}
		messages[i] = message{ID: strconv.FormatInt(n.Position, 10), PublishTime: n.Time.UTC(), Attributes: n.Attributes}
	}
	taken, err := send(ctx, messages)
	if taken > 0 {
		err = errors.Join(err, c.Store.Delivered(ctx, topic, queued[taken-1].Position))
	}
	return err == nil, err
}
