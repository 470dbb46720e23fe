//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func isAtRevision(w *world.World, release, want string) {
	w.T.Helper()
	kubetest.Is(w.T, w.Releases()[release].Revision, want)
}

func TestAPackageRemembersWhichNumbersAreIntegers(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		shows := kubetest.ConfigMap("shown", `port: {{ typeOf .Values.port }}, account: '{{ printf "%.0f" .Values.account }} {{ .Values.account }}'`)
		w.Offer(dbAt("1.0.0", made("db", shows, passwordSecret)))
		shown := w.ConfigMap("shown")
		w.OK("install", "db", "--yes", "-f", w.Write("first.yaml", "{account: 123456789012, port: 80, size: 1}"))
		shown.Has("123456789012 123456789012", "data", "account")
		shown.Has("float64", "data", "port")

		// A type that makes no difference to the chart upgrades nothing.
		w.OK("install", "db", "--yes", "--set", "size=1")
		w.OK("plan", "db", "--exit-code")
		isAtRevision(w, "db", "1")

		w.OK("install", "db", "--yes", "--set", "port=80")
		shown.Has("int64", "data", "port")
		w.OK("install", "db", "--yes", "-f", w.Write("second.yaml", "port: 80"))
		shown.Has("float64", "data", "port")
		w.OK("rollback", "db")
		w.OK("install", "db", "--yes", "--set-literal", "note=a,b")
		shown.Has("int64", "data", "port")
	})
}

func TestAnAdoptionFindsTheTypesOfNumbers(t *testing.T) {
	w := world.New(t)
	chart := made("db", kubetest.ConfigMap("shown", `text: '{{ with .Values }}{{ .filed }} {{ .set }} {{ gt .port 1 }} {{ gt .size 1.5 }} {{ .token }}{{ end }}'`))
	w.Offer(dbAt("1.0.0", chart))
	helmInstallsChart(w, chart, "-f", w.Write("v.yaml", "{filed: 12345678, size: 2, token: 55555555}"), "--set", "set=87654321,port=80").Exits(0)
	const text = "1.2345678e+07 87654321 true true 5.5555555e+07"
	w.ConfigMap("shown").Has(text, "data", "text")
	w.OK("adopt", "db", "--yes").Omits("alters")
	w.OK("install", "db", "--yes", "--set", "note=new")
	w.ConfigMap("shown").Has(text, "data", "text")
}

func TestAValueMayHoldControlCharacters(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		const text = "it\u0092s\u0085"
		w.Offer(fixture.Package{Name: "app", Components: []fixture.Component{{Files: map[string]string{
			"templates/a.yaml": kubetest.ConfigMap("app", "text: {{ quote .Values.text }}"),
		}}}})
		w.OK("plan", "app", "--diff", "--set", "text="+text).StdoutHas(`it\x92s\N`)
		w.OK("plan", "app", "--set", "text="+text, "--save", "plan.json")
		w.OK("apply", "plan.json", "--yes")
		w.ConfigMap("app").Has(text, "data", "text")
		w.OK("plan", "app", "--exit-code")
		w.OK("plan", "app", "--diff", "--unset", "text", "-o", "yaml").Omits("\u0092")
	})
}

func TestManifestsThatHelmTakes(t *testing.T) {
	w := world.New(t)
	const (
		exported = `{apiVersion: v1, kind: ConfigMap, metadata: {name: exported, resourceVersion: "1"}, data: {v: {{ quote .Chart.Version }} }}`
		list     = `{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: bare}}]}`
		unnamed  = `{apiVersion: v1, kind: ConfigMap, metadata: {generateName: made-}}`
		guarded  = `{{ if .Capabilities.APIVersions.Has "%ID%.test/v1" }}{apiVersion: %ID%.test/v1, kind: Thing, metadata: {name: t}}{{ end }}`
	)
	repeated := kubetest.ConfigMap("twice", "a: first, b: first") + "---" + kubetest.ConfigMap("twice", "b: {{ quote .Chart.Version }}")
	second := made("db", exported, list, repeated, guarded)
	second.Files["crds/thing.yaml"] = fixture.CRD("%ID%.test", "Thing")
	w.Offer(dbAt("1.0.0", made("db", exported, list, repeated)), dbAt("2.0.0", second), dbAt("3.0.0", made("db", unnamed)))

	w.OK("install", "db@1", "--yes").StderrHas("renders ConfigMap %ID%/twice more than once")
	w.ConfigMap("bare").UID()
	w.Object("v1 Namespace", "%ID%").Has("%ID%", "metadata", "labels", "name")
	w.Object(secretKind, "sh.helm.release.v1.db.v1").Patch(`{"metadata": {"labels": {"team": "a"}}}`)

	w.OK("install", "db@2", "--yes").StderrHas("is new in the chart's crds/ and is skipped")
	w.ConfigMap("exported").Has("2.0.0", "data", "v")
	w.ConfigMap("twice").Has(`{"a":"first","b":"2.0.0"}`, "data")
	w.Object(secretKind, "sh.helm.release.v1.db.v2").Has("a", "metadata", "labels", "team")

	w.Fails("install", "db@3", "--yes").StderrHas(`templates/0.yaml: the ConfigMap "made-" has only a generateName`)
	runs(w, "db 2.0.0")
}

