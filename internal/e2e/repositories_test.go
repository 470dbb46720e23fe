package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// typeIn runs command lines that must succeed, and returns the last result. No argument has a space.
func typeIn(w *world.World, lines ...string) (last world.Result) {
	w.T.Helper()
	for _, line := range lines {
		last = w.OK(strings.Fields(line)...)
	}
	return last
}

// isRefused runs a command that must fail with the texts in its standard error.
func isRefused(w *world.World, line string, says ...string) world.Result {
	w.T.Helper()
	return w.Fails(strings.Fields(line)...).StderrHas(says...)
}

func withoutCluster(t *testing.T) *world.World {
	t.Parallel()
	return world.Offline(t)
}

func metaSource(name, version, rest string) string {
	return "apiVersion: %GROUP%/v1\nkind: PackageSource\nmetadata: {name: " + name + "}\nspec: {version: '" + version + "', variants: [{name: default" + rest + "}]}\n"
}

func TestRepositoriesOfACluster(t *testing.T) {
	w := world.Pristine(t)
	typeIn(w, "repo list").StderrHas("no repositories")
	w.Publish(fixture.Package{Name: "app"})
	typeIn(w, "repo keygen other")
	isRefused(w, "repo add main %SITE%/index.yaml --public-key other.pub", "wrong key")
	isRefused(w, "repo add main %SITE%/index.yaml", "--allow-unsigned")
	definition := w.CRD("repositories.%GROUP%")
	definition.IsAbsent()
	typeIn(w, "repo add main %SITE%/index.yaml --public-key release.pub --interval 1h").StdoutHas("Added repository main: 1 package")
	definition.UID()
	w.Object("Repository", "main").Has("IndexLoaded", "status", "conditions", "Ready", "reason")

	w.Write("corp/app.yaml", metaSource("app", "0.1.0", ""))
	typeIn(w, "repo index corp -o site/corp/index.yaml --sign-key other.key --expires 2d", "repo add corp %SITE%/corp/index.yaml --public-key other.pub --priority 5")
	typeIn(w, "search app").StdoutHas("0.1.0", "corp (shadows main)")
	typeIn(w, "show app --repository main").StdoutHas("app 1.0.0")
	typeIn(w, "repo list").StdoutHas("keys").StderrHas("repository corp: the index expires on")
	typeIn(w, "__complete show a").StdoutHas("app\n")

	index, signature := w.Read("site/corp/index.yaml"), w.Read("site/corp/index.yaml.sig")
	typeIn(w, "repo index corp -o site/corp/index.yaml --sign-key other.key", "repo update").StdoutHas("corp: 1 package, new index", "main: 1 package, unchanged")
	w.Write("site/corp/index.yaml", index)
	w.Write("site/corp/index.yaml.sig", signature)
	w.CacheDir = t.TempDir()
	isRefused(w, "plan app", "rollback", "not taken from the lower repository main")
	isRefused(w, "repo update corp", "rollback")
	w.Object("Repository", "corp").Has("IndexRefused", "status", "conditions", "Ready", "reason")

	isRefused(w, "repo remove crop", "no repository")
	typeIn(w, "repo remove corp", "search").StdoutHas("1.0.0").Omits("corp")
	w.Repo.Site.Close()
	typeIn(w, "show app").StderrHas("using the index that was accepted last")
}

