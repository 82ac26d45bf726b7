package clusterfile

import (
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

func (r *reader) topic(t *model.Topic) decoder {
	return r.object(
		field{"name", scalar(&t.Name, asName)},
		field{"webhook", present(&t.Webhook, func(w *model.Webhook) decoder {
			return r.object(field{"url", scalar(&w.URL, asName)}, field{"secret", scalar(&w.Secret, asSecretVersion)})
		})},
		field{"pubsub", present(&t.PubSub, func(p *model.PubSub) decoder {
			return r.object(field{"topic", scalar(&p.Topic, asName)}, field{"endpoint", scalar(&p.Endpoint, asName)})
		})},
	)
}

// asSecretVersion reads the name of a secret's version. A secret's own name means its latest version.
func asSecretVersion(n *syntax.Node) (string, error) {
	name, err := asName(n)
	if strings.Count(name, "/") == 3 {
		name += "/versions/latest"
	}
	return name, err
}

var (
	topicForm   = syntax.Pattern(`projects/[\w.:-]+/topics/[\w.~+%-]+`, "projects/PROJECT/topics/TOPIC")
	versionForm = syntax.Pattern(`projects/[\w-]+/secrets/[\w-]+/versions/(latest|\d+)`, "the name that `candor secret set` prints")
)

func (c *checker) topic(at string, t model.Topic) {
	c.name(at, "topic", t.Name, topicForm)
	switch {
	case (t.Webhook == nil) == (t.PubSub == nil):
		c.Failf(at, "needs either webhook or pubsub")
	case t.PubSub != nil:
		c.Optional(at+".pubsub.topic", t.PubSub.Topic, topicForm)
		c.endpoint(at+".pubsub.endpoint", t.PubSub.Endpoint)
	default:
		// The message does not quote the URL, which may hold a key.
		_, ok := parseHTTPURL(t.Webhook.URL)
		if !ok || syntax.Placeholder(t.Webhook.URL) != "" {
			c.Failf(at+".webhook.url", "must be an http or https URL")
		}
		c.Required(at+".webhook.secret", t.Webhook.Secret, versionForm)
	}
}
