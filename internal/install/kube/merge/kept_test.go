package merge

import (
	"strings"
	"testing"

	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestAKeptObjectThatIsTakenBack(t *testing.T) {
	const (
		widget    = "{apiVersion: a.test/v1, kind: Widget, metadata: {annotations: {%s}}"
		configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {annotations: {%s}}"
		own       = "meta.helm.sh/release-name: r"
		kept      = ", helm.sh/resource-policy: keep"
		old, next = "}}, data: {a: old", "}}, data: {a: new"
	)
	spares := Change{SparesKept: true}
	for name, test := range map[string]struct {
		change              Change
		format, texts, want string
	}{
		"a custom resource stays as it is": {spares, widget, own + next + "|" + own + kept + old, "old"},
		"whatever its policy says":         {spares, widget, own + next + "|" + own + ", helm.sh/resource-policy: delete" + old, "old"},
		"a built-in kind is written":       {spares, configMap, own + next + "|" + own + kept + old, "new"},
		"so is one that was not kept":      {spares, widget, own + next + "|" + own + old, "new"},
		"and another release's":            {spares, widget, own + next + "|meta.helm.sh/release-name: other" + kept + old, "new"},
		"and one that the release has":     {spares, widget, own + old + "|" + own + next + "|" + own + kept + old, "new"},
		"mending drift writes it":          {Change{}, widget, own + next + "|" + own + kept + old, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			Is(t, merged(t, test.change, test.format, []string{"data", "a"}, strings.Split(test.texts, "|")...), test.want)
		})
	}
}