// issuer makes a Secret in a hook, so that no plan can know of it.
func issuer(version string) fixture.Package {
	return dbAt(version, made("db", "{apiVersion: v1, kind: Secret, metadata: {name: planned}, stringData: {key: known}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: 'issued-{{ .Chart.Version }}', annotations: {helm.sh/hook: 'post-install,post-upgrade'}}, stringData: {key: late}}"))
}

// reader needs the Secret that the same version of the issuer makes.
func reader(version string, templates ...string) fixture.Package {
	reads := kubetest.ConfigMap("read", `key: {{ (lookup "v1" "Secret" .Release.Namespace (print "issued-" .Chart.Version)).data.key | b64dec }}`)
	return fixture.Package{Name: "app", Version: version, RollbackSafe: true, Requires: []string{"db " + version}, Components: []fixture.Component{made("app", append(templates, reads)...)}}
}

func TestAChartMayLookUpWhatAnEarlierStepMakes(t *testing.T) {
	byBothWriters(t, func(w *world.World) {
		// This component makes the Secret only if nothing else has.
		fallback := made("fallback", `{{ if not (lookup "v1" "Secret" .Release.Namespace "planned") }}{apiVersion: v1, kind: Secret, metadata: {name: planned}}{{ end }}`,
			kubetest.ConfigMap("copy", `key: {{ (lookup "v1" "Secret" .Release.Namespace "planned").data.key | b64dec }}`))
		fallback.Install.DependsOn = []string{"db"}
		first := issuer("1.0.0")
		first.Components = append(first.Components, fallback)
		w.Offer(first, issuer("2.0.0"), reader("1.0.0", dataClaim, kubetest.ConfigMap("dropped", ""), fixture.CRD("%ID%.test", "Thing")), reader("2.0.0"))

		w.OK("plan", "app@1", "--diff").StdoutHas("key: known").StderrHas("app asks for Secret %ID%/issued-1.0.0", "when it is applied")
		w.OK("install", "app@1", "--yes")
		w.ConfigMap("copy").Has("known", "data", "key")
		w.ConfigMap("read").Has("late", "data", "key")
		w.CRD("things.%ID%.test").Has("app", "metadata", "annotations", api.AnnotationOwnedBy)

		// The plan cannot tell what the upgrade gives up, so nothing of it goes.
		kept := uidsKept(w.Object(claimKind, "data"), w.ConfigMap("dropped"))
		w.OK("install", "app@2", "--yes", "--delete-data")
		runs(w, "app 2.0.0", "db 2.0.0")
		kept()
		w.OK("status", "app").StdoutHas("PersistentVolumeClaim %ID%/data", "ConfigMap %ID%/dropped")
	})
}

func TestAChartThatIsRenderedLateIsCheckedThen(t *testing.T) {
	w := world.New(t)
	widgetCRD := func(properties string) string {
		return strings.ReplaceAll(kubetest.WidgetCRD(properties), "$NS", "%ID%")
	}
	wider, narrower := widgetCRD("size: {type: integer}"), widgetCRD("other: {type: string}")
	w.Offer(issuer("1.0.0"), issuer("2.0.0"), issuer("3.0.0"), issuer("4.0.0"), reader("1.0.0", wider),
		reader("2.0.0", kubetest.ConfigMap("foreign", "by: chart")), reader("3.0.0", kubetest.ConfigMap("db", "by: app")), reader("4.0.0", narrower))
	w.OK("install", "app@1", "--yes")
	w.Apply(kubetest.ConfigMap("foreign", "by: hand"))
	w.Apply("{apiVersion: %ID%.test/v1, kind: Widget, metadata: {name: one}, spec: {size: 1}}")

	w.Fails("install", "app@2", "--yes").StderrHas("when it is applied", "ConfigMap %ID%/foreign exists and is not managed by kubepkg")
	w.ConfigMap("foreign").Has("hand", "data", "by")
	w.Fails("install", "app@3", "--yes").StderrHas("when it is applied", "both db and app have ConfigMap %ID%/db")
	w.Fails("install", "app@4", "--yes").StderrHas("when it is applied", "spec.size")
	w.Object("%ID%.test/v1 Widget", "one").Has("1", "spec", "size")
	isAtRevision(w, "app", "1")
}

func TestAChartThatIsRenderedLateShrinksNoStatefulSet(t *testing.T) {
	w := world.New(t)
	app := func(version, values string) fixture.Package {
		pkg, pg := reader(version), statefulSet("1Gi")
		pg.Name, pg.Values, pg.Files["templates/read.yaml"] = "app", values, pkg.Components[0].Files["templates/0.yaml"]
		pkg.Components[0] = pg
		return pkg
	}
	w.Offer(issuer("1.0.0"), issuer("2.0.0"), app("1.0.0", ""), app("2.0.0", "replicas: 1"))
	w.OK("install", "app@1", "--yes")
	w.Object(claimKind, "data-pg-1").AwaitField("metadata", "ownerReferences")
	w.Fails("install", "app@2", "--yes", "--delete-data").StderrHas("when it is applied", "whenScaled", "data-pg-1")
	w.Object("apps/v1 StatefulSet", "pg").Has("2", "spec", "replicas")
	changes(w, "PersistentVolumeClaim data-pg-1 (data)", "", "plan", "app@2", "--delete-data")
}
