// Package deploy puts the operator into a cluster, and takes it out, as an ordinary Helm release.
//
// Values for the embedded chart go in. The release is written by the Helm backend, so Helm can read it too.
package deploy

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
)

// ChartName is also the name of the release, in the default API group.
const ChartName = "kubepkg-operator"

//go:embed all:chart
var embedded embed.FS

// Archive packs the chart for a version of kubepkg, which becomes its default image tag, and for an API group. It has
// the CRDs, so that one `helm install` is enough. They are in crds/, where no release owns them.
func Archive(version, group string) ([]byte, error) {
	files, err := chartFiles(version)
	if err != nil {
		return nil, err
	}
	crds, err := api.CRDs(group)
	if err != nil {
		return nil, err
	}
	for _, crd := range crds {
		if files["crds/"+crd.Name+".yaml"], err = yamlfile.Marshal(crd); err != nil {
			return nil, err
		}
	}
	files["values.yaml"] = bytes.Replace(files["values.yaml"], []byte("apiGroup: "+api.DefaultGroup), []byte("apiGroup: "+group), 1)
	archive, err := artifact.Pack(files, ChartName)
	return archive.Data, err
}

func chartFiles(version string) (artifact.Files, error) {
	tree, err := fs.Sub(embedded, "chart")
	if err != nil {
		return nil, err
	}
	files, err := artifact.ReadFiles(tree)
	if err != nil {
		return nil, err
	}
	metadata := strings.Replace(string(files["Chart.yaml"]), "appVersion: devel", fmt.Sprintf("appVersion: %q", version), 1)
	if parsed, err := api.ParseVersion(version); err == nil {
		metadata = strings.Replace(metadata, "version: 0.0.0-devel", fmt.Sprintf("version: %q", parsed), 1)
	}
	files["Chart.yaml"] = []byte(metadata)
	return files, nil
}

// ImageValues gives the chart's values for an image reference.
func ImageValues(image string) (map[string]any, error) {
	ref, err := artifact.ParseImage(image)
	if err != nil {
		return nil, err
	}
	return map[string]any{"image": map[string]any{"repository": ref.Name(), "tag": ref.Tag, "digest": ref.Digest}}, nil
}
