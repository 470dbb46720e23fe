package e2e

import (
	"context"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/fluxstandin"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const helmReleaseKind = "helm.toolkit.fluxcd.io/v2 HelmRelease"

// TestFluxBackend has a server of its own, since Flux's CRDs belong to a whole cluster.
func TestFluxBackend(t *testing.T) {
	t.Parallel()
	tools.Need(t, "flux")
	server := cluster.New(t, cluster.Options{APIServerOnly: true})
	w := world.On(t, server)
	w.Publish(fixture.Package{Name: "app"})
	w.Fails(w.FromRepo("plan", "app", "--backend", "flux")...).StderrHas("needs Flux", "flux install")

	fluxstandin.InstallCRDs(t, w.Kube)
	fluxOfOtherVersions(w)

	for name, test := range map[string]func(*world.World, *fluxstandin.Controller){
		"render": fluxAcceptsWhatIsRendered, "lifecycle": fluxLifecycle, "options and hooks": fluxOptionsAndHooks, "sources": fluxSources,
		"data": fluxLeavesData, "private registry": fluxGetsALogin, "as Flux renders": fluxRendersAsPlanned,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world.On(t, server)
			ctx, stop := context.WithCancel(t.Context())
			controller := fluxstandin.Start(ctx, w.Kube, w.ID)
			defer func() {
				stop()
				w.Must(controller.Wait())
			}()
			test(w, controller)
		})
	}
}

func fluxLifecycle(w *world.World, controller *fluxstandin.Controller) {
	w.Offer(fixture.Package{Name: "app", RollbackSafe: true}, fixture.Package{Name: "app", Version: "2.0.0", RollbackSafe: true},
		fixture.Package{Name: "app", Version: "3.0.0", RollbackSafe: true}, fixture.Package{Name: "other"})
	release := w.Object(helmReleaseKind, "app")
	runs := func(version string) {
		w.T.Helper()
		release.Has(version, "status", "lastAttemptedRevision")
		release.Has("True", "status", "conditions", "Ready", "status")
	}
	w.OK("install", "app@1", "--backend", "flux", "--yes", "--set", "note=first").Omits("unknown field")
	runs("1.0.0")
	release.Has("first", "spec", "values", "note")
	release.Has("app", "metadata", "labels", api.LabelPackage)
	kubetest.Is(w.T, len(w.Releases()), "0")
	w.OK("plan", "app", "--exit-code")
	w.OK("drift", "--exit-code")
	w.Fails("install", "app", "--backend", "helm", "--yes").StderrHas("flux backend")

	w.OK("install", "app@2", "--yes", "--unset", "note")
	runs("2.0.0")
	release.Lacks("spec", "values")
	controller.Break("3.0.0")
	w.Fails("install", "app@3", "--yes").StderrHas("UpgradeFailed", "rolled back")
	runs("2.0.0")
	w.OK("rollback", "app", "--to", "1")
	runs("1.0.0")
	release.Has("first", "spec", "values", "note")

	// Flux does not try a failed release again unless it is asked to.
	controller.Break("1.0.0")
	w.Fails("install", "other", "--yes").StderrHas("InstallFailed")
	controller.Break("")
	w.OK("install", "other", "--yes")

	w.Fails("install", "other", "--rerender", "--yes").StderrHas("--rerender does not work under the flux backend")
	w.Fails("install", "app@2", "--no-hooks", "--yes").StderrHas("--no-hooks does not work")
	w.OK("install", "other", "--wait", "never", "--yes")
	w.Object(helmReleaseKind, "other").Has("true", "spec", "upgrade", "disableWait")
	w.OK("remove", "other", "--no-hooks", "--yes")
	w.OK("remove", "app", "--yes")
	w.Tool("kubectl", "get", "helmreleases,ocirepositories,secrets", "-n", "%ID%").StderrHas("No resources")
}

