package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

type listed struct {
	Name, Version, Variant, Reason, Held string
	Revision                             int
	Ready                                bool
}

func list(w *world.World) map[string]listed {
	w.T.Helper()
	byName := map[string]listed{}
	for _, entry := range world.JSON[[]listed](w.OK("list", "-o", "json")) {
		byName[entry.Name] = entry
	}
	return byName
}

// runs fails the test unless exactly these packages are installed and ready, each given as "NAME VERSION".
func runs(w *world.World, want ...string) {
	w.T.Helper()
	var got []string
	for _, entry := range world.JSON[[]listed](w.OK("list", "-o", "json")) {
		text := entry.Name + " " + entry.Version
		if !entry.Ready {
			text += " " + entry.Reason
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		w.T.Fatalf("the cluster runs %q, want %q", got, want)
	}
}

// hasHistory takes "VERSION PHASE", newest first.
func hasHistory(w *world.World, name string, want ...string) {
	w.T.Helper()
	var got []string
	for _, entry := range world.JSON[[]struct{ Version, Phase string }](w.OK("history", name, "-o", "json")) {
		got = append(got, entry.Version+" "+entry.Phase)
	}
	if !slices.Equal(got, want) {
		w.T.Fatalf("the history of %s is %q, want %q", name, got, want)
	}
}

// firstWrite is the place of the first write whose path has text in it, or -1.
func firstWrite(p *proxy.Proxy, text string) int {
	return slices.IndexFunc(p.Writes(), func(r proxy.Request) bool { return strings.Contains(r.Path, text) })
}

func writesNothing(w *world.World, run func()) {
	w.T.Helper()
	direct := w.Kubeconfig
	p := w.Proxy()
	run()
	w.Kubeconfig = direct
	if writes := p.Writes(); len(writes) > 0 {
		w.T.Errorf("it wrote %v", writes)
	}
}

func workload(name string, dependsOn ...string) fixture.Component {
	return fixture.Component{Name: name, Workload: true, Install: api.Install{DependsOn: dependsOn}}
}

// stuck is a component whose pod never turns ready.
func stuck(name string) fixture.Component {
	return fixture.Component{Name: name, Workload: true, Values: "fail: true\n"}
}

// failing is a component that fails at once, unless its value fail is false.
func failing(name string, dependsOn ...string) fixture.Component {
	return fixture.Component{Name: name, Values: "fail: true\n", Install: api.Install{DependsOn: dependsOn}, Files: map[string]string{
		"templates/cm.yaml": fixture.ConfigMap,
		"templates/job.yaml": `{{ if .Values.fail }}{apiVersion: batch/v1, kind: Job, metadata: {name: {{ .Release.Name }}-check}, spec: {backoffLimit: 0, template: {
  metadata: {annotations: {sim.test/fail: "true"}}, spec: {restartPolicy: Never, containers: [{name: check, image: example.test/check}]}}}}{{ end }}`,
	}}
}

func TestReadingWorksOnAClusterThatNeverSawKubepkg(t *testing.T) {
	w := world.Pristine(t)
	w.Publish(fixture.Package{Name: "db"})
	writesNothing(w, func() {
		runs(w)
		w.OK(w.FromRepo("plan", "db")...).StdoutHas("1 to install", "install kubepkg's own CRDs")
		w.Fails("history", "db").StderrHas("db is not installed")
	})
	w.OK(w.FromRepo("install", "db", "--yes")...)
	runs(w, "db 1.0.0")
}

func TestATamperedChartOrIndexIsRefusedBeforeAnyWrite(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "shop", Requires: []string{"db"}, Edit: func(spec *api.PackageSourceSpec) {
		spec.Variants[0].Components[0].Chart.Digest = api.Digest([]byte("what the maintainer signed"))
	}})
	writesNothing(w, func() {
		w.Fails("install", "shop", "--yes").StderrHas("shop", "digest")

		index := []byte(w.Read("site/index.yaml"))
		index[len(index)/2] ^= 1
		w.Must(os.WriteFile(w.Path("site/index.yaml"), index, 0o644))
		w.CacheDir = t.TempDir()
		w.Fails("install", "db", "--yes").StderrHas("sign")
	})
}

func TestOverridesPlaceAndSwitchOffComponents(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "agent", Components: []fixture.Component{
		{Name: "node", Install: api.Install{Privileged: true, Namespace: "%ID%-node", ReleaseName: "on-node"}},
		{Name: "ui", Install: api.Install{DependsOn: []string{"node"}}},
		{Name: "extra"},
	}})
	manifest := func(components string) string {
		return w.Write("agent.yaml", "{apiVersion: %GROUP%/v1, kind: Package, metadata: {name: agent}, spec: {components: "+components+"}}")
	}
	w.OK("apply", "-y", "-f", manifest("{extra: {enabled: false}, ui: {releaseName: console, namespace: %ID%-ui}, on-node: {values: {a: 1}}, nope: {}}"),
		"--namespace-label", "team=platform").StderrHas("spec.components.nope in its Package matches no component")
	node := w.Object("v1 Namespace", "%ID%-node")
	node.Has("privileged", "metadata", "labels", "pod-security.kubernetes.io/enforce")
	node.Has("keep", "metadata", "annotations", "helm.sh/resource-policy")
	w.Object("v1 Namespace", "%ID%-ui").Has("platform", "metadata", "labels", "team")
	w.ConfigMap("%ID%-ui/console").UID()
	w.ConfigMap("%ID%-node/on-node").Has(`{"a":1}`, "data", "values")
	if releases := w.Releases(); len(releases) != 2 || releases["console"].Status != "deployed" {
		t.Fatalf("the releases are %v", releases)
	}

	w.OK("apply", "-y", "-f", manifest("{node: {enabled: false}}")).StdoutHas("moves its release: uninstalls %ID%-ui/console, and installs %ID%/ui", "adds extra", "uninstalls")
	node.Lacks("metadata", "labels", "pod-security.kubernetes.io/enforce")
	w.Object("v1 Namespace", "%ID%").Has("platform", "metadata", "labels", "team")
	w.ConfigMap("%ID%-ui/console").IsAbsent()
	w.ConfigMap("ui").UID()
}

