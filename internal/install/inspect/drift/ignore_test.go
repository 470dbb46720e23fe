package drift

import (
	"encoding/json"
	"testing"

	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestAnIgnoredFieldIsLeftAsItIs(t *testing.T) {
	const widget = "{apiVersion: a.test/v1, kind: Widget, metadata: {name: a}, spec: "
	for name, test := range map[string]struct{ desired, live, pointer, want string }{
		"a field is not written":        {"{a: 1, b/c: 1}", "{a: 2, b/c: 2}", "/spec/b~1c", `{"a":1}`},
		"in a list, it is copied":       {"{parts: [{a: 1, b: 1}]}", "{parts: [{a: 2, b: 2}]}", "/spec/parts/0/a", `{"parts":[{"a":2,"b":1}]}`},
		"an entry is found by its name": {"{parts: [{name: x, a: 1}]}", "{parts: [{name: added, a: 3}, {name: x, a: 2}]}", "/spec/parts/0/a", `{"parts":[{"a":2,"name":"x"}]}`},
		"a path that leads nowhere":     {"{parts: [1]}", "{}", "/spec/parts/7/a", `{"parts":[1]}`},
	} {
		t.Run(name, func(t *testing.T) {
			desired := Parse(t, widget+test.desired+"}")[0]
			ignore(desired, Parse(t, widget+test.live+"}")[0], []string{test.pointer})
			got, err := json.Marshal(desired.Object["spec"])
			Must(t, err)
			Is(t, string(got), test.want)
		})
	}
}