func fluxOptionsAndHooks(w *world.World, controller *fluxstandin.Controller) {
	withHook := func(version string) fixture.Package {
		return fixture.Package{Name: "app", Version: version, Components: []fixture.Component{
			{Name: "migrate", Install: api.Install{Phase: api.PhasePreUpgrade}},
			{Install: api.Install{
				UpgradeCRDs: api.CRDsCreateReplace, WaitStrategy: "poller",
				HealthCheckExprs: []api.HealthCheckExpr{{APIVersion: "%ID%.test/v1", Kind: "Widget", Current: "status.up"}},
				ReadyWhen:        []api.ReadyWhen{{APIVersion: "%ID%.test/v1", Kind: "Widget", Name: "one", Condition: "Available"}},
			}},
		}}
	}
	w.Offer(withHook("1.0.0"), withHook("2.0.0"))
	w.Apply("{apiVersion: v1, kind: Secret, metadata: {name: platform}, stringData: {values.yaml: 'token: CANARY123'}}\n---" +
		inWorld(kubetest.WidgetCRD("")+"---"+kubetest.Widget("")))
	flags := []string{"app@1", "--backend", "flux", "--values-secret", "%ID%/platform"}
	w.OK(append([]string{"plan", "--diff"}, flags...)...).StdoutHas("HelmRelease").Omits("CANARY123")
	install := w.Start(append([]string{"install", "--yes"}, flags...)...)
	install.AwaitStderr("no condition Available")
	w.Object(widgetKind, "one").Patch(`{"status": {"conditions": [{"type": "Available", "status": "True"}]}}`, "status")
	install.Wait().Exits(0).Omits("unknown field")

	release := w.Object(helmReleaseKind, "app")
	release.Has("CreateReplace", "spec", "upgrade", "crds")
	release.Has("poller", "spec", "waitStrategy", "name")
	release.Has("status.up", "spec", "healthCheckExprs", "0", "current")
	kubetest.Omits(w.T, release.Get(), "CANARY123")
	w.Object("v1 Secret", release.Field("spec", "valuesFrom", "0", "name")).
		Has(base64.StdEncoding.EncodeToString([]byte(`{"token":"CANARY123"}`)), "data", "values.yaml")

	w.OK("install", "app@2", "--yes")
	kubetest.Is(w.T, controller.Log(), "[install app 1.0.0 install migrate 2.0.0 upgrade app 2.0.0 uninstall migrate]")
}

