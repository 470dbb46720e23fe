package api

import (
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Selector picks objects as the target of a kustomize patch does. An object must match every field that is set.
type Selector struct {
	// A regular expression for the whole API group.
	Group string `json:"group,omitempty"`
	// A regular expression for the whole version, such as v1.
	Version string `json:"version,omitempty"`
	// A regular expression for the whole kind.
	Kind string `json:"kind,omitempty"`
	// A regular expression for the whole name.
	Name string `json:"name,omitempty"`
	// A regular expression for the whole namespace.
	Namespace string `json:"namespace,omitempty"`
	// A selector for the labels, such as "app=web,tier!=cache".
	LabelSelector string `json:"labelSelector,omitempty"`
	// The same for the annotations.
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Matches reports whether the selector picks an object. A nil selector picks all, and one that is not valid none.
func (s *Selector) Matches(kind schema.GroupVersionKind, obj metav1.Object) bool {
	if s == nil {
		return true
	}
	whole := func(pattern, text string) bool {
		compiled, err := compileWhole(pattern)
		return pattern == "" || err == nil && compiled.MatchString(text)
	}
	selects := func(selector string, set labels.Set) bool {
		parsed, err := labels.Parse(selector)
		return err == nil && parsed.Matches(set)
	}
	return whole(s.Kind, kind.Kind) && whole(s.Name, obj.GetName()) && whole(s.Group, kind.Group) && whole(s.Version, kind.Version) &&
		whole(s.Namespace, obj.GetNamespace()) && selects(s.LabelSelector, obj.GetLabels()) && selects(s.AnnotationSelector, obj.GetAnnotations())
}

func compileWhole(pattern string) (*regexp.Regexp, error) {
	return regexp.Compile("^(?:" + pattern + ")$")
}

// String lists the fields that are set.
func (s *Selector) String() string {
	var parts []string
	for _, field := range s.fields() {
		if field.value != "" {
			parts = append(parts, fmt.Sprintf("%s: %s", field.name, field.value))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

type selectorField struct{ name, value string }

func (s *Selector) fields() []selectorField {
	if s == nil {
		return nil
	}
	return []selectorField{
		{"group", s.Group}, {"version", s.Version}, {"kind", s.Kind}, {"name", s.Name}, {"namespace", s.Namespace},
		{"labelSelector", s.LabelSelector}, {"annotationSelector", s.AnnotationSelector},
	}
}

func (f *faults) selector(path string, s *Selector) {
	for _, field := range s.fields() {
		if strings.HasSuffix(field.name, "Selector") {
			if _, err := labels.Parse(field.value); err != nil {
				f.add(path+"."+field.name, "%q is not a selector such as app=web", field.value)
			}
		} else if _, err := compileWhole(field.value); err != nil {
			f.add(path+"."+field.name, "%q is not a regular expression; write .* for any text", field.value)
		}
	}
}
