package manifest

import (
	"bytes"
	"slices"
	"unicode/utf8"

	strictjson "sigs.k8s.io/json"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

// generated reads a file of faultless PackageSources in JSON, as programs write them by the
// thousand, several times faster than the YAML parser. It declines any other file.
func (l *loader) generated(name string, data []byte) bool {
	// Free-form values must be brought into one spelling, and nulls must be judged.
	if !bytes.HasPrefix(data, []byte("{")) || len(data) > yamlfile.MaxSize || !utf8.Valid(data) || !slices.Contains(l.Kinds, KindSource) ||
		bytes.Contains(data, []byte(`"values"`)) || bytes.Contains(data, []byte("null")) {
		return false
	}
	var sources []Item[api.PackageSource]
	apiVersion, line := api.GroupVersion(l.Group).String(), 1
	for document := range bytes.SplitSeq(data, []byte("\n---\n")) {
		source := &api.PackageSource{}
		faults, err := strictjson.UnmarshalStrict(document, source)
		if err != nil || len(faults) > 0 || source.APIVersion != apiVersion || source.Kind != KindSource ||
			api.ValidateName(source.Name) != nil || source.Spec.Validate() != nil {
			return false
		}
		sources = append(sources, Item[api.PackageSource]{yamlfile.Position{File: name, Line: line}, source})
		line += bytes.Count(document, []byte("\n")) + 2
	}
	l.set.Sources = sources
	return true
}
