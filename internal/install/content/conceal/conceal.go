// Package conceal finds the secrets in a release's objects, for diffs and drift reports.
//
// The known secret values and the release's Secrets go in, and redacted text comes out. The Redactor that
// it starts from is never changed.
package conceal

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// shortestData exempts a Secret's short entries, such as a port or "admin", which other objects contain by coincidence.
const shortestData = 8

// Secrets adds to what a Redactor knows, without changing that Redactor.
type Secrets struct {
	known *values.Redactor
	found values.Redactor
}

// New starts from the secret values in known, which may be nil.
func New(known *values.Redactor) *Secrets { return &Secrets{known: known} }

// AddValue adds every string and number in value.
func (s *Secrets) AddValue(value any) { s.found.AddValues(map[string]any{"": value}) }

// AddData adds the data of those objects that are Secrets, since a chart may repeat it in others.
func (s *Secrets) AddData(objects ...*unstructured.Unstructured) {
	for _, obj := range objects {
		if obj == nil || !object.IsSecret(obj) {
			continue
		}
		data, _ := object.WithSecretData(obj).Object["data"].(map[string]any)
		for _, value := range data {
			if plain, err := base64.StdEncoding.DecodeString(fmt.Sprint(value)); err == nil && len(plain) >= shortestData {
				s.found.Add(string(plain))
			}
		}
	}
}

// Text blanks the secrets in text.
func (s *Secrets) Text(text string) string { return s.found.Text(s.known.Text(text)) }

// Within reports whether there is a secret anywhere in a JSON value.
func (s *Secrets) Within(value any) bool {
	switch value := value.(type) {
	case nil, bool:
		return false
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), s.Within)
	case []any:
		return slices.ContainsFunc(value, s.Within)
	}
	text := fmt.Sprint(value)
	return s.known.Holds(text) || s.found.Holds(text)
}

// Object returns a copy of an object with its secrets blanked and, if it is a Secret, without its data.
func (s *Secrets) Object(obj *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: values.MapLeaves(obj.Object, func(pointer string, value any) any {
		text, isText := value.(string)
		switch field, _, _ := strings.Cut(pointer[1:], "/"); {
		case (field == "data" || field == "stringData") && value != nil && object.IsSecret(obj):
			return values.Redacted
		case isText:
			return s.Text(text)
		case s.Within(value):
			return values.Redacted
		}
		return value
	})}
}
