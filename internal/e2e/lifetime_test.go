package e2e

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// upstreamChart publishes a version whose image no pod ever pulls.
func upstreamChart(w *world.World, version string) {
	pushImage(w, "%REGISTRY%/shop:"+version, randomImage(w, 64))
	files := map[string]string{
		"templates/configmap.yaml": fixture.ConfigMap,
		"templates/job.yaml": `{apiVersion: batch/v1, kind: CronJob, metadata: {name: shop}, spec: {schedule: "0 0 1 1 *", suspend: true,
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "%REGISTRY%/shop:` + version + `"}]}}}}}}`,
	}
	publishCharts(w, "shop", fixture.Component{Files: files}, version)
}

func annotate(w *world.World, key, value string) {
	w.Must(recipe.Edit(w.Path("recipe/recipe.yaml"), func(r *recipe.Recipe) {
		annotations := map[string]string{}
		maps.Copy(annotations, r.Metadata.Annotations)
		annotations[key], r.Metadata.Annotations = value, annotations
	}))
}

func versionsOf(w *world.World, name string) string {
	var versions []string
	for _, revision := range world.JSON[[]struct{ Version string }](w.OK("history", name, "-o", "json")) {
		versions = append(versions, revision.Version)
	}
	slices.Sort(versions)
	return strings.Join(versions, " ")
}

func TestARepositoryIsKeptForYearsInEachModeOfTrust(t *testing.T) {
	t.Parallel()
	for mode, steps := range map[string]struct {
		trust, signs string
		begin, after []string
	}{
		"unsigned": {trust: "--allow-unsigned"},
		"keys":     {trust: "--public-key release.pub", signs: " --sign-key release.key"},
		"root-chain": {trust: "--root-key release.pub", signs: " --sign-key release.key",
			begin: []string{"trust root new --root-key release.pub --index-key release.pub -o site/root/1.yaml", "trust sign site/root/1.yaml --key release.key"}},
		"tuf": {trust: "--root-key release.pub --tuf",
			begin: []string{"tuf init site --root-key release.pub --targets-key release.pub --key release.key"}, after: []string{"tuf publish site --key release.key"}},
	} {
		t.Run(mode, func(t *testing.T) {
			w := world.New(t)
			merge := ""
			publish := func() {
				w.Must(os.RemoveAll(w.Path("dist")))
				typeIn(w, "build recipe"+toRegistry, "repo index dist -o site/index.yaml"+merge+steps.signs)
				typeIn(w, steps.after...)
				merge = " --merge site/index.yaml"
			}
			release := func(version, from string) {
				upstreamChart(w, version)
				tryIn(w, "outdated recipe --exit-code").Exits(3).StdoutHas(version)
				typeIn(w, "bump recipe --plain-http").StdoutHas("+ image %REGISTRY%/shop:" + version + "@sha256:")
				annotate(w, api.AnnotationUpgradeFrom, from)
				annotate(w, api.AnnotationReleaseNotes, "What is new in "+version)
				publish()
			}
			upstreamChart(w, "1.0.0")
			typeIn(w, steps.begin...)
			typeIn(w, "init recipe --chart %SITE%/helm/shop@1.0.0 --namespace %ID% --plain-http")
			publish()
			typeIn(w, "repo add main %SITE%/index.yaml --plain-http-registry %REGISTRY% "+steps.trust, "install shop@^1 --yes", "audit --exit-code")

			release("1.1.0", ">=1")
			typeIn(w, "upgrade shop --yes").StdoutHas("What is new in 1.1.0")
			typeIn(w, "repo yank site/index.yaml shop@1.1.0 --reason loses-orders"+steps.signs,
				"repo advise site/index.yaml shop --id ACME-1 --affected =1.1.0 --severity high --summary orders-are-lost"+steps.signs)
			release("1.1.1", ">=1")
			typeIn(w, "list").StdoutHas("withdrawn")
			audit := tryIn(w, "audit --exit-code").Exits(3).StdoutHas("ACME-1", "loses-orders", "1.1.1")
			mend := regexp.MustCompile("`kubepkg ((?:install|upgrade) [^`]+)`").FindStringSubmatch(audit.Stdout + audit.Stderr)
			if mend == nil {
				t.Fatalf("the audit has no hint:\n%s", audit)
			}
			typeIn(w, mend[1]+" --yes", "audit --exit-code", "list --write-lock inside.lock")
			isRefused(w, "plan shop@1.1.0", "withdrawn", "loses-orders")

			release("2.0.0", ">=1.1")
			release("3.0.0", ">=2")
			typeIn(w, "bundle create shop -o last.tar", "bundle create shop -o steps.tar --from inside.lock").StdoutHas("2 packages")
			w.Repo.Close()
			isRefused(w, "install shop@3 --bundle last.tar --yes "+steps.trust, "upgrades only from >=2", "--from LOCK")
			typeIn(w, "upgrade shop --latest --bundle steps.tar --yes "+steps.trust).StdoutHas("What is new in 2.0.0", "What is new in 3.0.0")
			kubetest.Says(t, versionsOf(w, "shop"), "1.0.0 1.1.0 1.1.1 2.0.0 3.0.0")
			w.ConfigMap("shop").Has("3.0.0", "data", "version")
		})
	}
}

// offerSteps has a shop whose versions must all be passed, and whose second needs a newer database.
func offerSteps(w *world.World) {
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "shop", Requires: []string{"db <2"}})
	typeIn(w, "install shop --yes")
	w.Publish(fixture.Package{Name: "db", Version: "2.0.0"},
		fixture.Package{Name: "shop", Version: "2.0.0", Requires: []string{"db >=2"}, UpgradeFrom: ">=1"},
		fixture.Package{Name: "shop", Version: "3.0.0", Requires: []string{"db >=2"}, UpgradeFrom: ">=2"})
}

