package outputs

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// maxLinkSteps is how many names a link may lead through. It ends a circle of links.
const maxLinkSteps = 255

// follow returns a path without links for what a link leads to. The link's own folder must be such a path.
// An os.Root would refuse every absolute link on the way, even one that stays within the folder.
func (f Folder) follow(link string) (string, error) {
	reached := path.Dir(link)
	ahead := path.Base(link)
	for steps := 0; ahead != ""; steps++ {
		if steps == maxLinkSteps {
			return "", errLinkBroken
		}
		var name string
		name, ahead, _ = strings.Cut(ahead, "/")
		next := path.Join(reached, name)
		if next == ".." {
			return "", errLinkOutside
		}
		info, err := f.Root.Lstat(next)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return "", errLinkBroken
		}
		if err != nil {
			return "", withoutPath(err)
		}
		if info.Mode().Type() != fs.ModeSymlink {
			reached = next
			continue
		}
		target, err := f.Root.Readlink(next)
		if err != nil {
			return "", withoutPath(err)
		}
		ahead = target + "/" + ahead
		if path.IsAbs(ahead) {
			reached = "."
			ahead, err = f.withoutOwnPath(ahead)
			if err != nil {
				return "", err
			}
		}
	}
	return reached, nil
}

func (f Folder) withoutOwnPath(absolute string) (string, error) {
	for _, own := range f.Paths {
		if rest, isWithin := strings.CutPrefix(absolute, own+"/"); isWithin {
			return rest, nil
		}
	}
	return "", errLinkOutside
}
