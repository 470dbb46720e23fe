package patch

import (
	"encoding/json"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestPatches(t *testing.T) {
	const (
		pod    = "{apiVersion: v1, kind: Pod, metadata: {name: a.b, labels: {tier: web}}, spec: {containers: [{name: app, image: one}]}}"
		widget = "{apiVersion: a.test/v1, kind: Widget, metadata: {name: a}, spec: {parts: [{name: x}], id: 9007199254740993, old: 1}}"
	)
	for name, test := range map[string]struct{ object, file, want string }{
		"lists of a built-in kind merge": {pod, "{kind: Pod, metadata: {name: a.b}, spec: {containers: [{name: app, tty: true}]}}", `"containers":[{"image":"one","name":"app","tty":true}]`},
		"those of a custom resource do not": {
			widget, "{target: {group: a.test}, patch: {spec: {parts: [], old: null}}}", `"spec":{"id":9007199254740993,"parts":[]}`},
		"a JSON patch":                  {pod, "{target: {labelSelector: tier=web}, patch: [{op: replace, path: /spec/containers/0/image, value: two}]}", `"image":"two"`},
		"as text, in a kustomization":   {pod, "patches:\n- target: {name: 'a.*', namespace: shop}\n  patch: |\n    spec: {hostname: h}", `"hostname":"h"`},
		"a dummy name renames nothing":  {pod, "{target: {kind: Pod}, patch: {kind: Any, metadata: {name: dummy}}}", `"kind":"Pod","metadata":{"labels":{"tier":"web"},"name":"a.b"}`},
		"each sees the one before":      {pod, "- {target: {}, patch: {metadata: {labels: {tier: db}}}}\n- {target: {labelSelector: tier=db}, patch: {spec: {hostname: h}}}", `"hostname":"h"`},
		"an object is deleted":          {pod, "{kind: Pod, metadata: {name: a.b}, $patch: delete}", "null"},
		"a name is matched whole":       {pod, "{target: {kind: Pod, name: a}, patch: {}}", "matches no object: its target is {kind: Pod, name: a}"},
		"an object's own name is exact": {pod, "{kind: Pod, metadata: {name: a..}}", "matches no object"},
		"a step that does not fit":      {pod, "{target: {}, patch: [{op: remove, path: /spec/none}]}", "patches[0] does not fit Pod a.b"},
		"no target":                     {pod, "spec: {hostname: h}", "file.yaml:1: it names no object"},
		"a bare JSON patch":             {pod, "- {op: remove, path: /spec}", "file.yaml:1: it names no object"},
		"a mistyped field":              {pod, "{target: {knd: Pod}, patch: {}}", `unknown field "knd"`},
		"an empty file":                 {pod, "# nothing", "holds no patch"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := patched(t, test.object, test.file)
			if err != nil {
				got = err.Error()
			}
			kubetest.Says(t, got, test.want)
		})
	}
}

func patched(t *testing.T, object, file string) (string, error) {
	patches, err := Read("file.yaml", []byte(file))
	if err != nil {
		return "", err
	}
	set, err := NewSet(patches, "shop")
	kubetest.Must(t, err)
	result, err := set.Apply(kubetest.Parse(t, object)[0])
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(result)
	kubetest.Must(t, err)
	return string(text), set.CheckMatched()
}
