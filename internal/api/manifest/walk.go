package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

// maxErrors bounds how many broken files are reported at once.
const maxErrors = 10

// Load reads the objects in files and directories.
func Load(opts Options, paths ...string) (*Set, error) {
	w := walker{seen: map[string]bool{}}
	named := map[string]bool{}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil {
			return nil, err
		} else if info.IsDir() {
			w.directory(path)
		} else if named[path] = true; w.first(path) {
			w.files = append(w.files, path)
		}
	}
	sets, errs := make([]*Set, len(w.files)), make([]error, len(w.files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range w.files {
		group.Go(func() error {
			if named[path] {
				sets[i], errs[i] = readNamed(path, opts)
			} else {
				sets[i], errs[i] = readFound(path, opts)
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs, in the order of the files.
	errs = slices.DeleteFunc(append(w.errs, errs...), func(err error) bool { return err == nil })
	if extra := len(errs) - maxErrors; extra > 0 {
		errs = append(errs[:maxErrors], fmt.Errorf("and mistakes in %d more files", extra))
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return Join(append(sets, &Set{Unread: w.unread})...), nil
}

// Join makes one Set of several.
func Join(sets ...*Set) *Set {
	all := &Set{}
	warned := map[string]bool{}
	for _, set := range sets {
		all.Sources = append(all.Sources, set.Sources...)
		all.Packages = append(all.Packages, set.Packages...)
		all.Repositories = append(all.Repositories, set.Repositories...)
		all.Skipped = append(all.Skipped, set.Skipped...)
		all.Foreign = append(all.Foreign, set.Foreign...)
		all.Unread = append(all.Unread, set.Unread...)
		for _, warning := range set.Warnings {
			if !warned[warning.Message] {
				all.Warnings = append(all.Warnings, warning)
			}
			warned[warning.Message] = strings.HasPrefix(warning.Message, foreignGroup)
		}
	}
	return all
}

// walker finds the .yaml, .yml and .json files at any depth, each once whatever links lead to it.
// It passes over hidden entries and the templates of Helm charts.
type walker struct {
	seen  map[string]bool
	files []string
	errs  []error
	// unread are the links that may have led to directories.
	unread []*yamlfile.Error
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
	w.errs = append(w.errs, err)
	isChart := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "Chart.yaml" })
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || isChart && name == "templates" {
			continue
		}
		path := filepath.Join(dir, name)
		isManifest := yamlfile.HasExtension(name)
		switch info, err := os.Stat(path); {
		case err == nil && info.IsDir():
			w.directory(path)
		case !isManifest && err != nil:
			w.unread = append(w.unread, &yamlfile.Error{Position: yamlfile.Position{File: path}, Message: "the link leads nowhere", Remedy: "fix or delete it"})
		case !isManifest:
		case err != nil:
			w.errs = append(w.errs, err)
		case info.Mode().IsRegular() && w.first(path):
			w.files = append(w.files, path)
		}
	}
}

func readNamed(path string, opts Options) (*Set, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, opts)
}

var (
	indexKind = regexp.MustCompile(`(?m)^kind: RepositoryIndex\r?$`)
	ourKind   = regexp.MustCompile(`(?i)kind["']?\s*:\s*["']?(PackageSource|Package|Repository)\b`)
)

// readFound reads a file that the walker found. It may belong to another tool, so it need not even be YAML
// unless it mentions one of our kinds or the group.
func readFound(path string, opts Options) (*Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, yamlfile.MaxSize+1))
	if err != nil {
		return nil, err
	}
	const head = 512
	if indexKind.Match(data[:min(head, len(data))]) {
		return &Set{}, nil
	}
	set, err := Parse(path, data, opts)
	if err != nil {
		// Without its zero bytes, UTF-16 that lacks a mark is refused rather than passed over.
		text := strings.ReplaceAll(string(yamlfile.Text(data)), "\x00", "")
		ourGroup := regexp.MustCompile(`apiVersion["']?\s*:\s*["']?` + regexp.QuoteMeta(newLoader(opts).Group) + `/`)
		if !ourKind.MatchString(text) && !ourGroup.MatchString(text) {
			return unreadFile(path, data, err), nil
		}
	}
	return set, err
}

// unreadFile is the Set of a file that cannot be parsed and shows no sign of being ours.
func unreadFile(path string, data []byte, cause error) *Set {
	problem, ok := errors.AsType[*yamlfile.Error](cause)
	if !ok {
		problem = &yamlfile.Error{Position: yamlfile.Position{File: path}, Message: cause.Error()}
	}
	problem.Remedy = strings.TrimPrefix(problem.Remedy+"; "+moveAway, "; ")
	set := &Set{Unread: []*yamlfile.Error{problem}}
	if isOpaque(data) {
		set.Warnings = []yamlfile.Warning{{Position: problem.Position, Message: problem.Message + ", so it is skipped"}}
	}
	return set
}
