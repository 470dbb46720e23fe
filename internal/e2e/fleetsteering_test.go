//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestACanaryThatBreaksStopsTheRolloutAndARollbackRestoresIt(t *testing.T) {
	hub := world.New(t)
	app := func(version string, build int32, safe bool) fixture.Package {
		workload := fixture.Component{Files: map[string]string{
			"templates/cm.yaml": fixture.ConfigMap, "templates/deployment.yaml": "{{ if .Values.serves }}\n" + fixture.Deployment + "{{ end }}",
		}}
		return fixture.Package{Name: "app", Version: version, Build: build, RollbackSafe: safe, Requires: []string{"db"}, Components: []fixture.Component{workload}}
	}
	hub.Publish(app("1.0.0", 0, true), fixture.Package{Name: "db"})
	var members []*world.World
	for i, labels := range []string{"ring=canary", "size=large", "size=small"} {
		// Only the canary runs pods.
		m := world.On(t, cluster.New(t, cluster.Options{APIServerOnly: i > 0}))
		m.UseGroup(hub.Group)
		runOperator(m)
		hub.OK("cluster", "add", fmt.Sprint("m", i), "--kubeconfig", m.Kubeconfig, "--label", labels)
		members = append(members, m)
	}
	run := func(name, want string) {
		t.Helper()
		var got []string
		for _, m := range members {
			got = append(got, m.Object("Package", name).Field("status", "version")+"-"+m.Object("Package", name).Field("status", "build"))
		}
		kubetest.Is(t, strings.Join(got, " "), want)
	}
	write := func(version, pace string) string {
		set := setManifest(hub, "base", `REPOSITORIES, packages: [{name: app, spec: {version: `+version+`, installRequirements: true, components: {app: {values: {size: 1, tier: web}}}}}],
			overrides: [{clusterSelector: {matchLabels: {ring: canary}}, packages: [{name: app, spec: {components: {app: {values: {serves: true}}}}}]},
				{clusterSelector: {matchLabels: {size: large}}, packages: [{name: app, spec: {components: {app: {values: {size: 9}}}}}]}],
			rollout: {canary: {matchLabels: {ring: canary}}, `+pace+`}`)
		return hub.Read(hub.Write("set.yaml", strings.NewReplacer(`"url":`, `"interval":"500ms","url":`, "\t", " ").Replace(set)))
	}
	operator, set := runOperator(hub), hub.Object("PackageSet", "base")
	hub.Apply(write("1.0.0", ""))
	awaitPhases(hub, "base", "Done Done Done")
	members[1].ConfigMap(hub.ID+"/app").Has(`{"size":9,"tier":"web"}`, "data", "values")
	hub.Fails("set", "rollback", "base").StderrHas("no earlier change")
	members[1].Fails("install", "app", "--set", "size=2", "--yes").StderrHas("app belongs to the PackageSet base")
	members[1].Fails("upgrade", "db", "--yes").StderrHas("db is installed for the PackageSet base")
	members[1].Fails("remove", "app", "--yes").StderrHas("PackageSet base")

	// A rebuild and a dependency's patch go by the canary and the gate, and what comes out meanwhile does not go along.
	hub.Apply(write("1.0.0", "gates: [{approval: {}}]"))
	hub.Publish(app("1.0.0", 1, true), fixture.Package{Name: "db", Version: "1.0.1"})
	set.AwaitField("status", "pendingApproval")
	hub.Publish(app("1.0.0", 2, true))
	members[2].Object("Package", "app").Await("2", "status", "availableBuild")
	run("app", "1.0.0-1 1.0.0-0 1.0.0-0")
	run("db", "1.0.1-0 1.0.0-0 1.0.0-0")
	hub.OK("set", "status", "base").StdoutHas("for app 1.0.0 build 1, db 1.0.1", "1.0.0 <", "dependencies: db 1.0.1")
	hub.OK("set", "pause", "base")
	set.Await(api.ReasonPaused, "status", "conditions", "RolloutPaused", "reason")
	hub.Fails("set", "approve", "base")
	hub.OK("set", "resume", "base")
	set.Await(api.ReasonAwaitingApproval, "status", "conditions", "RolloutPaused", "reason")
	hub.OK("set", "approve", "base")
	members[0].Object("Package", "app").Await("2", "status", "build")
	awaitPhases(hub, "base", "Done Waiting Waiting")
	run("app", "1.0.0-2 1.0.0-1 1.0.0-1")
	run("db", "1.0.1-0 1.0.1-0 1.0.1-0")

	hub.Publish(app("2.0.0", 0, false))
	next := write("^2", "soak: 1h, gates: [{approval: {}}]")
	hub.Run("set", "plan", "-f", "set.yaml", "--exit-code").Exits(3).StdoutHas("m0 (canary)", "1.0.0 build 2 → ^2", "m1, m2", "healthy for 1h")
	hub.Apply(next)
	awaitPhases(hub, "base", "Soaking Waiting Waiting")
	hub.OK("set", "status", "base").StdoutHas("app has the range ^2")
	crash(members[0], hub.ID+"/app", true)
	awaitPhases(hub, "base", "Failed Waiting Waiting")
	explains(hub, set, "RolloutPaused", "failed on m0", "not healthy")
	hub.Eventually("an Event and a metric say so", func() bool {
		events := hub.Tool("kubectl", "get", "events", "-n", "default", "--field-selector", "involvedObject.apiVersion=%GROUP%/v1").Stdout
		return strings.Contains(events, "RolloutFailed") && strings.Contains(served(hub, operator, "metrics", "/metrics"), `kubepkg_set_clusters{phase="Failed",set="base"} 1`)
	})

	hub.Fails("set", "rollback", "base").StderrHas("app 2.0.0 on m0", "--force")
	hub.OK("set", "pause", "base")
	set.Await(set.Field("metadata", "generation"), "status", "conditions", "Ready", "observedGeneration")
	hub.OK("set", "rollback", "base", "--force").StdoutHas("downgrade", "2.0.0 → 1.0.0 build 1")
	// The mishap was made by hand, and a downgrade leaves such a field alone.
	crash(members[0], hub.ID+"/app", false)
	set.Has("1.0.0", "spec", "packages", "0", "spec", "version")
	awaitPhases(hub, "base", "Done Done Done")
	run("app", "1.0.0-1 1.0.0-1 1.0.0-1")
	hub.OK("set", "status", "base").StdoutHas("rolled back from").Omits("behind")
}

