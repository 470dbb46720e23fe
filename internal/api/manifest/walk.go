package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

// maxErrors bounds how many broken files are reported at once.
const maxErrors = 10

// Load reads the objects in files and, at any depth, in directories.
//
// In a directory it reads the .yaml, .yml and .json files that mention one of the kinds or the
// group. It passes over hidden entries and the templates of Helm charts.
func Load(opts Options, paths ...string) (*Set, error) {
	w := walker{loader: newLoader(opts), seen: map[string]bool{}}
	w.mention = regexp.MustCompile(`(?i)kind["']?\s*:\s*["']?(` + strings.Join(w.Kinds, "|") + `)\b|apiVersion["']?\s*:\s*["']?` + regexp.QuoteMeta(w.Group) + `/`)
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil {
			w.fail(err)
		} else if info.IsDir() {
			w.directory(path)
		} else if data, err := yamlfile.Read(path); err != nil {
			w.fail(err)
		} else if w.first(path) {
			w.fail(w.file(path, data))
		}
	}
	if extra := len(w.errs) - maxErrors; extra > 0 {
		w.errs = append(w.errs[:maxErrors], fmt.Errorf("and mistakes in %d more files", extra))
	}
	if err := errors.Join(w.errs...); err != nil {
		return nil, err
	}
	return &w.set, nil
}

type walker struct {
	*loader
	mention *regexp.Regexp
	seen    map[string]bool
	errs    []error
}

func (w *walker) fail(err error) {
	if err != nil {
		w.errs = append(w.errs, err)
	}
}

// first reports whether no other link has led to path yet.
func (w *walker) first(path string) bool {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	seen := w.seen[path]
	w.seen[path] = true
	return !seen
}

func (w *walker) directory(dir string) {
	if !w.first(dir) {
		return
	}
	entries, err := os.ReadDir(dir)
	w.fail(err)
	isChart := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "Chart.yaml" })
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || isChart && name == "templates" {
			continue
		}
		path := filepath.Join(dir, name)
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
		switch info, err := os.Stat(path); {
		case err == nil && info.IsDir():
			w.directory(path)
		case !isManifest:
		case err != nil:
			w.fail(err)
		case info.Mode().IsRegular() && w.first(path):
			w.fail(w.found(path))
		}
	}
}

var indexKind = regexp.MustCompile(`(?m)^kind: RepositoryIndex\r?$`)

// found reads a file that nobody named, and which may well belong to another tool.
func (w *walker) found(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, yamlfile.MaxSize+1))
	if err != nil {
		return err
	}
	const head = 512
	text := yamlfile.Text(data)
	// Without its zero bytes, UTF-16 that lacks a mark is noticed and refused rather than passed over.
	if indexKind.Match(text[:min(head, len(text))]) || !w.mention.MatchString(strings.ReplaceAll(string(text), "\x00", "")) {
		return nil
	}
	return w.file(path, data)
}