func TestAKilledUpgradeResumesItsSteps(t *testing.T) {
	w := world.New(t)
	offerSteps(w)
	typeIn(w, "plan shop@3").StdoutHas("2.0.0", "3.0.0", "tep")
	writesShop := func(r proxy.Request) bool { return strings.HasSuffix(r.Path, "/configmaps/shop") }
	trap := w.SetTrap(w.Proxy(), writesShop, false, func() *world.Process { return w.Start("install", "shop@3", "--yes") })
	if !trap.Await(trap.Victim) {
		t.Fatal("the upgrade was not killed")
	}
	w.ConfigMap("shop").Has("1.0.0", "data", "version")
	typeIn(w, "install shop@3 --yes")
	kubetest.Says(t, versionsOf(w, "shop"), "1.0.0 2.0.0 3.0.0")
	w.ConfigMap("db").Has("2.0.0", "data", "version")
}

func TestTheOperatorTakesStepsAndReportsAdvisories(t *testing.T) {
	w := world.New(t)
	offerSteps(w)
	operator := runOperator(w)
	defer stopOperator(operator)
	typeIn(w, "repo advise site/index.yaml shop --id ACME-2 --affected <3 --severity critical --summary leaks --sign-key release.key", "repo update")
	shop := w.Object("Package", "shop")
	shop.Await("True", "status", "conditions", "Advisory", "status")
	kubetest.Says(t, shop.Field("status", "conditions", "Advisory", "message"), "ACME-2", "3.0.0")
	shop.Patch(`{"spec": {"version": "^3"}}`)
	shop.Await("3.0.0", "status", "version")
	kubetest.Says(t, versionsOf(w, "shop"), "1.0.0 2.0.0 3.0.0")
	shop.AwaitLacks("status", "conditions", "Advisory")
}

func TestTheSiteKeepsAnIndexsTextAsText(t *testing.T) {
	w := withoutCluster(t)
	const markup = `<script>alert("x")</script>`
	w.Publish(fixture.Package{Name: "db"}, fixture.Package{Name: "shop", Requires: []string{"db <2"}}, fixture.Package{Name: "shop", Version: "2.0.0"})
	w.OK("repo", "yank", "site/index.yaml", "shop@2.0.0", "--reason", markup, "--sign-key", "release.key")
	w.OK("repo", "deprecate", "site/index.yaml", "db", "--reason", markup, "--sign-key", "release.key")
	w.OK("repo", "advise", "site/index.yaml", "shop", "--id", "A-1", "--affected", "<2", "--severity", "low", "--summary", markup, "--sign-key", "release.key")
	w.OK("repo", "site", "site/index.yaml", "-o", "catalog", "--title", markup)
	files := got(artifact.ReadFiles(os.DirFS(w.Path("catalog"))))
	for name, text := range files {
		if strings.Contains(string(text), markup) || regexp.MustCompile(`(src|href)="(https?:)?//`).Match(text) {
			t.Errorf("%s has an index's markup, or loads something from outside:\n%s", name, text)
		}
	}
	kubetest.Says(t, string(slices.Concat(slices.Collect(maps.Values(files))...)), "kubepkg install shop", "A-1", "&lt;script&gt;", "&lt;2")
}

func TestAPlatformTakesStepsUnderItsLockAndItsDiffHidesNothing(t *testing.T) {
	w := world.New(t)
	licensed := []fixture.Component{{Files: map[string]string{"templates/a.yaml": kubetest.ConfigMap("shop", `license: {{ required "a license" .Values.license }}`)}}}
	w.Offer(fixture.Package{Name: "shop"}, fixture.Package{Name: "shop", Version: "2.0.0", Components: licensed},
		fixture.Package{Name: "shop", Version: "3.0.0", UpgradeFrom: ">=2", Components: licensed})
	w.Write("data/claim.yaml", dataClaim)
	w.Write("kubepkg.yaml", platformHead+"packages:\n  shop: {version: '1'}\n  data: {path: ./data, namespace: %ID%, wait: Never, dataPolicy: Delete}\n")
	typeIn(w, "apply --yes")
	w.Write("kubepkg.yaml", platformHead+"packages:\n  shop: {version: '3', values: [{license: abc}]}\n")
	typeIn(w, "diff --prune -o markdown").StdoutHas("**deletes data:**", "1.0.0 → 3.0.0", "shop 2.0.0 → 3.0.0, data is removed")
	w.OK(w.FromRepo("lock")...)
	typeIn(w, "diff --prune --locked", "apply --prune --locked --yes").StdoutHas("This is the first").Omits("whose next apply")
	kubetest.Says(t, versionsOf(w, "shop"), "1.0.0 2.0.0 3.0.0")
	typeIn(w, "repo yank site/index.yaml shop@2.0.0 --reason bad --sign-key release.key").StderrHas("there is no upgrade path to shop 3.0.0 from 1.0.0")
}

func TestARequirementThatStaysAheadOfARollbackIsReported(t *testing.T) {
	w := world.New(t)
	failing := []fixture.Component{{Workload: true, Values: "fail: true"}}
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "db", Version: "2.0.0"}, fixture.Package{Name: "shop", Requires: []string{"db <2"}},
		fixture.Package{Name: "shop", Version: "2.0.0", Requires: []string{"db >=2"}, RollbackSafe: true, Components: failing})
	typeIn(w, "install shop@1 --yes")
	isRefused(w, "install shop@2 --yes --timeout 4s", "rolled back")
	typeIn(w, "list").StderrHas("requires db <2, not db 2.0.0")
	typeIn(w, "why db").StdoutHas("shop 1.0.0 requires db <2")
}
