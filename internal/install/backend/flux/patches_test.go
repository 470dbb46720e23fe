package flux

import (
	"testing"

	"github.com/fluxcd/pkg/apis/kustomize"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/install/content/patch"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// helm-controller runs kustomize, which must make of the patches what the plan has shown.
func TestKustomizeGivesWhatThePlanShows(t *testing.T) {
	const web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web.1}, spec: {paused: true, template: {spec: {containers: [{name: app, image: one}]}}}}"
	given, err := patch.Read("patches.yaml", []byte(`
- patch: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web.1}, spec: {paused: null, template: {spec: {containers: [{name: proxy, image: two}]}}}}
- {target: {kind: Deployment, namespace: shop}, patch: [{op: add, path: /spec/replicas, value: 2}]}
- {target: {name: 'web.*'}, patch: {metadata: {labels: {team: a}}}}`))
	Must(t, err)
	set, err := patch.NewSet(given, "shop")
	Must(t, err)
	planned, err := set.Apply(Parse(t, web)[0])
	Must(t, err)
	Must(t, set.CheckMatched())

	kustomization := struct {
		Resources []string          `json:"resources"`
		Patches   []kustomize.Patch `json:"patches"`
	}{Resources: []string{"web.yaml"}}
	for _, p := range set.Patches {
		forFlux, err := forKustomize(p, "shop")
		Must(t, err)
		kustomization.Patches = append(kustomization.Patches, forFlux)
	}
	text, err := yaml.Marshal(kustomization)
	Must(t, err)
	files := filesys.MakeFsInMemory()
	Must(t, files.WriteFile("kustomization.yaml", text))
	Must(t, files.WriteFile("web.yaml", []byte("---\n"+web)))
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	Must(t, err)
	got, err := built.AsYaml()
	Must(t, err)
	want, err := yaml.Marshal(planned.Object)
	Must(t, err)
	Is(t, string(got), string(want))
}
