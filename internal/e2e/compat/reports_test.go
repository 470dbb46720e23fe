//go:build unix

package compat

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// reports are run by both programs with -o json on the same cluster. Each has the paths whose values may differ.
var reports = map[string][]string{
	"version":                         {".*"},
	"list":                            nil,
	"list --outdated":                 nil,
	"status shop":                     nil,
	"status cart":                     nil,
	"status blog":                     nil,
	"status db":                       nil,
	"history shop":                    nil,
	"history cart":                    nil,
	"why db":                          nil,
	"why nginx":                       nil,
	"graph":                           nil,
	"drift":                           nil,
	"check --kube-version 1.99":       nil,
	"search":                          nil,
	"search ingress":                  nil,
	"show shop":                       nil,
	"show suite":                      nil,
	"show db --values":                nil,
	"repo list":                       nil,
	"cluster list":                    nil,
	"set list":                        nil,
	"set status base":                 nil,
	"images recipes/tool" + plainHTTP: nil,
	"bundle inspect all.tar":          nil,
	"bundle verify all.tar" + withKey: nil,
	// The second import finds the blobs of the first.
	"bundle import all.tar --allow-unpinned-images --mirror oci://%REGISTRY%/m" + plainHTTP + withKey: {".*Blobs", ".uploadedBytes"},

	"plan shop":         nil,
	"plan suite":        nil,
	"plan suite --diff": nil,
	"plan shop --no-cluster --repo " + indexURL + withKey: nil,
	"plan shop@3 --diff":                      nil,
	"plan shop@1 --diff":                      nil,
	"plan db@2 --diff":                        nil,
	"plan blog@2 --diff":                      nil,
	"plan cart":                               nil,
	"plan nginx --variant default":            nil,
	"plan vault --set own=false --diff":       nil,
	"plan local --set a=1 --diff" + plainHTTP: nil,
}

// exitStatuses are run by both programs on the same cluster.
var exitStatuses = map[string]int{
	"--help":                                0,
	"plan shop --exit-code":                 0,
	"check --kube-version 1.34 --exit-code": 0,
	"status absent":                         1,
	"show absent":                           1,
	"plan absent":                           1,
	"plan db@3":                             1,
	"install suite":                         1,
	"remove db --yes":                       1,
	"rollback shop --to 99":                 1,
	"apply absent.plan":                     1,
	"bundle verify all.tar --public-key other.pub": 1,
	"absent":                                2,
	"repo absent":                           2,
	"list --absent":                         2,
	"list -o xml":                           2,
	"status":                                2,
	"apply -f own --prune":                  2,
	"plan shop --no-cluster --diff":         2,
	"operator run --no-such-flag":           2,
	"plan suite --exit-code":                3,
	"drift --exit-code":                     3,
	"check --kube-version 1.99 --exit-code": 3,
}

func TestEveryReleasedReportIsCompared(t *testing.T) {
	for _, command := range releasedCommands(t) {
		if !slices.ContainsFunc(command.Flags, func(flag releasedFlag) bool { return flag.Name == "output" && flag.Type == "format" }) {
			continue
		}
		name, compared := strings.Join(command.Path, " "), false
		for line := range reports {
			compared = compared || strings.HasPrefix(line+" ", name+" ")
		}
		if !compared {
			t.Errorf("`kubepkg %s` prints JSON, and is not in reports", name)
		}
	}
}

func TestReportsKeepTheirKeysAndExitStatuses(t *testing.T) {
	p := newPair(t)
	p.giveEveryReportContent()
	p.changesNothing(func() {
		for line, varying := range reports {
			p.sameJSON(line+" -o json", varying...)
		}
		p.sameJSON("sbom --cluster --timestamp 2026-01-02T03:04:05Z", ".serialNumber", ".metadata.tools.*.version")
		for line, status := range exitStatuses {
			for _, by := range []program{p.released, p.today} {
				if result := by.start(line).Wait(); result.Status != status {
					t.Errorf("want exit status %d from\n%s", status, result)
				}
			}
		}
	})
}