func TestSearchAndShow(t *testing.T) {
	w := withoutCluster(t)
	w.Publish(fixture.Package{Name: "db", Components: []fixture.Component{{Values: "# How many.\nreplicas: 1\n"}}})
	w.Write("sources/shop.yaml", metaSource("shop", "2.0.0-rc.1", "")+`---
apiVersion: %GROUP%/v1beta1
kind: PackageSource
metadata:
  name: shop
  annotations: {kubepkg.dev/description: "A shop \e[31mon a database"}
spec:
  version: 1.0.0
  build: 2
  provides: [storefront]
  permissions: {clusterWide: true, rules: [{apiGroups: [""], resources: [pods], verbs: [get, list]}]}
  variants:
  - name: default
    requires: [{package: db, version: ^1}, {capability: ingress, optional: true}]
`)
	const from = " --repo sources --allow-unsigned"
	for line, want := range map[string]string{
		"search DATABASE": `NAME  VERSION        REPOSITORY         DESCRIPTION
shop  1.0.0 build 2  sources, unsigned  A shop \x1b[31mon a database
`,
		"show shop": `shop 1.0.0 build 2
  A shop \x1b[31mon a database

  repository   sources (unsigned)
  versions     2.0.0-rc.1, 1.0.0 build 2
  provides     storefront
  permissions  cluster-wide
               get, list on pods
  rollback     not safe

variant default
  requires    db ^1
              ingress (capability) (optional)
  components  none
`,
		"show db --values --plain-http": "# How many.\nreplicas: 1\n",
		"search nothing -o json":        "[]\n",
	} {
		if diff := cmp.Diff(want, typeIn(w, line+from).Stdout); diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
	isRefused(w, "show shpo"+from, "there is no package")
	isRefused(w, "show shop@3"+from, "has 2.0.0-rc.1")
	isRefused(w, "search --repo sources --public-key release.pub", "counts as unsigned")
	w.Write("sources/again.yaml", metaSource("shop", "2.0.0-rc.1", ", dependsOn: [db]"))
	isRefused(w, "search"+from, "defined twice", "again.yaml:1", "shop.yaml:1")
}

func TestBuildingAnIndex(t *testing.T) {
	w := withoutCluster(t)
	archive := packedChart(w, "app", map[string]string{})
	pushed, err := w.Repo.PushChart(t.Context(), "old", archive)
	w.Must(err)
	component := ", components: [{name: app, chart: {repository: 'oci://%REGISTRY%/old', name: app, version: 1.0.0}, install: {namespace: a}}]"
	w.Write("one/app.yaml", metaSource("app", "1.0.0", component)+"---\n"+metaSource("stuck", "1.0.0", ", requires: [{package: app, version: ^3}]"))
	const index = " -o site/index.yaml --plain-http --sign-key release.key"
	typeIn(w, "repo index one"+index).StderrHas("stuck 1.0.0 can never be installed: it requires app ^3")
	if !strings.Contains(w.Read("site/index.yaml"), pushed.Digest) {
		t.Error("the chart was not pinned")
	}
	isRefused(w, "repo keygen release", "never overwritten")

	w.Write("two/app.yaml", metaSource("app", "1.0.0", ""))
	isRefused(w, "repo index two --merge site/index.yaml"+index, "immutable", "raise spec.build to 1")
	w.Write("two/app.yaml", metaSource("app", "3.0.0", ""))
	typeIn(w, "repo keygen second")
	isRefused(w, "repo index two --merge %SITE%/index.yaml --sign-key second.key", "--merge-key")
	w.Env = []string{"KEY=" + w.Read("second.key")}
	typeIn(w, "repo index two --merge %SITE%/index.yaml --sign-key-env KEY --verify"+index).StdoutHas("3 versions, signed by 2 keys").Omits("never")
	typeIn(w, "show app --repo site/index.yaml --public-key second.pub").StdoutHas("3.0.0, 1.0.0")

	const relocate = "repo index two --merge site/index.yaml --relocate %REGISTRY%/old=%REGISTRY%/new --verify" + index
	before := w.Read("site/index.yaml")
	if isRefused(w, relocate, "not found"); w.Read("site/index.yaml") != before {
		t.Error("a failed run changed the index")
	}
	_, err = w.Repo.PushChart(t.Context(), "new", archive)
	w.Must(err)
	typeIn(w, relocate, "repo publish site/index.yaml oci://%REGISTRY%/index --plain-http")
	typeIn(w, "show app@1 --repo oci://%REGISTRY%/index --public-key release.pub --plain-http").StdoutHas("/new")

	w.Must(os.WriteFile(w.Path("two/app.yaml"), []byte(w.Expand(metaSource("app", "", ""))), 0o600))
	isRefused(w, "repo index two", "app.yaml:1", "no spec.version")
}

func TestAChainOfRootsWithADelegation(t *testing.T) {
	w := withoutCluster(t)
	w.Write("src/all.yaml", "# The team's.\n"+metaSource("team-a", "1.0.0", ""))
	w.Write("src/other.json", `{"apiVersion": "%GROUP%/v1", "kind": "PackageSource", "metadata": {"name": "team-b"}, "spec": {"version": "1.0.0", "variants": [{"name": "default"}]}}`)
	const search = "search --repo site/index.yaml --root-key a.pub --root-key b.pub --root-threshold 2"
	typeIn(w, "repo keygen a", "repo keygen b", "repo keygen team",
		"trust root new --root-key a.pub --root-key b.pub --root-threshold 2 --index-key release.pub --index-key b.pub --index-threshold 2"+
			" --delegate team=team-* --delegate-key team=team.pub -o site/root/1.yaml",
		"trust sign site/root/1.yaml --key a.key").StdoutHas("1 of 2 signatures")
	typeIn(w, "trust sign src/all.yaml --key team.key", "repo index src -o site/index.yaml --sign-key release.key").StdoutHas("expires")
	isRefused(w, search, "too few keys", "root/1.yaml")
	typeIn(w, "trust sign site/root/1.yaml --key b.key")
	isRefused(w, search, "too few keys", "index.yaml")
	typeIn(w, "trust sign site/index.yaml --key b.key", search).StdoutHas("team-a").Omits("team-b")
	if !strings.Contains(w.Read("src/all.yaml"), "# The team's.") || w.Read("site/root.yaml") != w.Read("site/root/1.yaml") {
		t.Error("a comment was lost, or root.yaml is not the newest root")
	}
	isRefused(w, "trust root new --root-key a.pub --index-key a.pub -o site/root/1.yaml", "holds a signed root")

	typeIn(w, "trust sign src --key team.key", "repo index src -o site/index.yaml --sign-key release.key --sign-key b.key", search).StdoutHas("team-b")
	w.Write("src/new.yaml", metaSource("team-c", "1.0.0", ""))
	typeIn(w, "trust root next site/root.yaml --undelegate team --index-key a.pub --index-threshold 1", "trust sign site/root/2.yaml --key a.key --key b.key")
	isRefused(w, search, "revoked key")
	typeIn(w, "repo index src -o site/index.yaml --sign-key a.key", search).StdoutHas("team-c")
}

func TestTUFWithKeysOnSeparateMachines(t *testing.T) {
	w := withoutCluster(t)
	w.Write("src/app.yaml", metaSource("app", "1.0.0", ""))
	const search = "search --repo site --tuf --root-key a.pub --root-key b.pub --root-threshold 2"
	typeIn(w, "repo keygen a", "repo keygen b", "repo keygen cron", "repo keygen cron2",
		"tuf init site --root-key a.pub --root-key b.pub --root-threshold 2 --targets-key release.pub --targets-key b.pub --targets-threshold 2"+
			" --snapshot-key release.pub --timestamp-key cron.pub --key a.key").StdoutHas("root 1 has 1 of 2")
	typeIn(w, "tuf sign site/staged/root.json --key b.key", "tuf sign site").StdoutHas("Published root 1")
	typeIn(w, "repo index src -o site/index.yaml", "tuf publish site --key release.key").StdoutHas("targets have 1 of 2")
	isRefused(w, "tuf sign site --key cron2.key", "has no role")
	typeIn(w, "tuf sign site --key b.key").StdoutHas("snapshot has 0 of 1")
	typeIn(w, "tuf sign site --key release.key --key cron.key", search).StdoutHas("app")

	// While the new root waits, clients are served and the timestamp is renewed as before.
	typeIn(w, "tuf rotate site --timestamp-key cron2.pub --key a.key --key b.key").StdoutHas("root 2 is signed, but")
	typeIn(w, "tuf refresh site --key cron.key").StdoutHas("Published timestamp 2").Omits("Published snapshot")
	typeIn(w, search, "tuf refresh site --key cron2.key").StdoutHas("Published root 2", "Published timestamp 3")
	isRefused(w, "tuf refresh site --key release.key", "nothing was renewed")
	typeIn(w, search, "repo publish site/index.yaml oci://%REGISTRY%/tuf --plain-http")
	typeIn(w, strings.Replace(search, "site", "oci://%REGISTRY%/tuf --plain-http", 1)).StdoutHas("app")
	isRefused(w, "search --repo site/index.yaml --root-key a.pub", "downgrade")
}
