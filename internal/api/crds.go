package api

import (
	"embed"
	"fmt"
	"io/fs"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// SchemaNumber goes up with every release that changes the CRDs, so that an older kubepkg never downgrades them.
const SchemaNumber = 5

//go:embed crds/*.yaml
var generated embed.FS

// CRDs returns the definitions of the six kinds in the given group.
func CRDs(group string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	files, err := fs.Glob(generated, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(files))
	for i, file := range files {
		data, err := generated.ReadFile(file)
		if err != nil {
			return nil, err
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.Unmarshal(data, crd); err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
		crd.Name = crd.Spec.Names.Plural + "." + group
		crd.Spec.Group = group
		crd.Annotations = map[string]string{AnnotationSchema: strconv.Itoa(SchemaNumber)}
		warning := fmt.Sprintf("this version of %s is deprecated; use %s", crd.Spec.Names.Kind, GroupVersion(group))
		for _, name := range DeprecatedVersions {
			version := crd.Spec.Versions[0]
			version.Name, version.Storage, version.Deprecated, version.DeprecationWarning = name, false, true, &warning
			crd.Spec.Versions = append(crd.Spec.Versions, version)
		}
		crds[i] = crd
	}
	return crds, nil
}
