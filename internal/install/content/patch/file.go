package patch

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

// Read gives the patches in a file. Each document is one entry as a kustomization has it, a list of those, a map
// with such a list under patches, or a strategic merge patch that names its object.
func Read(file string, data []byte) ([]api.Patch, error) {
	documents, err := yamlfile.Parse(file, data)
	if err != nil {
		return nil, err
	}
	var patches []api.Patch
	for _, document := range documents {
		entries := slices.Concat(document.Elements(), document.Items("patches"))
		if len(entries) == 0 {
			entries = []yamlfile.Document{document}
		}
		for _, entry := range entries {
			read, err := readEntry(entry)
			if err != nil {
				return nil, err
			}
			if _, err := Parse(read); err != nil {
				return nil, fmt.Errorf("%s: %w", entry.Position, err)
			}
			patches = append(patches, read)
		}
	}
	if len(patches) == 0 {
		return nil, &yamlfile.Error{Position: yamlfile.Position{File: file}, Message: "the file holds no patch", Remedy: "to remove its patches, use --unpatch"}
	}
	return patches, nil
}

func readEntry(entry yamlfile.Document) (read api.Patch, err error) {
	fields, _, err := entry.Values()
	if err != nil {
		return read, err
	}
	if _, hasTarget := fields["target"]; hasTarget || fields["patch"] != nil {
		_, err = entry.Decode(&read)
		return read, err
	}
	read.Patch.Raw, err = json.Marshal(fields)
	return read, err
}
