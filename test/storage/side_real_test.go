//go:build real

package storage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// resource is what is compared of an object.
type resource struct {
	Name string `json:"name,omitempty"`
	// Generation is the server's own number on the wire. In an answer it counts the
	// versions that the name has had, so that two servers can agree on it.
	Generation     int64             `json:"generation,string,omitempty"`
	Metageneration int64             `json:"metageneration,string,omitempty"`
	Size           int               `json:"size,string,omitempty"`
	CRC32C         string            `json:"crc32c,omitempty"`
	MD5            string            `json:"md5Hash,omitempty"`
	ContentType    string            `json:"contentType,omitempty"`
	Metadata       map[string]string `json:"metadata,omitempty"`
}

// answer is what is compared of a call's result. Of a failure, that is only its status.
type answer struct {
	Status   int
	Objects  []resource
	Prefixes []string
	Download map[string]string
}

// side is a bucket on one of the two servers that are compared.
type side struct {
	t           *testing.T
	via         http.RoundTripper
	url, bucket string
	// generations has all that each name was seen to have, oldest first.
	generations map[string][]int64
}

func newSide(t *testing.T, via http.RoundTripper, url, bucket string) *side {
	return &side{t: t, via: via, url: url, bucket: bucket, generations: map[string][]int64{}}
}

// version returns the place of a generation among those of its name, from 1.
func (s *side) version(name string, generation int64) int64 {
	if !slices.Contains(s.generations[name], generation) {
		s.generations[name] = append(s.generations[name], generation)
	}
	// Counting the lesser ones shows a generation that does not grow.
	return int64(slices.Index(slices.Sorted(slices.Values(s.generations[name])), generation)) + 1
}

// query encodes a call's parameters, with this server's generation in place of a version.
func (s *side) query(c call) string {
	query := url.Values{}
	for key, value := range c.Parameters {
		query.Set(key, value)
	}
	if c.Condition != "" {
		value := c.Value
		if value > 0 && !strings.Contains(c.Condition, "Metageneration") {
			value = s.generations[c.Name][value-1]
		}
		query.Set(c.Condition, strconv.FormatInt(value, 10))
	}
	return "?" + query.Encode()
}

func (s *side) path(name string) string { return "/b/" + s.bucket + "/o/" + url.PathEscape(name) }

func (s *side) send(method, path string, body []byte, headers ...string) reply {
	return send(s.t, s.via, method, s.url+path, body, headers...)
}

func (s *side) sendJSON(method, path string, body any) reply {
	return s.send(method, path, rig.Must(json.Marshal(body)), "Content-Type", "application/json")
}

// do makes a call.
func (s *side) do(c call) answer {
	object := "/storage/v1" + s.path(c.Name)
	switch c.Kind {
	case "media", "multipart", "resumable":
		return s.objectIn(s.upload(c))
	case "get":
		return s.objectIn(s.send(http.MethodGet, object+s.query(c), nil))
	case "download":
		return s.download(c, "/download"+object+s.query(c)+"&alt=media")
	case "xml":
		return s.download(c, "/"+s.bucket+"/"+url.PathEscape(c.Name)+s.query(c))
	case "list":
		return s.list(c)
	case "patch":
		return s.objectIn(s.sendJSON(http.MethodPatch, object+s.query(c), c.Patch))
	case "delete":
		return answer{Status: s.send(http.MethodDelete, object+s.query(c), nil).status}
	case "rewrite":
		return s.objectIn(s.sendJSON(http.MethodPost, "/storage/v1"+s.path(c.Sources[0].Name)+"/rewriteTo"+s.path(c.Name)+s.query(c), c.Attributes))
	case "compose":
		return s.objectIn(s.sendJSON(http.MethodPost, object+"/compose"+s.query(c), map[string]any{"sourceObjects": c.Sources, "destination": c.Attributes}))
	}
	panic("unknown kind of call: " + c.Kind)
}