func fluxSources(w *world.World, _ *fluxstandin.Controller) {
	registry, err := artifact.New(artifact.Options{CacheDir: w.Path(".tree"), PlainHTTP: []string{"*"}})
	w.Must(err)
	chart := artifact.Files{"Chart.yaml": []byte("{apiVersion: v2, name: web, version: 1.0.0}"), "base.yaml": nil, "prod.yaml": nil}
	tree := artifact.Files{}
	for name, data := range chart {
		tree["web/"+name] = data
	}
	_, err = registry.PushTree(w.T.Context(), w.Expand("oci://%REGISTRY%/tree:1"), tree, artifact.Origin{})
	w.Must(err)
	packed, err := artifact.Pack(chart, "web")
	w.Must(err)
	w.Publish(fixture.Package{Name: "unused"})
	w.Write("site/index.yaml", "{apiVersion: v1, entries: {web: [{name: web, version: 1.0.0, urls: [web.tgz]}]}}")
	w.Write("site/web.tgz", string(packed.Data))

	const inTree = "{name: NAME, path: web, valuesFiles: [base.yaml, prod.yaml], install: {namespace: '%ID%'}}"
	for name, spec := range map[string]string{
		"git":      "sourceRef: {kind: GitRepository, namespace: flux-system, name: platform}, variants: [{name: default, components: [" + inTree + "]}]",
		"oci":      "sourceRef: {kind: OCIRepository, namespace: flux-system, name: platform, path: charts}, variants: [{name: default, components: [" + inTree + "]}]",
		"artifact": "sourceRef: {kind: OCIArtifact, url: 'oci://%REGISTRY%/tree:1'}, variants: [{name: default, components: [" + inTree + "]}]",
		"http":     "variants: [{name: default, components: [{name: NAME, chart: {repository: '%SITE%', name: web, version: 1.0.0}, install: {namespace: '%ID%'}}]}]",
		"library": "sourceRef: {kind: GitRepository, namespace: flux-system, name: platform}, variants: [{name: default, libraries: [{path: common}], " +
			"components: [{name: NAME, path: web, libraries: [common], install: {namespace: '%ID%'}}]}]",
	} {
		w.Write("own/"+name+".yaml", strings.ReplaceAll("{apiVersion: '%GROUP%/v1', kind: PackageSource, metadata: {name: NAME}, spec: {version: 1.0.0, "+spec+"}}", "NAME", name))
	}
	from := func(args ...string) []string {
		return append(args, "--repo", "own", "--allow-unsigned", "--plain-http-registry", "%REGISTRY%")
	}
	w.Fails(from("plan", "git")...).StderrHas("GitRepository", "--backend flux")
	w.Fails(from("plan", "library", "--backend", "flux")...).StderrHas("cannot copy libraries (common)")
	w.OK(from("install", "git", "oci", "artifact", "http", "--backend", "flux", "--yes")...).
		StderrHas("cannot pin a chart from an HTTP repository", "follows the GitRepository flux-system/platform").Omits("unknown field")

	git := w.Object(helmReleaseKind, "git")
	git.Has(`{"kind":"GitRepository","name":"platform","namespace":"flux-system"}`, "spec", "chart", "spec", "sourceRef")
	git.Has("./packages/web", "spec", "chart", "spec", "chart")
	git.Has(`["./packages/web/base.yaml","./packages/web/prod.yaml"]`, "spec", "chart", "spec", "valuesFiles")
	git.Has("base.yaml,prod.yaml", "metadata", "annotations", api.AnnotationValuesFiles)
	generator := func(release string) world.Object {
		return w.Object("source.extensions.fluxcd.io/v1beta1 ArtifactGenerator", w.Object(helmReleaseKind, release).Field("spec", "chartRef", "name"))
	}
	generator("oci").Has("platform", "spec", "sources", "0", "name")
	generator("oci").Has("flux-system", "spec", "sources", "0", "namespace")
	generator("oci").Has("@tree/charts/web/**", "spec", "artifacts", "0", "copy", "0", "from")
	generator("oci").Has(`{"from":"@tree/charts/web/prod.yaml","strategy":"Merge","to":"@artifact/chart/values.yaml"}`, "spec", "artifacts", "0", "copy", "2")
	pinned := w.Object("source.toolkit.fluxcd.io/v1 OCIRepository", generator("artifact").Field("spec", "sources", "0", "name"))
	kubetest.Says(w.T, pinned.Field("spec"), `"digest":"sha256:`, `"insecure":true`)
	w.Object("source.toolkit.fluxcd.io/v1 HelmRepository", w.Object(helmReleaseKind, "http").Field("spec", "chart", "spec", "sourceRef", "name")).Has("%SITE%", "spec", "url")
}

// fluxLeavesData has the helm command do what helm-controller would do with the chart.
func fluxLeavesData(w *world.World, _ *fluxstandin.Controller) {
	w.Offer(withData(), withoutData())
	w.OK("install", "db@1", "--backend", "flux", "--yes")
	helmInstallsChart(w, withData().Components[0]).Exits(0)
	intact := dataKept(w)

	w.OK("install", "db@2", "--yes").StdoutHas("leaves data", "PersistentVolumeClaim %ID%/data")
	w.Write("bare/Chart.yaml", w.Read("chart/Chart.yaml"))
	w.Write("bare/templates/configmap.yaml", fixture.ConfigMap)
	w.Tool("helm", "upgrade", "db", "./bare", "-n", "%ID%")
	intact()
	hasLeftovers(w, bothLeft)

	w.OK("install", "db@1", "--yes")
	w.Tool("helm", "upgrade", "db", "./chart", "-n", "%ID%")
	w.OK("remove", "db", "--keep-data", "--yes")
	intact()
	kubetest.Is(w.T, len(w.Releases()), "0")
	w.Tool("kubectl", "get", "helmreleases,configmaps", "-n", "%ID%").StderrHas("No resources")
}
