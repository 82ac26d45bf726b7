//go:build real

package storage

import (
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// startPeer runs fake-gcs-server, and returns its URL.
func startPeer(t *testing.T) string {
	program := strings.TrimSpace(succeeds(t, rig.Command("../../scripts/tool", "--path", "fake-gcs-server")))
	const port = "4443"
	host := rig.Address()
	address := net.JoinHostPort(host, port)
	rig.Launch(t, rig.Command(program, "-backend", "memory", "-scheme", "http", "-host", host, "-port", port, "-public-host", address, "-log-level", "error"))
	rig.Eventually(t, "fake-gcs-server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

// peer gives the answers of fake-gcs-server. Where those depart from Google's
// documentation, Google wins. Each such place is marked as an exception in this file.
type peer struct {
	*side
	// live has each object that exists, with what the peer does not record about it.
	live map[string]liveObject
}

type liveObject struct {
	version, metageneration int64
	size                    int
	composite               bool
}

func newPeer(t *testing.T, url, bucket string) *peer {
	p := &peer{side: newSide(t, http.DefaultTransport, url, bucket), live: map[string]liveObject{}}
	equal(t, "making the peer's bucket", p.sendJSON(http.MethodPost, "/storage/v1/b", resource{Name: bucket}).status, http.StatusOK)
	return p
}

// expect makes a call, and returns the right answer to it.
func (p *peer) expect(c call) answer {
	if status := p.missedRefusal(c); status != 0 {
		return answer{Status: status}
	}
	// Exception: its pages repeat prefixes and do not count them, so it lists everything at once.
	c.PageSize = 0
	var got answer
	switch c.Kind {
	case "patch":
		got = p.patch(c)
	case "delete":
		got = p.delete(c)
	case "media", "multipart", "resumable", "rewrite", "compose":
		got = p.create(c)
	default:
		got = p.do(c)
	}
	for i := range got.Objects {
		p.correct(&got.Objects[i])
	}
	return got
}

// missedRefusal returns the status with which Google refuses a call that the peer would get wrong, or 0.
func (p *peer) missedRefusal(c call) int {
	// Exception: it answers 500 when a part of a composite is missing.
	if c.Kind == "compose" && slices.ContainsFunc(c.Sources, func(source resource) bool { return !p.has(source.Name) }) {
		return http.StatusNotFound
	}
	// Exception: it checks no precondition but the generation of an upload.
	object := p.live[c.Name]
	switch {
	case c.Condition == "ifGenerationMatch" && c.Value != object.version && !c.isUpload():
		return http.StatusPreconditionFailed
	case c.Condition == "ifMetagenerationMatch" && c.Value != object.metageneration:
		return http.StatusPreconditionFailed
	case c.Condition == "ifGenerationNotMatch" && c.Value == object.version:
		return http.StatusNotModified
	}
	return 0
}

func (p *peer) has(name string) bool { return p.live[name].version != 0 }

func (p *peer) create(c call) answer {
	got := p.do(c)
	if got.Status != http.StatusOK {
		return got
	}
	created := got.Objects[0]
	composite := c.Kind == "compose" || c.Kind == "rewrite" && p.live[c.Sources[0].Name].composite
	p.live[c.Name] = liveObject{version: created.Generation, metageneration: 1, size: created.Size, composite: composite}
	if c.isUpload() {
		return got
	}
	// Exception: a composite keeps the type of the object that it replaces, and a copy shares
	// its metadata with its source from then on. Setting both anew undoes that.
	metadata := map[string]string{}
	maps.Copy(metadata, created.Metadata)
	attributes := map[string]any{"contentType": c.Attributes.ContentType, "metadata": metadata}
	p.sendJSON(http.MethodPut, "/storage/v1"+p.path(c.Name), attributes)
	return p.do(call{Kind: "get", Name: c.Name})
}

func (p *peer) patch(c call) answer {
	// Exception: its answer to a patch is not in the form of an object, so it is asked again.
	if status := p.sendJSON(http.MethodPatch, "/storage/v1"+p.path(c.Name), c.Patch).status; status != http.StatusOK {
		return answer{Status: status}
	}
	object := p.live[c.Name]
	object.metageneration++
	p.live[c.Name] = object
	return p.do(call{Kind: "get", Name: c.Name})
}

func (p *peer) delete(c call) answer {
	got := p.do(c)
	if got.Status == http.StatusOK {
		delete(p.live, c.Name)
		got.Status = http.StatusNoContent // Exception: it answers 200.
	}
	return got
}

func (p *peer) correct(object *resource) {
	// Exception: its metageneration is always 1.
	object.Metageneration = p.live[object.Name].metageneration
	// Exception: it gives composite objects an MD5.
	if p.live[object.Name].composite {
		object.MD5 = ""
	}
	// Exception: it keeps a key that was patched to null, with an empty value.
	maps.DeleteFunc(object.Metadata, func(_, value string) bool { return value == "" })
}
