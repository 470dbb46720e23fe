package chart

import (
	"fmt"
	"path"
	"strings"
)

const (
	// annotationManifests marks, in Chart.yaml, a chart that only carries manifests. Its value is the format.
	annotationManifests = "kubepkg.dev/manifests"
	manifestsDir        = "manifests/"
	// ManifestsVersion is the version of such a chart, since Helm needs one.
	ManifestsVersion = "0.0.0"
)

// WrapManifests gives the files of a chart that installs manifests as they are. They are no templates, so no brace in them means anything.
func WrapManifests(name string, manifests map[string][]byte) map[string][]byte {
	files := map[string][]byte{
		"Chart.yaml": fmt.Appendf(nil, "apiVersion: v2\nname: %q\nversion: %s\nannotations: {%s: \"1\"}\n", name, ManifestsVersion, annotationManifests),
	}
	for file, data := range manifests {
		// Helm takes a file whose name starts with an underscore for a helper.
		dir, base := path.Split(file)
		if strings.HasPrefix(base, "_") {
			base = "-" + base
		}
		files[manifestsDir+dir+base] = data
	}
	return files
}

// IsManifests reports whether WrapManifests has made the chart.
func (c *Chart) IsManifests() bool { return c.loaded.Metadata.Annotations[annotationManifests] == "1" }

// Manifests returns what WrapManifests was given, named as Helm names rendered files, and nothing for any other chart.
// The values have the clear texts of those that were encrypted.
func (c *Chart) Manifests(values map[string]any) (map[string]string, error) {
	manifests, encrypted := map[string]string{}, len(c.Encrypted()) > 0
	for name, data := range c.wrapped(manifestsDir) {
		if encrypted {
			var err error
			if data, err = withClearTexts(data, values); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		manifests[path.Join(c.Name(), manifestsDir, name)] = string(data)
	}
	return manifests, nil
}

func (c *Chart) wrapped(dir string) map[string][]byte {
	files := map[string][]byte{}
	for _, file := range c.loaded.Files {
		if name, inDir := strings.CutPrefix(file.Name, dir); inDir && c.IsManifests() {
			files[name] = file.Data
		}
	}
	return files
}
