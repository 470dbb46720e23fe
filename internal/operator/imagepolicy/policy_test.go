package imagepolicy

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/release"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func digest(letter string) string { return "@sha256:" + strings.Repeat(letter, 64) }

func TestWhatBecomesOfAPod(t *testing.T) {
	const mirror = "oci://in.test/m"
	pins := append(images.ParsePins("shop", []string{"nginx:1" + digest("a"), "db:1" + digest("b")}), images.ParsePins("blog", []string{"db:1" + digest("c")})...)
	survey := &images.Survey{Pins: images.NewPins(pins, mirror), Tenants: map[string][]string{"shop": {"shop"}, "blog": {"blog"}, "both": {"blog", "shop"}}}
	pod := func(spec string) *unstructured.Unstructured {
		if spec == "" {
			return nil
		}
		return Parse(t, "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {"+spec+"}}")[0]
	}
	running := func(image string) string { return "containers: [{image: '" + image + "'}]" }
	for name, c := range map[string]struct {
		namespace, spec, old string
		relocation           release.Relocation
		edits, objections    string
	}{
		"a pinned tag":                {spec: running("nginx:1"), edits: "/spec/containers/0/image docker.io/library/nginx:1" + digest("a")},
		"a pinned digest, by any tag": {spec: running("nginx:9" + digest("a"))},
		"another digest":              {spec: running("nginx:1" + digest("d")), objections: "no package pins"},
		"another's digest":            {spec: running("evil" + digest("a")), objections: "no package pins"},
		"the rest is still pinned":    {spec: running("redis") + ", initContainers: [{image: 'nginx:1'}]", edits: "/spec/initContainers/0/image", objections: "library/redis"},
		"the namespace decides a tag": {namespace: "blog", spec: running("db:1"), edits: "db:1" + digest("c")},
		"unless it has both":          {namespace: "both", spec: running("db:1"), objections: "shop, blog pin the image docker.io/library/db:1 to different digests"},
		"an update of something else": {spec: running("redis"), old: running("redis")},
		"a new image in place":        {spec: running("redis"), old: running("nginx:1" + digest("a")), objections: "redis"},
		"an ephemeral container":      {spec: running("redis") + ", ephemeralContainers: [{image: busybox}]", old: running("redis"), objections: "busybox"},
		"rewriting": {
			namespace: "shop", spec: running("nginx:1"), relocation: release.Relocation{Mirror: mirror, PullSecret: "login"},
			edits: "in.test/m/docker.io/library/nginx:1" + digest("a") + ` /spec/imagePullSecrets [{"name":"login"}]`,
		},
		"what was rewritten before": {spec: running("in.test/m/docker.io/library/nginx:1" + digest("a")), relocation: release.Relocation{Mirror: mirror}},
	} {
		t.Run(name, func(t *testing.T) {
			v := review(pod(c.spec), pod(c.old), c.namespace, survey, c.relocation)
			var edits []string
			for _, edit := range v.edits {
				value, err := json.Marshal(edit.Value)
				Must(t, err)
				edits = append(edits, edit.Path, strings.Trim(string(value), `"`))
			}
			for _, pair := range [][2]string{{strings.Join(edits, " "), c.edits}, {strings.Join(v.objections, " "), c.objections}} {
				if got, want := pair[0], pair[1]; !strings.Contains(got, want) || want == "" && got != "" {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		})
	}
}

func TestTheLabelOfANamespace(t *testing.T) {
	survey := &images.Survey{Tenants: map[string][]string{"shop": {"a"}, "own": {"b"}, "kube-system": {"c"}, "operator": {"d"}}, Unlisted: map[string]bool{"own": true}}
	for _, c := range []struct {
		mode                  Mode
		name, label, by, want string
	}{
		{Enforce, "shop", "", "", "enforce"},
		{Enforce, "shop", "enforce", "ours", "stays"},
		{Enforce, "shop", "off", "", "stays"},
		{Enforce, "shop", "warn", "theirs", "stays"},
		{Enforce, "own", "enforce", "ours", "warn"},
		{Enforce, "kube-system", "warn", "", "off"},
		{Enforce, "operator", "", "", "stays"},
		{Enforce, "left", "enforce", "ours", "off"},
		{Enforce, "by-hand", "enforce", "", "stays"},
		{Warn, "shop", "enforce", "ours", "warn"},
		{Off, "shop", "enforce", "", "off"},
		{Off, "by-hand", "warn", "", "stays"},
	} {
		options := &Options{Mode: c.mode, Namespace: "operator", Exclude: []string{"kube-system"}}
		got, differs := options.relabel(&metav1.ObjectMeta{
			Name: c.name, Labels: map[string]string{api.LabelImagePolicy: c.label}, Annotations: map[string]string{api.AnnotationImagePolicyBy: c.by},
		}, survey, "ours")
		if !differs {
			got = "stays"
		}
		if string(got) != c.want {
			t.Errorf("%v gives %s", c, got)
		}
	}
}

func TestARenewalKeepsTheAuthorityThatIsStillServed(t *testing.T) {
	names, now := []string{"a.b.svc"}, time.Now()
	first, err := issue(names, now.Add(renewWithin/2-validity))
	Must(t, err)
	serving := readIdentity(first, names, now)
	Is(t, fmt.Sprint(serving != nil, readIdentity(first, names, now.Add(renewWithin)) != nil, readIdentity(first, []string{"other"}, now) != nil), "true false false")

	second, err := issue(names, now, serving, serving, nil)
	Must(t, err)
	first[authorityKey] = second[authorityKey]
	Is(t, fmt.Sprint(readIdentity(first, names, now) != nil, readIdentity(second, names, now.Add(renewWithin)) != nil), "true true")
	Is(t, strings.Count(string(second[authorityKey]), "BEGIN"), "2")
}
