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
	// poll is how soon a message leaves. The engine never waits for a courier, nor wakes one.
	poll       = 250 * time.Millisecond
	maxBackOff = 5 * time.Minute
	patience   = 30 * time.Second // for one request
	batchSize  = 100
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
	var rounds sync.WaitGroup
	var served sync.Map
	defer rounds.Wait()
	for sleep(ctx, poll) {
		for _, topic := range c.Config().Topics {
			if _, running := served.LoadOrStore(topic.Name, true); !running {
				rounds.Go(func() {
					defer served.Delete(topic.Name)
					c.serve(ctx, topic)
				})
			}
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// message is in the form of Pub/Sub's.
type message struct {
	ID          string            `json:"messageId"`
	PublishTime time.Time         `json:"publishTime"`
	Attributes  map[string]string `json:"attributes"`
}

// sender returns how many of the messages, from the first on, have been taken.
type sender func(context.Context, []message) (int, error)

// serve returns when the topic is changed, so that a mended one is tried at once.
func (c *Courier) serve(ctx context.Context, topic model.Topic) {
	send := c.webhook(topic)
	if topic.PubSub != nil {
		send = pubSub(ctx, topic)
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = poll, maxBackOff
	for due := time.Now(); reflect.DeepEqual(c.Config().Topic(topic.Name), &topic) && sleep(ctx, poll); {
		for more := time.Now().After(due); more; {
			var err error
			if more, err = c.deliver(ctx, topic.Name, send); err == nil {
				pauses.Reset()
			} else if ctx.Err() == nil {
				due = time.Now().Add(pauses.NextBackOff())
				c.Logger.Warn("a topic's messages cannot be delivered yet", "topic", topic.Name, "error", err)
			}
		}
	}
}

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
		messages[i] = message{strconv.FormatInt(n.Position, 10), n.Time.UTC(), n.Attributes}
	}
	taken, err := send(ctx, messages)
	if taken > 0 {
		err = errors.Join(err, c.Store.Delivered(ctx, topic, queued[taken-1].Position))
	}
	return err == nil, err
}
