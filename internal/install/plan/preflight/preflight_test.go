package preflight_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan/preflight"
	"github.com/kubepkg/kubepkg/internal/install/release"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func installing(c *Corner, objects string) preflight.Component {
	return preflight.Component{Ref: release.Ref{Namespace: c.Namespace, Name: "app"}, Rendered: &release.Rendered{Objects: c.Objects(objects)}}
}

func run(t *testing.T, cluster *kube.Cluster, components ...preflight.Component) []preflight.Result {
	t.Helper()
	results, err := preflight.Run(t.Context(), cluster, preflight.Input{Components: components})
	Must(t, err)
	return results
}

func TestAllProblemsAreReportedAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	c := NewCorner(t)
	c.Apply(Web("", ""))
	component := installing(c, strings.ReplaceAll(Web("", ""), "app: web", "app: other")+"---"+ConfigMap("Bad_Name", "")+"---"+ConfigMap("fine", "")+"---"+
		Widget("")+"---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS-absent}}")
	component.Rendered.Hooks = c.Objects(strings.Replace(Job("hook", "", ""), "Never", "Always", 1))
	problems := run(t, c.Cluster, component)[0].Problems
	Is(t, len(problems), "5")
	Says(t, problems, "spec.selector: ", "field is immutable", "Bad_Name", "does not serve Widget", "-absent, which does not exist", "restartPolicy")
	Says(t, hint.Of(problems[0]), "--replace")
	Is(t, c.Live("v1 ConfigMap fine") == nil, "true")
}

func TestWhatThePlanBringsIsAllowedFor(t *testing.T) {
	t.Parallel()
	c := NewCorner(t)
	definitions := installing(c, "")
	definitions.Rendered.CRDs = c.Objects(WidgetCRD("size: {type: integer}"))
	inNewNamespace := func(objects string) preflight.Component {
		component := installing(c, objects)
		component.Namespace += "-new"
		for _, obj := range component.Rendered.Objects {
			obj.SetNamespace(component.Namespace)
		}
		return component
	}
	follower := installing(c, "{apiVersion: other.$NS.test/v1, kind: Gadget, metadata: {name: g}}")
	follower.Follows = true
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: coming, priorityClassName: coming, containers: [{name: a, image: a}]}}"
	results := run(t, c.Cluster, definitions, inNewNamespace(Widget("size: 1")+"---"+Web("", "")), follower, installing(c, pod),
		inNewNamespace(Widget("size: big")+"---"+Web("", "ports: [{containerPort: 99999}]")))
	for _, result := range results[:4] {
		Is(t, result.Problems, "[]")
	}
	Says(t, results[2].Warnings, "does not serve Gadget")
	Says(t, results[4].Problems, "spec.size must be of type integer", "Deployment "+c.Namespace+"-new/web", "containerPort")
}

func TestCRDsThatAreSkippedOrNarrow(t *testing.T) {
	t.Parallel()
	c := NewCorner(t)
	c.Apply(WidgetCRD("size: {type: integer}") + "---" + Widget("size: 1"))
	component := installing(c, "")
	component.Rendered.CRDs = c.Objects(WidgetCRD(""))
	component.Current = &release.Release{Summary: release.Summary{LastGood: 1}}
	skipped := run(t, c.Cluster, component)[0]
	Is(t, skipped.Problems, "[]")
	Says(t, skipped.Warnings, "differs", "upgradeCRDs: CreateReplace")

	component.UpgradeCRDs = api.CRDsCreateReplace
	Says(t, run(t, c.Cluster, component)[0].Problems, "would lose data", "spec.size")
}

func TestOwnersAreAsked(t *testing.T) {
	t.Parallel()
	c := NewCorner(t)
	held := func(name string) string {
		return "\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", annotations: {meta.helm.sh/release-name: app, meta.helm.sh/release-namespace: $NS}}}\n"
	}
	current := c.Apply(held("stays") + "---" + held("moves"))
	c.Apply(ConfigMap("foreign", ""))
	component := installing(c, held("stays")+"---"+held("foreign"))
	component.Current = &release.Release{Objects: current}
	taker := installing(c, ConfigMap("moves", ""))
	taker.Name = "taker"
	results, err := preflight.Run(t.Context(), c.Cluster, preflight.Input{
		Components: []preflight.Component{component, taker},
		MayTake: func(_ context.Context, by release.Ref, live *unstructured.Unstructured) error {
			return fmt.Errorf("%s wants %s", by.Name, live.GetName())
		},
	})
	Must(t, err)
	Is(t, results[0].Problems, "[app wants foreign]")
	Is(t, results[1].Problems, "[taker wants moves]")
}

func TestMissingRightsAreListedTogether(t *testing.T) {
	t.Parallel()
	c := NewCorner(t)
	limited := c.Limited("{apiGroups: [''], resources: [configmaps], verbs: ['*']}, {apiGroups: [apps], resources: [deployments], verbs: [get, list]}")
	Is(t, run(t, limited, installing(c, ConfigMap("a", "")+"---"+Web("", "")))[0].Problems,
		c.Expand("[you lack the rights to create deployments.apps in $NS; list, create, update secrets in $NS]"))

	results, err := preflight.Run(t.Context(), limited, preflight.Input{
		Components: []preflight.Component{installing(c, Web("", ""))}, Group: "a.test", Delegated: func(context.Context) bool { return true },
	})
	Must(t, err)
	Says(t, results[0].Problems, "create, patch packages.a.test", "leases")
	Omits(t, results[0].Problems, "deployments", "secrets")
}
