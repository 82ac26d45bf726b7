package volumes

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// SetPrivate names the folders with Candor's own files, which confined containers must not get. Call it before any task runs.
func (b *Buckets) SetPrivate(folders []string) { b.private = folders }

// PrivateFolders lists the node's folders with Candor's own files, without links, and each before those within it.
func (v *View) PrivateFolders() ([]string, error) {
	var folders []string
	for _, folder := range v.node.buckets.private {
		folder, err := filepath.Abs(folder)
		if err != nil {
			return nil, err
		}
		existing, missing, err := nearestExisting(folder)
		if err != nil {
			return nil, err
		}
		folders = append(folders, filepath.Join(existing, filepath.Join(missing...)))
	}
	slices.Sort(folders)
	return folders, nil
}

// PinWithout is Pin, but some folders within the path look empty. They are given in the order of PrivateFolders.
func (v *View) PinWithout(path string, hidden []string) (string, error) {
	pinned, err := v.Pin(path)
	if err != nil {
		return "", err
	}
	for _, folder := range hidden {
		rel, _ := below(path, folder)
		err := unix.Mount("candor", filepath.Join(pinned, rel), "tmpfs", unix.MS_RDONLY, "mode=755")
		if err != nil && !os.IsNotExist(err) { // The folder may lie in one that is hidden already.
			return "", &os.PathError{Op: "hide", Path: folder, Err: err}
		}
	}
	return pinned, nil
}
