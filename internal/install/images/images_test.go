package images_test

import (
	"encoding/json"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/release"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestRewrite(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	relocation := release.Relocation{Mirror: "oci://in.test:5000/m", Pins: []string{"nginx:1" + digest, "quay.test/op/agent:2" + digest, "redis:latest" + digest}}
	pod := func(spec string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: " + spec + "}"
	}
	running := func(image string) string { return pod("{containers: [{name: a, image: '" + image + "'}]}") }
	widget := func(spec string) string {
		return "{apiVersion: a.test/v1, kind: Widget, metadata: {name: a}, spec: " + spec + "}"
	}
	for name, c := range map[string]struct{ object, earlier, secret, want string }{
		"a pinned tag":               {object: running("nginx:1"), want: `"in.test:5000/m/docker.io/library/nginx:1` + digest},
		"no tag is latest":           {object: running("redis"), want: `"in.test:5000/m/docker.io/library/redis:latest` + digest},
		"an unpinned tag":            {object: running("Reg.test:80/a/b:3"), want: `"in.test:5000/m/reg.test-80/a/b:3"`},
		"a digest of its own":        {object: running("nginx:1@sha256:" + strings.Repeat("b", 64)), want: "/m/docker.io/library/nginx:1@sha256:bbb"},
		"in the mirror already":      {object: running("in.test:5000/m/own:1"), want: `"in.test:5000/m/own:1"`},
		"there, and pinned":          {object: running("in.test:5000/m/docker.io/library/nginx:1"), want: `"in.test:5000/m/docker.io/library/nginx:1` + digest},
		"in an earlier mirror":       {object: running("old.test/x/quay.test/b:1"), earlier: "oci://old.test/x", want: `"in.test:5000/m/quay.test/b:1"`},
		"left to an injector":        {object: running("auto"), want: `"image":"auto"`},
		"a flag":                     {object: pod("{containers: [{args: [--agent-image=quay.test/op/agent:2]}]}"), want: `"--agent-image=in.test:5000/m/quay.test/op/agent:2` + digest},
		"a variable":                 {object: pod("{initContainers: [{env: [{name: RELATED_IMAGE, value: 'q.test/a:1'}]}]}"), want: `"in.test:5000/m/q.test/a:1"`},
		"a variable that is none":    {object: pod("{containers: [{env: [{name: IMAGE_PULL_POLICY, value: always}]}]}"), want: `"value":"always"`},
		"a volume":                   {object: pod("{volumes: [{image: {reference: 'data:1'}}]}"), want: `"in.test:5000/m/docker.io/library/data:1"`},
		"a custom resource":          {object: widget("{a/b: {sidecarImage: 'q.test/a:1'}}"), want: `"in.test:5000/m/q.test/a:1"`},
		"a short name if pinned":     {object: widget("{image: 'nginx:1', other: {image: logo}}"), want: digest + `","other":{"image":"logo"}`},
		"a login":                    {object: pod("{imagePullSecrets: [{name: own}], containers: [{}]}"), secret: "login", want: `[{"name":"own"},{"name":"login"}]`},
		"none for a kind of unknown": {object: widget("{containers: []}"), secret: "login", want: `"spec":{"containers":[]}`},
	} {
		t.Run(name, func(t *testing.T) {
			obj, given := Parse(t, c.object)[0], relocation
			given.EarlierMirror, given.PullSecret = c.earlier, c.secret
			before, rewriter := encoded(t, obj.Object), images.NewRewriter(given)
			edits := rewriter.Rewrite(obj)
			Says(t, encoded(t, obj.Object), c.want)

			patch, err := jsonpatch.DecodePatch([]byte(encoded(t, append([]images.Edit{}, edits...))))
			Must(t, err)
			patched, err := patch.Apply([]byte(before))
			Must(t, err)
			if !jsonpatch.Equal(patched, []byte(encoded(t, obj.Object))) {
				t.Errorf("the edits give %s", patched)
			}
			Is(t, rewriter.Rewrite(obj), "[]")
		})
	}
}

func encoded[T any](t *testing.T, value T) string {
	text, err := json.Marshal(value)
	Must(t, err)
	return string(text)
}