func TestHandWrittenSourcesWinAndAreMarkedUnsigned(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db", Version: "9.0.0"})
	handWritten := func(version string) {
		source, err := w.Repo.Source(t.Context(), fixture.Package{Name: "db", Version: version})
		w.Must(err)
		chart := source.Spec.Variants[0].Components[0].Chart
		w.Apply(`{apiVersion: %GROUP%/v1, kind: PackageSource, metadata: {name: db}, spec: {version: ` + version + `, variants: [{name: default, components: [
			{name: db, install: {namespace: %ID%}, chart: {repository: "` + chart.Repository + `", name: ` + chart.Name + `, version: ` + chart.Version + `}}]}]}}`)
	}
	handWritten("1.0.0")
	w.OK("install", "db", "--yes").StdoutHas("hand-written, unsigned")
	runs(w, "db 1.0.0")
	if digest := w.Object("PackageRevision", "db-1").Field("spec", "components", "0", "chartDigest"); !strings.HasPrefix(digest, "sha256:") {
		t.Errorf("the revision records the digest %q", digest)
	}
	handWritten("1.0.1")
	w.OK("install", "db", "--yes")
	w.ConfigMap("db").Has("1.0.1", "data", "version")
	w.OK("remove", "db", "--yes")
	w.Object("PackageSource", "db").Has("1.0.1", "spec", "version")
}

func TestVariantsAndPassedValues(t *testing.T) {
	w := world.New(t)
	w.Offer(
		fixture.Package{Name: "db", Edit: func(spec *api.PackageSourceSpec) {
			ha := *spec.Variants[0].DeepCopy()
			ha.Name = "ha"
			spec.Variants = append(spec.Variants, ha)
		}},
		fixture.Package{Name: "shop", Edit: func(spec *api.PackageSourceSpec) {
			spec.Variants[0].Requires = []api.Requirement{{Package: "db", Variant: "ha", Components: passes("db", `{"size":3,"tier":"gold"}`)}}
		}},
	)
	w.OK("install", "db", "--set", "size=5", "--yes")
	w.OK("install", "shop", "--yes").StdoutHas("default → ha")
	w.ConfigMap("db").Has(`{"size":5,"tier":"gold"}`, "data", "values")
	if db := list(w)["db"]; db.Variant != "ha" {
		t.Errorf("db is %+v", db)
	}
	w.OK("remove", "shop", "--autoremove", "--yes").StdoutHas("the values passed to it change")
	w.ConfigMap("db").Has(`{"size":5}`, "data", "values")
	w.Fails("install", "db", "--variant", "hq", "--yes").StderrHas("hq", "ha")
}

func TestASourceFromAnotherOriginStaysUntilItIsRebound(t *testing.T) {
	w := world.New(t)
	w.Publish(fixture.Package{Name: "db"})
	w.OK(w.FromRepo("install", "db", "--yes")...)
	w.Object("PackageSource", "db").Field("metadata", "annotations", api.AnnotationOrigin)
	w.Offer(fixture.Package{Name: "db", Version: "1.0.1"})
	w.OK("upgrade", "--yes").StdoutHas("held back", "--repo")
	runs(w, "db 1.0.0")
	w.OK("upgrade", "db", "--repository", "main", "--yes")
	runs(w, "db 1.0.1")
	w.Object("PackageSource", "db").Lacks("metadata", "annotations", api.AnnotationOrigin)
}

func TestRealChartsInstallInTheOrderOfTheirAPIs(t *testing.T) {
	tools.NeedKubernetes(t, 30, "one chart has a ValidatingAdmissionPolicy")
	crds, operator := realArchive(t, "cert-manager-crds"), realArchive(t, "kagenti-operator-chart")
	t.Parallel()
	w := world.On(t, cluster.New(t, cluster.Options{}))
	w.Offer(
		fixture.Package{Name: "cert-manager-crds", Provides: []string{"api:cert-manager.io/v1"}, Components: []fixture.Component{{Archive: crds}}},
		fixture.Package{Name: "kagenti", Requires: []string{"api:cert-manager.io/v1"}, Components: []fixture.Component{{Archive: operator}}},
	)
	w.OK("install", "kagenti", "--yes").StdoutHas("provides api:cert-manager.io/v1 for kagenti")
	runs(w, "cert-manager-crds 1.0.0", "kagenti 1.0.0")
	w.Tool("kubectl", "get", "certificates.cert-manager.io", "-n", w.ID, "-o", "name").StdoutHas("certificate")
}

// realArchive reads the newest version of a real chart.
func realArchive(t *testing.T, name string) []byte {
	files, _ := filepath.Glob(filepath.Join(world.Data(t, "charts"), name+"-*[0-9].tgz"))
	if len(files) == 0 {
		t.Fatalf("there is no chart %s", name)
	}
	data, err := os.ReadFile(files[len(files)-1])
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func passes(component, values string) map[string]api.PassedValues {
	return map[string]api.PassedValues{component: {Values: &apiextensionsv1.JSON{Raw: []byte(values)}}}
}
