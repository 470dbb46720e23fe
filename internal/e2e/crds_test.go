package e2e

import (
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const (
	widgetsName = "widgets.%ID%.test"
	widgetKind  = "%ID%.test/v1 Widget"
)

// inWorld makes a sample of package kubetest fit a World.
func inWorld(sample string) string { return strings.ReplaceAll(sample, "$NS", "%ID%") }

// charted is a rollback-safe package of one component with the given chart files.
func charted(name, version string, files map[string]string, install ...api.Install) fixture.Package {
	component := fixture.Component{Files: map[string]string{}}
	for path, text := range files {
		component.Files[path] = inWorld(text)
	}
	if len(install) > 0 {
		component.Install = install[0]
	}
	return fixture.Package{Name: name, Version: version, RollbackSafe: true, Components: []fixture.Component{component}}
}

// uidsKept returns a check that the objects are still the ones that they are now.
func uidsKept(objects ...world.Object) func() {
	uids := make([]string, len(objects))
	for i, obj := range objects {
		uids[i] = obj.UID()
	}
	return func() {
		for i, obj := range objects {
			obj.Has(uids[i], "metadata", "uid")
			obj.Lacks("metadata", "deletionTimestamp")
		}
	}
}

func TestScenarioCRDNarrows(t *testing.T) {
	w := world.New(t)
	wide, narrow := kubetest.WidgetCRD("size: {type: integer}"), kubetest.WidgetCRD("")
	replace := api.Install{UpgradeCRDs: api.CRDsCreateReplace}
	w.Offer(
		charted("app", "1.0.0", map[string]string{"crds/crd.yaml": wide}),
		charted("app", "2.0.0", map[string]string{"crds/crd.yaml": narrow}, replace),
		charted("app", "3.0.0", map[string]string{"templates/crd.yaml": strings.Replace(wide, "name: v1", "name: v2", 1)}),
		charted("app", "4.0.0", map[string]string{"crds/crd.yaml": kubetest.WidgetCRD("size: {type: integer}, colour: {type: string}")}),
	)
	w.OK("install", "app@1", "--yes")
	w.Apply(inWorld(kubetest.Widget("size: 3")))

	p := w.Proxy()
	w.Fails("install", "app@2", "--yes").StderrHas(widgetsName, "spec.size", "Widget %ID%/one", "hint: take those fields out")
	w.Fails("install", "app@3", "--yes").StderrHas(widgetsName, "drops version v1", "storedVersions", "hint:")
	if writes := p.Writes(); len(writes) > 0 {
		t.Errorf("a refused plan wrote %v", writes)
	}

	w.OK("install", "app@4", "--yes").StderrHas("warning:", widgetsName, "skipped")
	kubetest.Omits(t, w.CRD(widgetsName).Field("spec"), "colour")
	w.Object("Package", "app").Patch(`{"spec": {"components": {"app": {"upgradeCRDs": "CreateReplace"}}}}`)
	w.OK("install", "app", "--yes").Omits("skipped")
	kubetest.Says(t, w.CRD(widgetsName).Field("spec"), "colour")
}

func TestScenarioFinalizer(t *testing.T) {
	w := world.New(t)
	operator := charted("app", "1.0.0", map[string]string{
		"crds/crd.yaml":         kubetest.WidgetCRD(""),
		"templates/widget.yaml": "{apiVersion: $NS.test/v1, kind: Widget, metadata: {name: one, finalizers: [example.test/cleanup]}}",
		"templates/job.yaml":    kubetest.Job("broken", "", kubetest.Failing),
		"templates/role.yaml":   "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: operator}, rules: [{apiGroups: [$NS.test], resources: [widgets], verbs: ['*']}]}",
		"templates/binding.yaml": "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: operator}, " +
			"roleRef: {kind: Role, name: operator}, subjects: [{kind: ServiceAccount, name: default}]}",
	})
	operator.Components[0].Workload = true
	w.Offer(operator)
	w.Fails("install", "app", "--yes")
	w.Repo.Close()
	w.CacheDir = w.Path("empty-cache")
	widget, deployment, role := w.Object(widgetKind, "one"), w.Object("apps/v1 Deployment", "app"), w.Object("rbac.authorization.k8s.io/v1 Role", "operator")
	operatorKept := uidsKept(deployment, role)

	// On a busy machine a short timeout can end before the deletion has begun.
	w.Eventually("a timeout names the finalizer", func() bool {
		_, failure, _ := strings.Cut(w.Fails("remove", "app", "--yes", "--timeout", "2s").Stderr, "error:")
		return strings.Contains(failure, w.Expand("Widget %ID%/one")) && strings.Contains(failure, "example.test/cleanup")
	})
	widget.Has(`["example.test/cleanup"]`, "metadata", "finalizers")
	operatorKept()

	removal := w.Start("remove", "app", "--yes")
	removal.AwaitStderr("example.test/cleanup")
	operatorKept()
	widget.Patch(`{"metadata": {"finalizers": null}}`)
	removal.Wait().Exits(0)
	deployment.IsAbsent()
	role.IsAbsent()
	kubetest.Is(t, w.Releases(), "map[]")
}
