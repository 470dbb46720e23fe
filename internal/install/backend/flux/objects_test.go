package flux

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// The files in testdata are what released versions store and apply. A difference, even in a name or
// in the spelling of a duration, would change the objects of every installed package.
func TestComposedRecordsStayAsReleased(t *testing.T) {
	inRegistry := api.Component{Chart: &api.Chart{Repository: "oci://registry.test/charts", Name: "web", Version: "1.0.0"}}
	overHTTP := api.Component{Chart: &api.Chart{Repository: "https://charts.test/stable", Name: "web", Version: "1.0.0+build"}}
	inTree := api.Component{Path: "web"}
	withFiles := api.Component{Path: "web", ValuesFiles: []string{"base.yaml", "env/prod.yaml"}}
	pin := func(layerType string, plainHTTP bool) location {
		manifest := artifact.Reference{Registry: "registry.test", Path: "charts/web", Digest: "sha256:" + strings.Repeat("a", 64)}
		return location{pin: &artifact.Pin{Reference: manifest, LayerType: layerType, PlainHTTP: plainHTTP}}
	}
	const chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	checks := []api.HealthCheckExpr{
		{APIVersion: "example.test/v1", Kind: "Widget", Current: "has(status.up)"},
		{APIVersion: "example.test/v1", Kind: "Gadget", Current: "spec.a && spec.b", InProgress: "spec.c < 1", Failed: "spec.d"},
	}
	for name, test := range map[string]struct {
		spec    release.Spec
		install api.Install
		values  string
		where   location
	}{
		"registry": {spec: release.Spec{Component: inRegistry}, where: pin(chartLayer, false)},
		"options": {
			spec:    release.Spec{Component: inRegistry, Timeout: 5 * time.Minute},
			install: api.Install{Privileged: true, UpgradeCRDs: api.CRDsCreateReplace, WaitStrategy: "legacy", HealthCheckExprs: checks},
			values:  `{"big": 9007199254740993, "float": 1.0, "empty": {}, "list": [], "text": "<a&b>", "interval": "10m0s", "status": {}}`,
			where:   pin(chartLayer, true),
		},
		"http":          {spec: release.Spec{Component: overHTTP}, install: api.Install{UpgradeCRDs: api.CRDsSkip}, values: `{"list": [null]}`},
		"secret-values": {spec: release.Spec{Component: overHTTP, Sensitive: true}, values: `{"password": "hunter2"}`},
		"git": {
			spec:  release.Spec{Component: inTree, SourceRef: &api.SourceRef{Kind: api.SourceGitRepository, Namespace: "flux-system", Name: "platform"}},
			where: location{missing: true},
		},
		"git-values-files": {
			spec: release.Spec{Component: withFiles, SourceRef: &api.SourceRef{Kind: api.SourceGitRepository, Namespace: "flux-system", Name: "platform", Path: "/charts"}},
		},
		"oci-repository": {
			spec: release.Spec{Component: withFiles, SourceRef: &api.SourceRef{Kind: "OCIRepository", Namespace: "flux-system", Name: "platform", Path: "/charts"}},
		},
		"oci-artifact": {
			spec:  release.Spec{Component: inTree, SourceRef: &api.SourceRef{Kind: api.SourceOCIArtifact, URL: "oci://registry.test/tree:1"}},
			where: pin("application/vnd.cncf.flux.content.v1.tar+gzip", false),
		},
	} {
		t.Run(name, func(t *testing.T) {
			input := &content.Input{Spec: test.spec}
			input.Ref, input.Package, input.Digest = release.Ref{Namespace: "shop", Name: "web.v2"}, "shop", "salt.hash"
			input.Component.Name, input.Component.Install = "web", &test.install
			var err error
			input.Values, err = values.Decode([]byte(test.values))
			Must(t, err)
			if input.Component.Chart != nil {
				tree := fstest.MapFS{"web/Chart.yaml": {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0, kubeVersion: '>=1.29'}")}}
				input.Chart, err = chart.FromTree(tree, &api.Variant{}, &inTree)
				Must(t, err)
			}

			rec, warnings, err := composeRecord(input, "example.test", test.where, &release.Rendered{})
			Must(t, err)
			got, err := yaml.Marshal(struct {
				Record   *record  `json:"record"`
				Warnings []string `json:"warnings,omitempty"`
			}{rec, warnings})
			Must(t, err)
			want, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
			Must(t, err)
			if diff := cmp.Diff(string(want), string(got)); diff != "" {
				t.Errorf("the record differs (-released +now):\n%s", diff)
			}
		})
	}
}

func TestARepositorysCredentialsAreNotWrittenOut(t *testing.T) {
	input := &content.Input{}
	input.Component = api.Component{Install: &api.Install{}, Chart: &api.Chart{Repository: "https://user:hunter2@charts.test", Name: "web", Version: "1.0.0"}}
	_, _, err := composeRecord(input, api.DefaultGroup, location{}, &release.Rendered{})
	Says(t, err, "will not write a Helm repository's credentials")
	Omits(t, err, "hunter2")
}
