package oracle

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// TestPlantedDifferencesAreFound gives Helm another chart than kubepkg for the second step.
func TestPlantedDifferencesAreFound(t *testing.T) {
	t.Parallel()
	configMap := func(name, annotations, data string) []byte {
		return []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", annotations: {" + annotations + "} }\ndata: {" + data + "}\n")
	}
	const passing = "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded"
	version := func(number string) *chart {
		return &chart{version: number, resources: []resource{{kind: configMapKind}}, files: artifact.Files{
			"Chart.yaml":             []byte("apiVersion: v2\nname: app\nversion: " + number),
			"templates/field.yaml":   configMap("field", "", "plain: one"),
			"templates/dropped.yaml": configMap("dropped", "", ""),
			"templates/renewed.yaml": configMap("renewed", "helm.sh/hook: pre-install", ""),
			"templates/first.yaml":   configMap("first", passing, ""),
			"templates/second.yaml":  configMap("second", passing, ""),
		}}
	}
	first, second := version("1.0.0"), version("2.0.0")
	h := history{charts: []*chart{first, second}, steps: []step{{verb: install, chart: first}, {verb: install, chart: second}}}
	p := newPair(t, h, helmProgram{}, newTally())

	planted := maps.Clone(second.files)
	planted["templates/field.yaml"] = configMap("field", "", "plain: two")
	planted["templates/renewed.yaml"] = configMap("renewed", "helm.sh/hook: pre-upgrade", "")
	planted["templates/first.yaml"] = configMap("first", passing+", helm.sh/hook-weight: '1'", "")
	planted["templates/third.yaml"] = configMap("third", passing, "")
	planted["templates/zzz.yaml"] = configMap("Not_A_Name", "helm.sh/hook: post-upgrade", "")
	delete(planted, "templates/dropped.yaml")
	packed, err := artifact.Pack(planted, name)
	p.Must(err)
	p.Must(os.WriteFile(p.Path(second.archive()), packed.Data, 0o600))

	disagreement := p.follow()
	kubetest.Says(t, disagreement, "the verdict", "the release", "the order of the hooks", "ConfigMap field data.plain",
		"ConfigMap dropped", "ConfigMap renewed metadata.uid", "ConfigMap third "+timesMade)
	kubetest.Says(t, p.report(disagreement), "install 1.0.0\ninstall 2.0.0", "`make oracle SEED=0`")
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	text := func(seed uint64) (lines []string) {
		h := newHistory(seed)
		for _, c := range h.charts {
			lines = append(lines, c.String())
		}
		for _, s := range h.steps {
			lines = append(lines, s.String())
		}
		return lines
	}
	if !slices.Equal(text(1), text(1)) || slices.Equal(text(1), text(2)) {
		t.Error("want one history from each seed, and another from the next")
	}
}
