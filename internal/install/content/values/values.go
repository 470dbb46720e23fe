// Package values merges Helm values, and redacts those that come from Secrets.
//
// Layers of values go in, as JSON, YAML or maps, and one map comes out. Maps are as encoding/json decodes
// them, with numbers as json.Number. No null or digit is lost, and nothing here reads a cluster.
package values

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

// Merge lays each layer over those before it: maps merge, and anything else replaces. A null stays,
// so that Helm can remove the chart's default. The result shares nothing with the layers.
func Merge(layers ...map[string]any) map[string]any {
	merged := map[string]any{}
	for _, layer := range layers {
		MergeInto(merged, layer)
	}
	return merged
}

// MergeInto lays one layer over base, in place, as Merge does.
func MergeInto(base, layer map[string]any) {
	for key, value := range layer {
		lower, lowerIsMap := base[key].(map[string]any)
		if upper, ok := value.(map[string]any); ok && lowerIsMap {
			MergeInto(lower, upper)
		} else {
			base[key] = clone(value)
		}
	}
}

func clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return Merge(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = clone(item)
		}
		return list
	}
	return value
}

// Decode reads a JSON object. No bytes, or null, give an empty map.
func Decode(raw []byte) (map[string]any, error) {
	var values map[string]any
	if len(bytes.TrimSpace(raw)) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if err := decoder.Decode(&values); err != nil {
			return nil, errors.New("values must be a map of keys to values")
		}
	}
	if values == nil {
		values = map[string]any{}
	}
	return values, nil
}

// Encode writes compact JSON with sorted keys, so that equal values give equal bytes.
func Encode(values map[string]any) ([]byte, error) {
	if values == nil {
		return []byte("{}"), nil
	}
	data, err := json.Marshal(values)
	if err != nil {
		return nil, fmt.Errorf("encode values: %w", err)
	}
	return data, nil
}

// Parse reads a values file, which errors call name. Its documents merge in order, as in Helm 4. Helm 3
// reads only the first, so a mistake in a later one is only a warning.
func Parse(name string, data []byte) (map[string]any, []yamlfile.Warning, error) {
	return mergeDocuments(yamlfile.Parse(name, data))
}

func mergeDocuments(documents []yamlfile.Document, unread error) (map[string]any, []yamlfile.Warning, error) {
	if len(documents) == 0 {
		return map[string]any{}, nil, unread
	}
	merged, warnings, err := documents[0].Values()
	if err != nil {
		return nil, nil, err
	}
	leaveOut := func(what string, err error) {
		if mistake, found := errors.AsType[*yamlfile.Error](err); found {
			warnings = append(warnings, yamlfile.Warning{Position: mistake.Position, Message: mistake.Message + "; " + what + " is left out", Lost: true})
		}
	}
	for _, document := range documents[1:] {
		layer, more, err := document.Values()
		if err != nil {
			leaveOut("this document", err)
			continue
		}
		MergeInto(merged, layer)
		warnings = append(warnings, more...)
	}
	leaveOut("the rest of the file", unread)
	return merged, warnings, nil
}

// Inline returns the values that an override holds itself.
func Inline(override api.ComponentOverride) (map[string]any, error) {
	if override.Values == nil {
		return map[string]any{}, nil
	}
	return Decode(override.Values.Raw)
}

// Digest is a revision's valuesDigest. It covers only the passed values and the Package's own, with
// numbers rounded to float64, so it cannot tell whether a release must be applied again.
func Digest(passed []byte, override api.ComponentOverride) (string, error) {
	lower, err := Decode(passed)
	if err != nil {
		return "", err
	}
	upper, err := Inline(override)
	if err != nil {
		return "", err
	}
	exact, err := Encode(Merge(lower, upper))
	if err != nil {
		return "", err
	}
	var rounded map[string]any
	if err := json.Unmarshal(exact, &rounded); err != nil {
		return "", fmt.Errorf("hash values: %w", err)
	}
	return api.DigestJSON(rounded)
}

// Without returns a table without what another one would replace in it, and without the maps that this leaves empty.
func Without(table, replacing map[string]any) map[string]any {
	rest := Merge(table)
	for key, upper := range replacing {
		lower, lowerIsMap := rest[key].(map[string]any)
		if inner, upperIsMap := upper.(map[string]any); lowerIsMap && upperIsMap {
			if rest[key] = Without(lower, inner); len(lower) == 0 || len(rest[key].(map[string]any)) > 0 {
				continue
			}
		}
		delete(rest, key)
	}
	return rest
}

// maxFileSize is the API server's own limit on a request. A file may well be larger than its values, since it has comments.
const maxFileSize = 3 << 20

// ParseFile is Parse for values that are to be stored in a Package.
func ParseFile(name string, data []byte) (map[string]any, []yamlfile.Warning, error) {
	if len(data) > maxFileSize {
		return nil, nil, &yamlfile.Error{
			Position: yamlfile.Position{File: name}, Message: fmt.Sprintf("the file is larger than %d MiB, which no cluster stores", maxFileSize>>20), Remedy: "put bulky data into the chart's files",
		}
	}
	documents, unread := yamlfile.Parse(name, data)
	if yamlfile.EndsDocumentEarly(unread) {
		// Helm 3 takes the first half of such a document in silence, which nobody means.
		return nil, nil, unread
	}
	return mergeDocuments(documents, unread)
}