func TestASetGivesUpWhatWasRolledBackIsWithdrawnOrKeepsFailing(t *testing.T) {
	w := world.New(t)
	good := func(version string) fixture.Package {
		return fixture.Package{Name: "db", Version: version, RollbackSafe: true}
	}
	w.Publish(good("1.0.0"))
	runOperator(w, "--retry-backoff", "100ms")
	w.OK("cluster", "add", "m", "--kubeconfig", w.Kubeconfig, "--label", "ring=canary")
	manifest := setManifest(w, "base", "REPOSITORIES, packages: [{name: db, spec: {version: '~1.0', upgrade: {maxAttempts: 2}}}], rollout: {canary: {matchLabels: {ring: canary}}}")
	w.Apply(strings.ReplaceAll(manifest, `"url":`, `"interval":"500ms","url":`))
	set, db := w.Object("PackageSet", "base"), w.Object("Package", "db")
	finishes := func(version string) {
		t.Helper()
		set.Await(version, "status", "finished", "0", "pins", "0", "version")
		awaitPhases(w, "base", "Done")
		db.Await(version, "status", "version")
	}
	finishes("1.0.0")
	for _, version := range []string{"1.0.1", "1.0.2"} {
		w.Publish(good(version))
		finishes(version)
		w.OK("set", "rollback", "base")
		finishes("1.0.0")
	}
	kubetest.Says(t, set.Field("status", "rejected"), "1.0.1", "1.0.2")

	w.Publish(fixture.Package{Name: "db", Version: "1.0.3", RollbackSafe: true, Components: []fixture.Component{failing("db")}})
	db.Await(api.ReasonAttemptsExhausted, "status", "conditions", "HeldBack", "reason")
	db.Await("True", "status", "conditions", "Ready", "status")
	awaitPhases(w, "base", "Failed")
	typeIn(w, "repo yank site/index.yaml db@1.0.3 --reason broken --sign-key release.key")
	db.Await(api.ReasonWithdrawn, "status", "conditions", "HeldBack", "reason")
	explains(w, set, "RolloutPaused", "1.0.3 is withdrawn: broken")
	w.Publish(good("1.0.4"))
	finishes("1.0.4")
}
