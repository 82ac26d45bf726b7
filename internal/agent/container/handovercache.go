package container

import (
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// cachedHandovers is small, because an entry may hold a file of maxReadBytes.
const cachedHandovers = 32

// handoverCache keeps what earlier containers have shown of their images, which never change under
// one id. To read a file of a container costs the engine as much as to create the container.
type handoverCache struct {
	entries *lru.Cache[handoverKey, []archiveEntry]
	// imagesInHome has the id of each image whose last container had to start in its home instead of in /.
	imagesInHome *lru.Cache[string, struct{}]
}

// handoverKey is all that the entries of a handover depend on.
type handoverKey struct {
	image, owner, userName   string
	home, workingDir, mounts string
}

func newHandoverCache() handoverCache {
	// These fail only for a size below 1.
	entries, _ := lru.New[handoverKey, []archiveEntry](cachedHandovers)
	imagesInHome, _ := lru.New[string, struct{}](cachedHandovers)
	return handoverCache{entries: entries, imagesInHome: imagesInHome}
}

// entriesFor calls find unless it knows a handover's entries. The caller must not change them.
func (c handoverCache) entriesFor(h *handover, find func() ([]archiveEntry, error)) ([]archiveEntry, error) {
	key := handoverKey{
		image:      h.image,
		owner:      h.user.String(),
		userName:   h.user.Name,
		home:       h.home,
		workingDir: h.workingDir,
		mounts:     strings.Join(slices.Sorted(slices.Values(h.mounts)), "\x00"),
	}
	if entries, found := c.entries.Get(key); found {
		return entries, nil
	}
	entries, err := find()
	if err == nil {
		c.entries.Add(key, entries)
	}
	return entries, err
}
