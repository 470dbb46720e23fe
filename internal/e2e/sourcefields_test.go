package e2e

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestAPackageTreeIsComposedAndInstalled(t *testing.T) {
	w := world.New(t)
	for name, text := range map[string]string{
		"app/Chart.yaml":        "{apiVersion: v2, name: app, version: 1.0.0}",
		"app/values.yaml":       "replaced: true",
		"app/base.yaml":         "{size: 1, tier: base}",
		"app/prod.yaml":         "tier: prod",
		"app/templates/cm.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {shown: "{{ include "greeting" . }} {{ .Values.size }} {{ .Values.tier }}{{ .Values.replaced }}"}}`,
		"lib/Chart.yaml":        "{apiVersion: v2, name: common, version: 1.0.0, type: library}",
		"lib/templates/_a.tpl":  `{{ define "greeting" }}hello{{ end }}`,
	} {
		w.Write("tree/packages/"+name, text)
	}
	typeIn(w, "push tree oci://%REGISTRY%/tree:1 --plain-http")
	w.Write("app.yaml", packageManifest("app", "")+`---
apiVersion: %GROUP%/v1
kind: PackageSource
metadata: {name: app}
spec:
  sourceRef: {kind: OCIArtifact, url: "oci://%REGISTRY%/tree:1", path: packages}
  variants:
  - name: default
    libraries: [{name: shared, path: lib}]
    components:
    - {name: app, path: app, libraries: [shared], valuesFiles: [base.yaml, prod.yaml], install: {namespace: "%ID%"}}
    - {name: not-installed, path: app}
`)
	typeIn(w, "apply -f app.yaml --plain-http --yes").StdoutHas("unversioned")
	w.ConfigMap("app").Has("hello 1 prod", "data", "shown")
	kubetest.Is(t, w.Releases(), "map[app:{1 deployed}]")
	runs(w, "app "+api.UnversionedVersion)
	isRefused(w, "plan app@^1 --plain-http", "^1")
}

func TestReadyWhenLooksElsewhereAndAnOptionalRequirementWaitsForIt(t *testing.T) {
	w := world.New(t)
	w.Apply(inWorld(kubetest.WidgetCRD("")) + "---\n{apiVersion: %ID%.test/v1, kind: Widget, metadata: {name: one, namespace: %ID%-far}}")
	w.Offer(fixture.Package{Name: "app", Requires: []string{"?mesh"}}, fixture.Package{Name: "mesh", Components: []fixture.Component{{Install: api.Install{
		ReadyWhen: []api.ReadyWhen{{APIVersion: "%ID%.test/v1", Kind: "Widget", Namespace: "%ID%-far", Name: "one", Condition: "Available"}},
	}}}})
	w.OK("plan", "app").StdoutHas("1 to install")
	install := w.Start("install", "app", "mesh", "--yes")
	install.AwaitStderr("no condition Available")
	w.ConfigMap("app").IsAbsent()
	w.Object(widgetKind, "%ID%-far/one").Patch(`{"status": {"conditions": [{"type": "Available", "status": "True"}]}}`, "status")
	install.Wait().Exits(0)
	w.ConfigMap("app").Has("1.0.0", "data", "version")
	w.OK("graph").StdoutHas("mesh 1.0.0  optional")
}

func TestUpgradeCRDsCreateBringsTheNewDefinition(t *testing.T) {
	w := world.New(t)
	w.Offer(
		charted("app", "1.0.0", map[string]string{"crds/crd.yaml": kubetest.WidgetCRD("")}),
		charted("app", "2.0.0", map[string]string{"crds/crd.yaml": kubetest.WidgetCRD("colour: {type: string}")}, api.Install{UpgradeCRDs: api.CRDsSkip}),
		charted("app", "3.0.0", map[string]string{"crds/crd.yaml": kubetest.WidgetCRD("colour: {type: string}")}, api.Install{UpgradeCRDs: api.CRDsCreate}),
	)
	typeIn(w, "install app@1 --yes", "install app@2 --yes")
	kubetest.Omits(t, w.CRD(widgetsName).Field("spec"), "colour")
	typeIn(w, "install app@3 --yes")
	kubetest.Says(t, w.CRD(widgetsName).Field("spec"), "colour")
}

func TestDeclaredRulesCoverOnlyTheirNamesAndURLs(t *testing.T) {
	w := world.New(t)
	granting := func(version, secret, url string) fixture.Package {
		p := charted("app", version, map[string]string{"templates/rbac.yaml": `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [
  {apiGroups: [""], resources: [secrets], resourceNames: [` + secret + `], verbs: [get]}, {nonResourceURLs: [` + url + `], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS}, subjects: [{kind: ServiceAccount, name: app, namespace: $NS}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}}`})
		p.Edit = func(spec *api.PackageSourceSpec) {
			spec.Permissions = &api.Permissions{ClusterWide: true, Rules: []rbacv1.PolicyRule{
				{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{"own-login"}, Verbs: []string{"get"}},
				{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}},
			}}
		}
		return p
	}
	w.Offer(granting("1.0.0", "own-login", "/metrics"), granting("2.0.0", "other-login", "/logs"))
	typeIn(w, "plan app@1 --strict-permissions --verbose").StdoutHas("cluster-wide access", "own-login", "/metrics")
	isRefused(w, "plan app@2 --strict-permissions", "more than it declares", "other-login", "/logs")
}

func TestValuesComeFromAnotherNamespaceAndTheSnapshotKeepsTheReference(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "distro", Meta: true, Edit: func(spec *api.PackageSourceSpec) {
		spec.Variants[0].Requires = []api.Requirement{{Package: "db", Components: passes("db", `{"size":3}`)}}
	}})
	w.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: %ID%-far}, data: {db: 'tier: gold', values.yaml: 'tier: wrong'}}")
	w.OK("apply", "--yes", "-f", w.Write("all.yaml", packageManifest("distro", "")+
		packageManifest("db", "components: {db: {valuesFrom: [{kind: ConfigMap, namespace: %ID%-far, name: shared, key: db}]}}")))
	w.ConfigMap("db").Has(`{"size":3,"tier":"gold"}`, "data", "values")
	revision := w.Object("PackageRevision", "db-1")
	revision.Has(`{"db":{"size":3}}`, "spec", "snapshot", "passed")
	revision.Has(w.Object("Package", "db").Field("spec"), "spec", "snapshot", "package")
}
