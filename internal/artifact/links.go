package artifact

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// FollowLinks is a directory in which each link stands for what it points to. Links cannot leave it.
func FollowLinks(root *os.Root) fs.FS { return following{root.FS()} }

type following struct{ fs.FS }

// ReadDir gives a link the type and the size of its target.
func (f following) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(f.FS, dir)
	for i, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			continue
		}
		link := path.Join(dir, entry.Name())
		target, err := fs.Stat(f.FS, link)
		if err != nil {
			return nil, hint.With(fmt.Errorf("the link %s leads to nothing inside the tree: %w", link, errors.Unwrap(err)), "make it a relative link to a file or a directory of the tree")
		}
		if f.isAbove(target, link) {
			return nil, fmt.Errorf("the link %s leads to a directory that holds it, so the tree has no end", link)
		}
		entries[i] = fs.FileInfoToDirEntry(renamed{target, entry.Name()})
	}
	return entries, err
}

func (f following) isAbove(target fs.FileInfo, name string) bool {
	for name != "." {
		name = path.Dir(name)
		if above, err := fs.Stat(f.FS, name); err == nil && os.SameFile(above, target) {
			return true
		}
	}
	return false
}

type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }
