package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func packageManifest(name, spec string) string {
	return "---\n{apiVersion: %GROUP%/v1, kind: Package, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

func repositoryManifest(w *world.World) string {
	spec, err := json.Marshal(w.Repo.Spec())
	w.Must(err)
	return "---\n{apiVersion: %GROUP%/v1, kind: Repository, metadata: {name: main}, spec: " + string(spec) + "}\n"
}

func TestAPlatformInGitIsPrunedByItsOwnerAlone(t *testing.T) {
	w := world.New(t)
	w.Publish(
		fixture.Package{Name: "db"}, fixture.Package{Name: "shop", Requires: []string{"db", "cap:ingress"}}, fixture.Package{Name: "blog"}, fixture.Package{Name: "mine"},
		fixture.Package{Name: "nginx", Provides: []string{"ingress"}, Conflicts: []string{"ingress"}},
		fixture.Package{Name: "traefik", Provides: []string{"ingress"}, Conflicts: []string{"ingress"}},
	)
	apply := func(names ...string) world.Result {
		text := repositoryManifest(w)
		for _, name := range names {
			text += packageManifest(name, "")
		}
		w.Write("platform/all.yaml", text)
		return w.OK("apply", "-f", "platform", "--owner", "platform", "--prune", "--yes")
	}
	apply("shop", "blog", "db", "nginx").StdoutHas("write the Repository main")
	w.OK("install", "mine", "--yes")
	writesNothing(w, func() { apply("shop", "blog", "db", "nginx").StdoutHas("Nothing to do") })
	w.Fails("apply", "-f", "platform", "--owner", "intruder", "--yes").StderrHas("belongs to the owner platform")

	apply("shop", "traefik").StdoutHas("no longer in the applied files", "becomes a dependency")
	runs(w, "db 1.0.0", "mine 1.0.0", "shop 1.0.0", "traefik 1.0.0")
	apply("blog")
	runs(w, "blog 1.0.0", "mine 1.0.0")

	w.Write("empty/readme.txt", "")
	w.Fails("apply", "-f", "empty", "--owner", "platform", "--prune", "--yes").StderrHas("empty has no Package")
	w.Run("apply", "-f", "platform", "--prune").Exits(2)
}

func TestManifestsComeFromAPipeAndSuspendAPackage(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"})
	w.OK("install", "db", "--yes")
	piped := w.Command("apply", "-f", "-", "--yes")
	piped.Stdin = strings.NewReader(w.Expand(packageManifest("db", "suspend: true, components: {db: {values: {a: 1}}}")))
	w.Launch(piped).Wait().Exits(0).StderrHas("suspended")
	w.ConfigMap("db").Has("{}", "data", "values")
	w.OK("list").StdoutHas("suspended")
	w.OK("apply", "-y", "-f", w.Write("db.yaml", packageManifest("db", "components: {db: {values: {a: 1}}}")))
	w.ConfigMap("db").Has(`{"a":1}`, "data", "values")
}
