//go:build real

package e2e

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/candor-batch/candor/test/rig"
)

// objectState is what an object holds. The zero value stands for an object that does not exist.
type objectState struct {
	md5   string // of its bytes
	label string // its custom metadata
}

// objectStep is a change that the client has asked for, or a state that it has read.
type objectStep struct {
	kind  objectStepKind
	state objectState
}

type objectStepKind int

const (
	objectRead         objectStepKind = iota
	objectAcknowledged                // The server has confirmed the change.
	objectInDoubt                     // One try went unanswered, and may take effect at any time.
)

// trackedObject is an object with its history. Each change names the generation that it
// replaces, so one that is in doubt cannot take effect after a later one.
type trackedObject struct {
	name    string
	history []objectStep
	// faults are the answers that were wrong in themselves.
	faults []string
	// seen is the description that was read last. It is empty if the object did not exist.
	seen objectResource
}

type objectResource struct {
	Generation     int64 `json:"generation,string"`
	Metageneration int64 `json:"metageneration,string"`
	MD5Hash        string
	Metadata       struct{ Label string }
}

const (
	chaosObjects = "/storage/v1/b/candor-default/o"
	// uploadTime is how long the data of each request take.
	uploadTime = 200 * time.Millisecond
)

func (o *trackedObject) path() string { return chaosObjects + "/" + url.PathEscape(o.name) }

func (o *trackedObject) uploadPath(kind string) string {
	return fmt.Sprintf("/upload%s?uploadType=%s&name=%s&ifGenerationMatch=%d", chaosObjects, kind, url.QueryEscape(o.name), o.seen.Generation)
}

func (o *trackedObject) hasBeenInDoubt() bool {
	return slices.ContainsFunc(o.history, func(step objectStep) bool { return step.kind == objectInDoubt })
}

// randomBytes returns bytes that cannot be compressed. The same name always gives the same ones.
func randomBytes(name string, size int) string {
	data := make([]byte, size)
	rig.Must(rand.NewChaCha8(sha256.Sum256([]byte(name))).Read(data))
	return string(data)
}