// giveEveryReportContent adds to the platform what brings out the keys that are omitted when empty.
func (p *pair) giveEveryReportContent() {
	p.T.Helper()
	p.Write("sources/suite.yaml", `
apiVersion: %GROUP%/v1
kind: PackageSource
metadata:
  name: suite
  annotations: {kubepkg.dev/description: All of it, kubepkg.dev/home: "%SITE%"}
spec:
  version: 1.0.0
  variants: [{name: default, requires: [{package: store}, {capability: queue}]}]
`)
	aging := plain("aging", "1.0.0")
	aging.Components = []fixture.Component{{Files: map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: aging, version: 1.0.0, kubeVersion: <1.90.0-0}",
	}}}
	store := plain("store", "1.0.0")
	store.Components = []fixture.Component{{Files: map[string]string{"crds/stores.yaml": fixture.CRD("%ID%.test", "Store"),
		"templates/role.yaml": strings.ReplaceAll(roleTemplate, "name: db", "name: store")}}}
	store.Edit = database("1.0.0").Edit
	p.offerPlatform(aging, plain("aging", "1.0.1"), store, shop("3.0.0"), database("2.0.0"), database("3.0.0"),
		fixture.Package{Name: "kafka", Provides: []string{"queue"}}, fixture.Package{Name: "nats", Provides: []string{"queue"}})
	p.released.ok("install db@1 aging@1.0.0 --yes")
	p.installPlatform()
	p.initRecipes()
	p.released.ok("repo keygen other", "bundle create suite -o all.tar --image %REGISTRY%/app:1.0.0"+plainHTTP)
	p.ConfigMap("nginx").Patch(`{"data":{"version":"edited"}}`)
	p.ConfigMap("aging").Delete()
	p.rollOutSet()
}

// rollOutSet has the released operators of the hub and of one member install cart there.
func (p *pair) rollOutSet() (member *pair) {
	p.T.Helper()
	w := world.On(p.T, cluster.New(p.T, cluster.Options{APIServerOnly: true}))
	w.UseGroup(p.Group)
	member = &pair{World: w, released: program{w, p.released.path}, today: program{w: w}}
	defer member.released.operator()()
	defer p.released.operator()()
	p.released.ok("cluster add edge --label env=prod --kubeconfig " + member.Kubeconfig)
	p.Apply(`{apiVersion: %GROUP%/v1, kind: PackageSet, metadata: {name: base}, spec: {
		clusterSelector: {matchLabels: {env: prod}}, packages: [{name: cart, spec: {version: 1.0.0}}],
		repositories: [{name: main, spec: ` + p.Object("Repository", "main").Field("spec") + `}]}}`)
	p.Object("PackageSet", "base").Await("Done", "status", "clusters", "0", "phase")
	p.Object("Cluster", "edge").Await("True", "status", "conditions", "Ready", "status")
	return member
}

func TestTodaysHubDoesNotRollAReleasedSetOutAgain(t *testing.T) {
	p := newPair(t)
	p.publish(plain("cart", "1.0.0"))
	p.released.ok(addRepo + withKey)
	member := p.rollOutSet()
	set, cart := p.Object("PackageSet", "base"), member.Object("Package", "cart")
	change, written := set.Field("status", "change"), cart.Field("metadata", "generation")

	// A new generation shows when the hub has looked at the set. The rollout's pace is no part of a change.
	set.Patch(`{"spec":{"rollout":{"maxInProgress":7}}}`)
	defer p.today.operator()()
	set.Await(set.Field("metadata", "generation"), "status", "conditions", "Ready", "observedGeneration")
	set.Has(change, "status", "change")
	set.Has("Done", "status", "clusters", "0", "phase")
	cart.Has(written, "metadata", "generation")
}
