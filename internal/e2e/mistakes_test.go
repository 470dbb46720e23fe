package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestHelmsHabitsLeadToOurs(t *testing.T) {
	w := withoutCluster(t)
	for line, advice := range map[string]string{
		"install ./web --version 1.0.0":    "NAME@1.2.3",
		"install ./web --atomic":           "--rollback-safe",
		"install ./web --create-namespace": "always created",
		"install ./web --dry-run=server":   "takes no value",
		"install web ./web --set a=b":      "pass --name web instead",
		"upgrade --install web":            "`kubepkg install` installs",
		"upgrade web -f values.yaml":       "`kubepkg install NAME`",
		"upgrade web --reset-values":       "--unset",
		"list -A":                          "one name in the whole cluster",
		"get values web -n shop":           "one name in the whole cluster",
		"rollback web 3":                   "`kubepkg rollback web --to 3`",
	} {
		tryIn(w, line).Exits(2).StderrHas(advice)
	}
	w.Write("site/helm/index.yaml", "{apiVersion: v1, entries: {}}")
	isRefused(w, "search --repo %SITE%/helm/index.yaml --allow-unsigned", "`helm repo add`")
	w.Fails("search", "--repo", "%SITE%/absent/index.yaml", "--allow-unsigned").StderrHas("404").Omits("current directory")
}

func TestMistakesInAChartAndItsValuesAreNamed(t *testing.T) {
	w := world.New(t)
	const service = "apiVersion: v1\nkind: %s\nmetadata:\n  name: {{ .Release.Name }}\nspec: {%s: [{port: {{ .Values.port | default 80 }} }]}\n"
	w.Write("bare/service.yaml", "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Release.Name }}\n")
	isRefused(w, "plan ./bare", "a chart needs a Chart.yaml")

	w.Write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	w.Write("web/template/service.yaml", fmt.Sprintf(service, "Servcie", "ports"))
	typeIn(w, "plan ./web -n %ID%").StderrHas("renders no objects")
	w.Must(os.Rename(w.Path("web/template"), w.Path("web/templates")))
	isRefused(w, "plan ./web -n %ID%", "did you mean Service?")

	w.Write("web/templates/service.yaml", fmt.Sprintf(service, "Service", "ports"))
	w.Write("values.yaml", "  port: 81\nname: web\n")
	isRefused(w, "plan ./web -n %ID% -f values.yaml", "values.yaml:", "the first line is not indented")
	typeIn(w, "install ./web -n %ID% --set port=81 --yes", "plan web --unset prot").StderrHas("did you mean port?")
	typeIn(w, "get notes web").StderrHas("web has no notes")
	typeIn(w, "plan web -n %ID%-other").StdoutHas("moves its release: uninstalls %ID%/web, and installs %ID%-other/web")

	w.Write("web/templates/service.yaml", fmt.Sprintf(service, "Service", "prots: [], ports"))
	typeIn(w, "plan ./web").StderrHas(`Service %ID%/web: unknown field "spec.prots"`)
}

func TestARollbackHasADryRun(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"}, fixture.Package{Name: "app", Version: "1.1.0", RollbackSafe: true})
	typeIn(w, "install app@1.0.0 --yes", "install app@1.1.0 --yes", "rollback app --dry-run --diff").StdoutHas("1.1.0 → 1.0.0").StderrHas("Nothing was changed")
	runs(w, "app 1.1.0")
}

func TestAPublisherIsToldWhatClientsWillRefuse(t *testing.T) {
	w := withoutCluster(t)
	w.Write("src/app.yaml", metaSource("app", "1.0.0", ""))
	const index = "repo index src -o site/index.yaml --sign-key release.key"
	typeIn(w, "repo keygen second", index, index+" --sign-key second.key --expires 30d").Omits("warning")
	typeIn(w, "repo yank site/index.yaml app@1.0.0 --reason broken --sign-key second.key").StderrHas("signed by 1 other key", "app 1.0.0 is withdrawn")
	typeIn(w, index+" --sign-key second.key --merge site/index.yaml").StderrHas("this one never expires").Omits("other key")

	typeIn(w, "trust root new --root-key release.pub --index-key second.pub -o site/root/1.yaml", "trust sign site/root/1.yaml --key release.key", index).
		StderrHas("1 more signature from the index keys of root 1")
	typeIn(w, index+" --sign-key second.key").Omits("warning")
}

func TestABundleUnderAnOldKeyDoesNotReplaceANewerSite(t *testing.T) {
	w, mirror := withoutCluster(t), newInnerRegistry(t)
	w.Publish(fixture.Package{Name: "app"})
	typeIn(w, "repo keygen second")
	for i, key := range []string{"release", "second"} {
		w.Env = []string{fmt.Sprint("SOURCE_DATE_EPOCH=", time.Now().Add(-time.Hour).Unix()+60*int64(i))}
		typeIn(w, "repo index sources -o acme/index.yaml --sign-key "+key+".key",
			"repo advise acme/index.yaml app --id ACME-1 --affected <2 --severity high --summary leaks --sign-key "+key+".key",
			"bundle create app --repo acme/index.yaml --plain-http -o "+key+".tar --public-key "+key+".pub").StderrHas("app 1.0.0: ACME-1 (high): leaks")
	}
	typeIn(w, "bundle import second.tar --site inside --public-key second.pub"+mirror.flags())
	newer := w.Read("inside/acme/index.yaml")
	isRefused(w, "bundle import release.tar --site inside --public-key release.pub"+mirror.flags(), "is older than")
	if w.Read("inside/acme/index.yaml") != newer {
		t.Error("the older index replaced the newer one")
	}
}

func TestARollbackDoesNotTakeANewRecordForOneThatHelmDeleted(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"}, fixture.Package{Name: "app", Version: "1.1.0", RollbackSafe: true})
	typeIn(w, "install app@1.0.0 --yes")
	w.Tool("helm", "uninstall", "app", "-n", "%ID%")
	typeIn(w, "install app@1.1.0 --yes")
	isRefused(w, "rollback app", "no longer has the record that revision 1 needs", "`kubepkg install app@1.0.0`")
	runs(w, "app 1.1.0")
	typeIn(w, "install app@1.0.0 --yes")
	runs(w, "app 1.0.0")
}

func TestAnAdoptionKeepsThePasswordOfAReleaseThatItLeavesAlone(t *testing.T) {
	w := world.New(t)
	login := fixture.Component{Name: "app", Files: map[string]string{"templates/secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}"}}
	w.Offer(fixture.Package{Name: "app", Components: []fixture.Component{login, {Name: "store"}}}, fixture.Package{Name: "app", Version: "2.0.0"})
	typeIn(w, "install app@1.0.0 --yes")
	w.Object("Package", "app").Patch(`{"metadata": {"finalizers": null}}`)
	w.Tool("kubectl", "delete", "packagerevisions.%GROUP%,packages.%GROUP%", "--all")
	kept := uidsKept(w.Object("v1 Secret", "login"))
	typeIn(w, "adopt app@2.0.0 --yes").StderrHas("%ID%/store has its label")
	kept()
}