func (s *side) upload(c call) reply {
	path := "/upload/storage/v1/b/" + s.bucket + "/o" + s.query(c) + "&uploadType=" + c.Kind + "&name=" + url.QueryEscape(c.Name)
	data := c.data()
	contentType := c.Attributes.ContentType
	switch c.Kind {
	case "media":
		return s.send(http.MethodPost, path, data, "Content-Type", contentType)
	case "multipart":
		const layout = "--b\r\nContent-Type: application/json\r\n\r\n%s\r\n--b\r\nContent-Type: %s\r\n\r\n%s\r\n--b--"
		body := fmt.Appendf(nil, layout, rig.Must(json.Marshal(c.Attributes)), contentType, data)
		return s.send(http.MethodPost, path, body, "Content-Type", "multipart/related; boundary=b")
	}
	last := s.sendJSON(http.MethodPost, path, c.Attributes)
	if last.status != http.StatusOK {
		return last
	}
	session := last.header.Get("Location")
	const chunk = 256 * kib
	for from := 0; from < len(data); from += chunk {
		to := min(from+chunk, len(data))
		last = send(s.t, s.via, http.MethodPut, session, data[from:to], "Content-Range", fmt.Sprintf("bytes %d-%d/*", from, to-1))
		if last.status != http.StatusPermanentRedirect {
			return last
		}
	}
	return send(s.t, s.via, http.MethodPut, session, nil, "Content-Range", fmt.Sprintf("bytes */%d", len(data)))
}

// objectIn reads the object that a reply describes.
func (s *side) objectIn(r reply) answer {
	if r.status != http.StatusOK {
		return answer{Status: r.status}
	}
	var body struct {
		resource
		Rewritten *resource `json:"resource"`
	}
	check(s.t, json.Unmarshal(r.body, &body))
	object := body.resource
	if body.Rewritten != nil {
		object = *body.Rewritten
	}
	object.Generation = s.version(object.Name, object.Generation)
	return answer{Status: r.status, Objects: []resource{object}}
}

func (s *side) download(c call, path string) answer {
	var headers []string
	if c.Range != "" {
		headers = []string{"Range", "bytes=" + c.Range}
	}
	r := s.send(http.MethodGet, path, nil, headers...)
	if r.status >= http.StatusMultipleChoices {
		return answer{Status: r.status}
	}
	generation, _ := strconv.ParseInt(r.header.Get("X-Goog-Generation"), 10, 64)
	seen := map[string]string{"content": digest(r.body), "version": fmt.Sprint(s.version(c.Name, generation))}
	for _, name := range []string{"Content-Range", "Content-Type", "X-Goog-Stored-Content-Length"} {
		seen[name] = r.header.Get(name)
	}
	return answer{Status: r.status, Download: seen}
}

// list joins all pages of a listing.
func (s *side) list(c call) answer {
	all := answer{Status: http.StatusOK}
	path := "/storage/v1/b/" + s.bucket + "/o" + s.query(c)
	if c.PageSize > 0 {
		path += "&maxResults=" + strconv.Itoa(c.PageSize)
	}
	for token := ""; ; {
		r := s.send(http.MethodGet, path+"&pageToken="+url.QueryEscape(token), nil)
		if r.status != http.StatusOK {
			return answer{Status: r.status}
		}
		var page struct {
			Items         []resource
			Prefixes      []string
			NextPageToken string
		}
		check(s.t, json.Unmarshal(r.body, &page))
		entries := len(page.Prefixes)
		for _, object := range page.Items {
			if !slices.Contains(page.Prefixes, object.Name) { // An object that is also a prefix counts once.
				entries++
			}
			object.Generation = s.version(object.Name, object.Generation)
			all.Objects = append(all.Objects, object)
		}
		if c.PageSize > 0 && entries > c.PageSize {
			s.t.Errorf("%s gave too long a page: %s", path, r.body)
		}
		all.Prefixes = append(all.Prefixes, page.Prefixes...)
		token = page.NextPageToken
		if token == "" {
			return all
		}
	}
}
