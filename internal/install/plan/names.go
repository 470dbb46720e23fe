package plan

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// checkNames refuses an object that has only a generateName, as Helm does, since nothing could find it again.
// One that the current release has already gets a warning, so that the release can still be upgraded.
func checkNames(rendered *release.Rendered, current *release.Release) (warnings []string, err error) {
	for _, unnamed := range rendered.Unnamed {
		text := fmt.Sprintf("%s: the %s %q has only a generateName", unnamed.File, unnamed.Kind, unnamed.GenerateName)
		isSame := func(obj *unstructured.Unstructured) bool {
			return obj.GetName() == "" && obj.GetKind() == unnamed.Kind && obj.GetGenerateName() == unnamed.GenerateName
		}
		if slices.ContainsFunc(current.InEffect(), isSame) {
			warnings = append(warnings, text+", so each upgrade makes another, and none is ever deleted")
		} else {
			err = errors.Join(err, hint.With(errors.New(text+", so it could never be upgraded or deleted"), "give it a name in the chart, or make it a hook"))
		}
	}
	return warnings, err
}
