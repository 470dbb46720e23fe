package platform

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
)

// localReader packs what is at one path as a chart.
type localReader struct {
	charts *Charts
	client *artifact.Client
	own    *own
	// fetched is as the Dependencies of a ChartTrust.
	fetched map[string]string
	// origins are those that dependencies were fetched from.
	origins []string
	// reading has the folders of the charts that are being packed, outermost first.
	reading []string
}

// read returns an archive whose bytes depend only on the content, so that its digest tells whether that has changed.
func (r *localReader) read(ctx context.Context, path string) ([]byte, error) {
	info, err := os.Stat(path)
	var manifests, encrypted artifact.Files
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && yamlfile.HasExtension(path) && !describesFolder(filepath.Base(path)):
		manifests, err = readManifestFile(filepath.Dir(path), filepath.Base(path))
	case !info.IsDir() && describesFolder(filepath.Base(path)):
		return nil, hint.With(fmt.Errorf("%s only describes its folder", path), "name the folder: %s%c", hint.Word(filepath.Dir(path)), filepath.Separator)
	case !info.IsDir():
		return artifact.ReadFile(path, artifact.MaxArchiveSize)
	case exists(filepath.Join(path, chartFile)):
		return r.packChart(ctx, path)
	case slices.ContainsFunc(kustomizationFiles, func(name string) bool { return exists(filepath.Join(path, name)) }):
		manifests, encrypted, err = kustomize(path)
	default:
		manifests, err = readManifestFolder(path)
	}
	if err != nil {
		return nil, err
	}
	if len(manifests) == 0 {
		return nil, hint.With(fmt.Errorf("%s is neither a chart nor manifests: it has no Chart.yaml, and no Kubernetes object in a .yaml, .yml or .json file", path),
			"name the folder of a chart, of a kustomization or of manifests")
	}
	name, err := nameOf(path, info.IsDir())
	if err != nil {
		return nil, err
	}
	if encrypted, err = setEncryptedApart(manifests, encrypted); err != nil {
		return nil, err
	}
	files := chart.WrapManifests(name, manifests)
	for _, file := range slices.Sorted(maps.Keys(encrypted)) {
		if !r.own.declared {
			return nil, hint.With(fmt.Errorf("%s in %s is encrypted with sops, and its cipher text would be applied", file, path),
				"give the folder as a path in a kubepkg.yaml, or decrypt the file first, with `sops decrypt`")
		}
		files[chart.EncryptedDir+strings.ReplaceAll(file, "../", "__/")] = encrypted[file]
	}
	archive, err := artifact.Pack(files, name)
	return archive.Data, err
}

const chartFile = "Chart.yaml"

func describesFolder(name string) bool {
	return name == chartFile || slices.Contains(kustomizationFiles, name)
}

var unfitInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameOf makes a package's name of that of a folder or a file.
func nameOf(path string, isFolder bool) (string, error) {
	absolute, err := filepath.Abs(path)
	name := filepath.Base(absolute)
	if !isFolder {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	return cmp.Or(AsName(name), "manifests"), err
}

// AsName keeps of a text what a name may have.
func AsName(text string) string {
	return strings.Trim(unfitInName.ReplaceAllString(strings.ToLower(text), "-"), "-")
}
