package jobspec

import (
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	maxPriority  = 99
	maxJobLabels = 63
)

// checker checks a typed job and fills in its defaults.
type checker struct {
	syntax.Problems
	trail // where the walk over all values stands; the other checks pass their paths along
}

func (c *checker) job(j *Job, name model.JobName) {
	if j.Batch == nil {
		j.Batch = &batchpb.Job{}
	}
	b := j.Batch
	b.Name = name.String()
	// A job that was read back may be submitted again, without what the server had added.
	b.Uid = ""
	b.Status = nil
	b.CreateTime = nil
	b.UpdateTime = nil
	if proto.Size(b) > MaxBytes {
		c.Failf("", tooLarge)
		return
	}
	c.trail = make(trail, 0, 12)
	c.values(b.ProtoReflect(), jobShape())
	c.Between("priority", b.GetPriority(), 0, maxPriority)
	c.jobLabels(j)
	c.logsPolicy(b.GetLogsPolicy())
	for i, n := range b.GetNotifications() {
		c.Optional(syntax.Index("notifications", i)+".pubsubTopic", n.GetPubsubTopic(), topicForm)
	}
	c.allocationPolicy(b, name)
	switch n := len(b.GetTaskGroups()); {
	case j.group() == nil:
		c.Failf("taskGroups", "is required: one group, with taskSpec.runnables")
	case n > 1:
		c.Failf("taskGroups[1]", "a job has exactly one task group, and this one has %d; submit each as a job of its own", n)
		fallthrough
	default:
		c.taskGroup(j, name)
	}
	c.options(j)
	c.gpus(j)
	c.dependencies(j.Extras.Dependencies)
}

var (
	topicForm    = syntax.Pattern(`projects/[^/\s]+/topics/[^/\s]+`, "projects/PROJECT/topics/TOPIC")
	absoluteForm = syntax.Form{
		Matches: func(p string) bool { return path.IsAbs(p) && !hasDotDot(p) },
		Words:   "an absolute path without ..",
	}
	logsPathForm   = syntax.Form{Matches: func(p string) bool { return !hasDotDot(p) }, Words: "a path without .."}
	labelValueForm = syntax.Form{Matches: isLabelText, Words: "at most 63 lower-case letters, digits, _ and -"}
)

// hasDotDot reports whether a path has .. as one of its parts.
func hasDotDot(p string) bool { return slices.Contains(strings.Split(p, "/"), "..") }

func (c *checker) logsPolicy(p *batchpb.LogsPolicy) {
	if p.GetDestination() == batchpb.LogsPolicy_PATH {
		c.Required("logsPolicy.logsPath", p.GetLogsPath(), logsPathForm)
	}
}

func (c *checker) jobLabels(j *Job) {
	c.labels("labels", j.googlesLabels())
	keys := map[string]string{}
	maps.Copy(keys, j.Batch.GetLabels())
	for _, r := range j.group().GetTaskSpec().GetRunnables() {
		maps.Copy(keys, r.GetLabels())
	}
	if len(keys) > maxJobLabels {
		c.Failf("labels", "the job and its runnables may have %d labels together, and have %d", maxJobLabels, len(keys))
	}
}

func (c *checker) labels(at string, labels map[string]string) {
	for _, key := range sortedKeys(labels) {
		initial, _ := utf8.DecodeRuneInString(key)
		if !unicode.IsLetter(initial) || !isLabelText(key) {
			c.Failf(at+syntax.PathKey(key), "a label's key must start with a letter and be %s", labelValueForm.Words)
		}
		if !isLabelText(labels[key]) {
			c.Optional(at+syntax.PathKey(key), labels[key], labelValueForm)
		}
	}
}

// isLabelText admits the letters of scripts that have no case, too.
func isLabelText(text string) bool {
	return utf8.RuneCountInString(text) <= 63 && !strings.ContainsFunc(text, func(r rune) bool {
		return r != '_' && r != '-' && !unicode.In(r, unicode.Ll, unicode.N, unicode.Lo, unicode.Lm, unicode.M)
	})
}

// sortedKeys keeps messages in the same order from run to run.
func sortedKeys[V any](m map[string]V) []string {
	if len(m) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m))
}
