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

// Manifests returns what WrapManifests was given, named as Helm names rendered files. It is nil for any other chart.
func (c *Chart) Manifests() map[string]string {
	if c.loaded.Metadata.Annotations[annotationManifests] != "1" {
		return nil
	}
	manifests := map[string]string{}
	for _, file := range c.loaded.Files {
		if strings.HasPrefix(file.Name, manifestsDir) {
			manifests[path.Join(c.Name(), file.Name)] = string(file.Data)
		}
	}
	return manifests
}
