package e2e

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestAListSaysWhenItCouldNotTell(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "blog"})
	w.OK("install", "db", "--yes")
	w.OK("list", "--outdated").StderrHas("Every package is at its newest version")
	w.OK(w.FromRepo("install", "blog", "--yes")...)
	w.OK("list", "--outdated").StderrHas("could not tell whether blog has a newer version: it came from", "for the others").Omits("Every package")
	w.Object("Repository", "main").Delete()
	w.OK("list", "--outdated").StderrHas("could not tell whether db has a newer version: no repository offers it").Omits("Every package", "for the others")

	w.Proxy().Inject(func(proxy.Request) proxy.Fault { return proxy.Fault{Status: http.StatusNotFound} })
	for _, command := range [][]string{{"list"}, {"repo", "list"}, {"set", "list"}} {
		w.Fails(command...).StderrHas("reach the cluster")
	}
}

func TestPruningStopsAtAFileThatCannotBeRead(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "blog"})
	w.Write("m/blog.yaml", "{apiVersion: %GROUP%/v1, kind: Package, metadata: {name: blog}}\n---"+kubetest.ConfigMap("a", "")+"---"+kubetest.ConfigMap("b", ""))
	w.Write("m/db.json", `[{"apiVersion": "%GROUP%/v1", "kind": "Package", "metadata": {"name": "db"}}]`)
	w.OK("apply", "-f", "m", "--owner", "team", "--prune", "--yes").StdoutHas("2 installed").StderrHas("blog.yaml:3: apply skips this ConfigMap and 1 more")

	w.Write("m/db.json", "\x00GITCRYPT\x00\xff")
	w.Fails("apply", "-f", "m", "--owner", "team", "--prune", "--yes").StderrHas("db.json: the file is locked by git-crypt", "git-crypt unlock")
	w.OK("apply", "-f", "m", "--owner", "team", "--yes").StderrHas("db.json: the file is locked by git-crypt, so it is skipped")
	w.Object("Package", "db").Lacks("metadata", "deletionTimestamp")
}

func TestASavedPlanIsNoMeansToGuessAPassword(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"})
	save := func() string {
		w.Apply("{apiVersion: v1, kind: Secret, metadata: {name: platform}, stringData: {values.yaml: 'password: weak'}}")
		w.OK("plan", "db", "--values-secret", "%ID%/platform", "--save", "db.plan")
		kubetest.Omits(t, w.Read("db.plan"), "weak", w.Object("v1 Secret", "platform").UID())
		return w.Read("db.plan")
	}
	// The file has no salt, and the same password in another Secret gives another digest.
	first := save()
	kubetest.Is(t, regexp.MustCompile(`"db": "keyed-v1:[0-9a-f]{40}"`).MatchString(first), "true")
	w.Object("v1 Secret", "platform").Delete()
	kubetest.Is(t, save() == first, "false")
	w.OK("apply", "db.plan", "--yes").StdoutHas("1 installed")
}
