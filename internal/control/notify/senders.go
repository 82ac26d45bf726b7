package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"google.golang.org/api/pubsub/v1"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/googleclient"
)

// webhookClient follows no redirect. One would turn the POST into a GET, whose success means nothing.
var webhookClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// webhook sends what a push subscription of Pub/Sub would, signed as Standard Webhooks are.
func (c *Courier) webhook(topic model.Topic) sender {
	return func(ctx context.Context, messages []message) (int, error) {
		key, found, err := c.Vault.Open(ctx, topic.Webhook.Secret)
		if err != nil {
			return 0, err
		}
		if !found {
			return 0, fmt.Errorf("the secret %s does not exist", topic.Webhook.Secret)
		}
		for i, m := range messages {
			body, _ := json.Marshal(map[string]any{"message": m, "subscription": topic.Name}) // plain data
			if err := post(ctx, topic.Webhook.URL, key, m.ID, body); err != nil {
				return i, err
			}
		}
		return len(messages), nil
	}
}

func post(ctx context.Context, address string, key []byte, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {id}, "Webhook-Timestamp": {now},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	response, err := webhookClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the URL, which may hold a key
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return errors.New("the webhook answered " + response.Status)
	}
	return nil
}

// pubSub publishes to Pub/Sub. Its client is made on first use, and lasts as long as lifetime.
func pubSub(lifetime context.Context, topic model.Topic) sender {
	var service *pubsub.Service
	return func(ctx context.Context, messages []message) (int, error) {
		if service == nil {
			created, err := pubsub.NewService(lifetime, googleclient.Options(topic.PubSub.Endpoint)...)
			if err != nil {
				return 0, err
			}
			service = created
		}
		request := &pubsub.PublishRequest{}
		for _, m := range messages {
			request.Messages = append(request.Messages, &pubsub.PubsubMessage{Attributes: m.Attributes})
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if _, err := service.Projects.Topics.Publish(cmp.Or(topic.PubSub.Topic, topic.Name), request).Context(ctx).Do(); err != nil {
			return 0, err
		}
		return len(messages), nil
	}
}
