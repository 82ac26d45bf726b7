package servermount

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
)

const (
	// gcsfuseTemp is the folder in which gcsfuse keeps the pieces that it appends to files.
	gcsfuseTemp = ".gcsfuse_tmp"
	// twoResults is the size of the keeper's own lists.
	twoResults = "2"
)

// objectsPath matches a call about a bucket's objects, and the name of the object if it has one.
var objectsPath = regexp.MustCompile(`(?s)^(/storage/v1/b/[^/]+/o)(?:/(.+))?$`)

// folderKeeper lets a folder outlast its last entry, as on a disk. A prefix vanishes with its last
// object, so without this, rm -r and rmdir would fail on any folder that the storage API has made.
type folderKeeper struct {
	// renaming has the folders that gcsfuse is moving away, object by object. Those must vanish.
	renaming sync.Map
}

// prepare sees each of gcsfuse's calls before the server does.
func (k *folderKeeper) prepare(r *http.Request) {
	match := objectsPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		return
	}
	objects, name := match[1], match[2]
	switch {
	case r.Method == http.MethodGet && name == "":
		k.noteList(r.URL.Query())
	case r.Method == http.MethodDelete && name != "":
		api := relayClient{host: r.Host, objects: objects, authorization: r.Header.Get("Authorization")}
		_ = api.keep(r.Context(), k.folderLosing(name), name) // The delete meets the same fault, and gcsfuse then retries it.
	}
}

// noteList follows renames. gcsfuse lists a whole tree only to rename it, and one object of it to look the folder up.
func (k *folderKeeper) noteList(query url.Values) {
	switch {
	case query.Get("delimiter") != "" || query.Get("maxResults") == twoResults:
	case query.Get("maxResults") == "1":
		k.renaming.Delete(query.Get("prefix"))
	default:
		k.renaming.Store(query.Get("prefix"), true)
	}
}

// folderLosing returns the folder that has to stay when an object is deleted, or "" if there is none.
func (k *folderKeeper) folderLosing(name string) string {
	entry := name
	for above := name; above != ""; above = parentOf(above) {
		if _, isRenaming := k.renaming.Load(above); isRenaming {
			entry = above
		}
	}
	folder := parentOf(entry)
	if path.Base(folder) == gcsfuseTemp {
		return ""
	}
	return folder
}

// parentOf returns the prefix of the folder that holds a file or a folder.
func parentOf(name string) string {
	parent, _ := path.Split(strings.TrimSuffix(name, "/"))
	return parent
}

// relayClient calls the relay as gcsfuse does.
type relayClient struct{ host, objects, authorization string }

// keep makes a folder an object of its own, if it holds nothing but the one that is about to go.
func (c relayClient) keep(ctx context.Context, folder, going string) error {
	if folder == "" {
		return nil
	}
	var page struct{ Items []struct{ Name string } }
	query := url.Values{"prefix": {folder}, "maxResults": {twoResults}, "fields": {"items(name)"}}
	if err := c.call(ctx, http.MethodGet, c.objects, query, &page); err != nil {
		return err
	}
	if len(page.Items) != 1 || page.Items[0].Name != going {
		return nil
	}
	query = url.Values{"uploadType": {"media"}, "name": {folder}, "ifGenerationMatch": {"0"}}
	return c.call(ctx, http.MethodPost, "/upload"+c.objects, query, &struct{}{})
}

func (c relayClient) call(ctx context.Context, method, path string, query url.Values, result any) error {
	target := url.URL{Scheme: "http", Host: c.host, Path: path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", c.authorization)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", answer.Status)
	}
	return json.NewDecoder(answer.Body).Decode(result)
}