func md5Of(data string) string {
	sum := md5.Sum([]byte(data))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// runObjects has several clients at work until ctx ends. They share folders, which come and go with their objects.
func (a *arena) runObjects(ctx context.Context, random *rand.Rand) []*trackedObject {
	byClient := make([][]*trackedObject, 4)
	var clients sync.WaitGroup
	for client := range byClient {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		clients.Go(func() { byClient[client] = a.changeObjects(ctx, own, client) })
	}
	clients.Wait()
	return slices.Concat(byClient...)
}

// changeObjects writes, replaces, relabels and deletes objects until ctx ends, and reads each after every change.
func (a *arena) changeObjects(ctx context.Context, random *rand.Rand, client int) (all []*trackedObject) {
	for ctx.Err() == nil {
		o := &trackedObject{name: fmt.Sprintf("folder%d/object%d", len(all), client)}
		all = append(all, o)
		for range 1 + random.IntN(4) {
			a.changeObject(o, random)
			a.readObject(o)
		}
	}
	return all
}

func (a *arena) changeObject(o *trackedObject, random *rand.Rand) {
	label := fmt.Sprint("step", len(o.history))
	data := randomBytes(o.name+label, 1+random.IntN(256<<10))
	want := objectState{md5: md5Of(data), label: label}
	condition := fmt.Sprintf("?ifGenerationMatch=%d&ifMetagenerationMatch=%d", o.seen.Generation, o.seen.Metageneration)
	exists := o.seen.Generation != 0
	began := time.Now()
	var reply chaosReply
	switch kind := random.IntN(6); {
	case kind == 0 && exists && !o.hasBeenInDoubt(): // After a deletion, nothing would fence off a late try at creating it.
		want = objectState{}
		reply = a.send(chaosCall{method: http.MethodDelete, path: o.path() + condition})
	case kind == 1 && exists:
		want.md5 = o.seen.MD5Hash
		reply = a.send(chaosCall{method: http.MethodPatch, path: o.path() + condition, body: fmt.Sprintf(`{"metadata": {"label": %q}}`, label)})
	case kind < 4:
		reply = a.uploadAtOnce(o, label, data)
	default:
		reply = a.uploadInChunks(o, label, data)
	}
	o.note(want, reply, a.wasFullSince(began))
}

// note adds a change to the history. Its refusal needs a reason: a full disk, or an earlier try that has taken effect.
func (o *trackedObject) note(want objectState, reply chaosReply, wasDiskFull bool) {
	if reply.status < http.StatusMultipleChoices {
		o.history = append(o.history, objectStep{objectAcknowledged, want})
		return
	}
	if reply.tries > 1 {
		o.history = append(o.history, objectStep{objectInDoubt, want})
	}
	var hasReason bool
	switch reply.status {
	case http.StatusForbidden:
		hasReason = wasDiskFull
	case http.StatusPreconditionFailed:
		hasReason = o.hasBeenInDoubt()
	case http.StatusNotFound: // An earlier try has deleted the object, or a full disk has ended the upload.
		hasReason = reply.tries > 1 && (want == objectState{} || wasDiskFull)
	}
	if !hasReason {
		o.faults = append(o.faults, fmt.Sprintf("a change was refused without a reason: %d %s", reply.status, reply.text))
	}
}

func (a *arena) uploadAtOnce(o *trackedObject, label, data string) chaosReply {
	return a.send(chaosCall{method: http.MethodPost, path: o.uploadPath("media"), body: data, header: map[string]string{"X-Goog-Meta-label": label}, takes: uploadTime})
}

// uploadInChunks makes a resumable upload, and returns the answer that ends it.
func (a *arena) uploadInChunks(o *trackedObject, label, data string) chaosReply {
	reply := a.send(chaosCall{method: http.MethodPost, path: o.uploadPath("resumable"), body: fmt.Sprintf(`{"metadata": {"label": %q}}`, label)})
	if reply.status != http.StatusOK {
		reply.tries = 1 // No try has sent any data.
		return reply
	}
	session := rig.Must(url.Parse(reply.header.Get("Location"))).RequestURI()
	const chunkBytes = 100 << 10
	for from := 0; ; from += chunkBytes {
		last := min(from+chunkBytes, len(data)) - 1
		reply = a.send(chaosCall{
			method: http.MethodPut, path: session, body: data[from : last+1], takes: uploadTime,
			header: map[string]string{"Content-Range": fmt.Sprintf("bytes %d-%d/%d", from, last, len(data))},
		})
		// If the server forgets a chunk that it has confirmed, it refuses the next one.
		isConfirmed := reply.status == http.StatusPermanentRedirect && reply.header.Get("Range") == fmt.Sprint("bytes=0-", last)
		if !isConfirmed || last == len(data)-1 {
			return reply
		}
	}
}

// readObject adds the object's present state to its history.
func (a *arena) readObject(o *trackedObject) {
	var state objectState
	rig.Eventually(a.t, o.name+" stays as it is for one download", func() bool {
		o.seen = objectResource{}
		status, text := a.sendUntilAnswered(http.MethodGet, o.path(), "")
		if status == http.StatusNotFound {
			return true
		}
		if err := json.Unmarshal([]byte(text), &o.seen); status != http.StatusOK || err != nil {
			o.faults = append(o.faults, fmt.Sprintf("it could not be read: %d %s", status, text))
			return true
		}
		status, data := a.sendUntilAnswered(http.MethodGet, fmt.Sprint(o.path(), "?alt=media&ifGenerationMatch=", o.seen.Generation), "")
		if status != http.StatusOK {
			return false
		}
		state = objectState{md5: md5Of(data), label: o.seen.Metadata.Label}
		if state.md5 != o.seen.MD5Hash {
			o.faults = append(o.faults, "its bytes do not have the hash in its description")
		}
		return true
	})
	o.history = append(o.history, objectStep{objectRead, state})
}

// checkObjects reads all objects once more.
func (a *arena) checkObjects(c *checker, all []*trackedObject) {
	for _, o := range all {
		a.readObject(o)
		c.checkObject(o)
	}
}

// checkObject checks that each read gave the state that was last acknowledged or read, or that of a later change in doubt.
func (c *checker) checkObject(o *trackedObject) {
	for _, fault := range o.faults {
		c.violations = append(c.violations, o.name+": "+fault)
	}
	var current objectState
	var inDoubt []objectState
	for _, step := range o.history {
		switch step.kind {
		case objectAcknowledged:
			current = step.state
			inDoubt = nil
			c.prove(provedObject)
		case objectInDoubt:
			inDoubt = append(inDoubt, step.state)
		case objectRead:
			if step.state != current && !slices.Contains(inDoubt, step.state) {
				c.violations = append(c.violations, fmt.Sprintf("%s: the object is not intact: it holds %v and not %v, after %v", o.name, step.state, current, o.history))
				return
			}
			current = step.state
		}
	}
}

// Each case is an object that was written once, and then meets a second change and some reads.
func TestTheCheckerJudgesAnObject(t *testing.T) {
	first, second := objectState{md5: "1", label: "a"}, objectState{md5: "2", label: "b"}
	for name, test := range map[string]struct {
		status, tries int
		wasDiskFull   bool
		reads         []objectState
		want          string
	}{
		"replaced":                {status: 200, tries: 1, reads: []objectState{second}},
		"refused by a full disk":  {status: 403, tries: 1, wasDiskFull: true, reads: []objectState{first}},
		"replaced by a late try":  {status: 403, tries: 2, wasDiskFull: true, reads: []objectState{first, second}},
		"replaced by a first try": {status: 412, tries: 2, reads: []objectState{second}},
		"not replaced":            {status: 200, tries: 1, reads: []objectState{first}, want: "not intact"},
		"lost":                    {status: 200, tries: 1, reads: []objectState{second, {}}, want: "not intact"},
		"without its metadata":    {status: 200, tries: 1, reads: []objectState{{md5: "2"}}, want: "not intact"},
		"half replaced":           {status: 412, tries: 2, reads: []objectState{{md5: "2", label: "a"}}, want: "not intact"},
		"put back":                {status: 412, tries: 2, reads: []objectState{second, first}, want: "not intact"},
		"refused and yet changed": {status: 403, tries: 1, wasDiskFull: true, reads: []objectState{second}, want: "not intact"},
		"refused with room":       {status: 403, tries: 1, want: "without a reason"},
		"a generation changed":    {status: 412, tries: 1, want: "without a reason"},
		"a session forgotten":     {status: 404, tries: 2, want: "without a reason"},
		"a chunk forgotten":       {status: 400, tries: 2, want: "without a reason"},
	} {
		o := &trackedObject{history: []objectStep{{objectAcknowledged, first}}}
		o.note(second, chaosReply{status: test.status, tries: test.tries}, test.wasDiskFull)
		for _, state := range test.reads {
			o.history = append(o.history, objectStep{objectRead, state})
		}
		c := &checker{}
		c.checkObject(o)
		c.expect(t, name, test.want)
	}
}
