package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
)

const (
	chartFile         = "Chart.yaml"
	valuesFile        = "values.yaml"
	concurrentFetches = 4
)

func isChart(files artifact.Files) bool { return files[chartFile] != nil }

// fetchAll gives each source's files. A chart has its Chart.yaml at the top.
func (b *Builder) fetchAll(ctx context.Context, r *recipe.Recipe) (map[string]artifact.Files, error) {
	names := slices.Sorted(maps.Keys(r.Spec.Sources))
	fetched := make([]artifact.Files, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentFetches)
	for i, name := range names {
		group.Go(func() (err error) {
			if fetched[i], err = b.fetch(ctx, r, name); err == nil && len(fetched[i]) == 0 {
				err = errors.New("it has no files")
			}
			if err != nil {
				return fmt.Errorf("source %s: %w", name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	sources := map[string]artifact.Files{}
	for i, name := range names {
		sources[name] = fetched[i]
	}
	return sources, err
}

func (b *Builder) fetch(ctx context.Context, r *recipe.Recipe, name string) (artifact.Files, error) {
	switch source := r.Spec.Sources[name]; {
	case source.Chart != nil:
		_, tgz, err := content.Published(ctx, b.Client, *source.Chart)
		if err == nil {
			err = b.verifyProvenance(ctx, r, name, tgz)
		}
		if err != nil {
			return nil, err
		}
		return unpackChart(tgz)
	case source.URL != "":
		data, err := b.Client.Download(ctx, source.URL, source.Digest(), artifact.MaxArchiveSize)
		if err != nil {
			return nil, err
		}
		return fromDownload(source, data)
	case source.Dir != "":
		return readLocal(r.Path(source.Dir))
	default:
		files, err := b.runPlugin(ctx, r, "source", source.Plugin, nil)
		return chartAtTop(files), err
	}
}

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

func fromDownload(source recipe.Source, data []byte) (artifact.Files, error) {
	if !isGzip(data) {
		if source.Path != "" {
			return nil, errors.New("path needs a url that is a .tgz or .tar.gz")
		}
		name := "manifest"
		if u, err := url.Parse(source.URL); err == nil && strings.Trim(u.Path, "/") != "" {
			name = path.Base(u.Path)
		}
		return oneManifest(name, data), nil
	}
	only := path.Clean(source.Path)
	files, err := artifact.UnpackOnly(data, only)
	if err != nil {
		return nil, err
	}
	if file, ok := files[only]; ok {
		return oneManifest(path.Base(only), file), nil
	} else if len(files) == 0 {
		return nil, fmt.Errorf("the archive has nothing at %s", only)
	}
	return chartAtTop(files.Under(only)), nil
}

// oneManifest is a file that was named on its own, and so counts whatever its extension.
func oneManifest(name string, data []byte) artifact.Files {
	if !yamlfile.HasExtension(name) {
		name += ".yaml"
	}
	return artifact.Files{name: data}
}

// chartAtTop lifts a chart out of the one directory that its archive wraps it in.
func chartAtTop(files artifact.Files) artifact.Files {
	for name := range files {
		if dir, file, _ := strings.Cut(name, "/"); file == chartFile && len(files.Under(dir)) == len(files) {
			return files.Under(dir)
		}
	}
	return files
}

func unpackChart(tgz []byte) (artifact.Files, error) {
	files, err := artifact.Unpack(tgz)
	if files = chartAtTop(files); err == nil && !isChart(files) {
		err = errors.New("the archive is not a chart: it has no " + chartFile)
	}
	return files, err
}

// readLocal reads a directory, a chart's archive or one manifest. A chart's .helmignore holds.
func readLocal(location string) (artifact.Files, error) {
	info, err := os.Stat(location)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		data, err := artifact.ReadFile(location, artifact.MaxArchiveSize)
		if isGzip(data) {
			return unpackChart(data)
		}
		return oneManifest(filepath.Base(location), data), err
	}
	files, err := artifact.ReadFiles(os.DirFS(location))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	if delete(files, recipe.FileName); !isChart(files) {
		return files, nil
	}
	kept, err := chart.FilesIn(location)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return !slices.Contains(kept, name) })
	return files, nil
}
