package e2e

import (
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// showing is a package whose ConfigMap has, under the key shown, what a template expression prints.
func showing(name, version, defaults, expression string) fixture.Package {
	return fixture.Package{Name: name, Version: version, Components: []fixture.Component{{Values: defaults, Files: map[string]string{
		"templates/cm.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata:\n  shown: |-\n    " + expression + "\n",
	}}}}
}

func storeValues(w *world.World, kind, name, text string) {
	field := map[string]string{"Secret": "stringData", "ConfigMap": "data"}[kind]
	w.Apply("{apiVersion: v1, kind: " + kind + ", metadata: {name: " + name + "}, " + field + ": {values.yaml: '" + text + "'}}")
}

const limitDefaults = "limits: {cpu: 1, memory: 1Gi}\n"

func TestNumbersAndBooleansArriveAsWritten(t *testing.T) {
	w := world.New(t)
	const expression = `{{ .Values.stamp }} {{ .Values.id }} {{ .Values.flag }} {{ eq .Values.small 3.0 }} {{ .Values.enabled }} {{ .Values.text }}`
	w.Offer(showing("app", "1.0.0", "", expression))
	file := w.Write("values.yaml", "\ufeffstamp: 20190612073634\r\nid: 9007199254740993\r\nsmall: 3\r\nenabled: no\r\ntag: 1.10\r\ncountry: NO\r\non: push\r\n")
	w.OK("plan", "app", "-f", file, "--set", "flag=9007199254740995", "--set-string", "text=007", "--save", "app.plan").
		StderrHas("values.yaml:5: tag: 1.10", "values.yaml:6: country: NO", "values.yaml:7: the key on").Omits("values.yaml:4")
	w.OK("apply", "app.plan", "-y")
	const want = "20190612073634 9007199254740993 9007199254740995 true false 007"
	w.ConfigMap("app").Has(want, "data", "shown")

	w.Publish(showing("app", "1.0.1", "", expression+" again"))
	w.OK("upgrade", "-y")
	w.ConfigMap("app").Has(want+" again", "data", "shown")
	w.OK("install", "app", "-y", "--set", "id=9007199254740992")
	w.ConfigMap("app").Has(strings.Replace(want, "993", "992", 1)+" again", "data", "shown")
	w.OK("plan", "app", "-f", w.Write("keys.yaml", "y: 1\non: 2")).StderrHas("keys.yaml:2", "replaces the key true on line 1")
}

func TestValuesAreLayered(t *testing.T) {
	w := world.New(t)
	const expression = "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }} {{ .Values.e }}"
	closed := showing("closed", "1.0.0", "", "{{ toJson .Values }}")
	closed.Components[0].Files["values.schema.json"] = `{"additionalProperties": false, "properties": {"b": {}}}`
	w.Offer(closed, showing("app", "1.0.0", "{a: chart, b: chart}", expression), fixture.Package{Name: "distro", Meta: true, Edit: func(spec *api.PackageSourceSpec) {
		spec.Variants[0].Requires = []api.Requirement{{Package: "closed"}, {Package: "app", Components: passes("app", `{"c":"passed","d":"passed"}`)}}
	}})
	file := w.Write("platform.yaml", packageManifest("distro", "")+
		packageManifest("app", "components: {app: {valuesFrom: [{kind: ConfigMap, name: extra}], values: {e: inline}}}"))
	w.Fails("apply", "-y", "-f", file, "--values-secret", "%ID%/platform").StderrHas("Secret %ID%/platform", "does not exist")

	storeValues(w, "Secret", "platform", "{b: everyone, c: everyone}")
	storeValues(w, "ConfigMap", "extra", "{d: stored, e: stored}")
	w.OK("apply", "-y", "-f", file, "--values-secret", "%ID%/platform", "--namespace-label", "team=core")
	w.ConfigMap("app").Has("chart everyone passed stored inline", "data", "shown")
	w.ConfigMap("closed").Has(`{"b":"everyone"}`, "data", "shown")
	w.Object("v1 Namespace", "%ID%").Has("core", "metadata", "labels", "team")
	w.OK("plan", "distro", "--exit-code")

	storeValues(w, "Secret", "platform", "{b: rotated}")
	w.Run("plan", "distro", "--exit-code").Exits(3)
	w.OK("apply", "-y", "-f", file)
	w.ConfigMap("app").Has("chart rotated passed stored inline", "data", "shown")

	source, err := w.Repo.Source(t.Context(), showing("apart", "1.0.0", "b: chart", "{{ .Values.b }}"))
	w.Must(err)
	source.Annotations = map[string]string{api.AnnotationSkipPlatformValues: "true"}
	w.Must(w.Store.Create(t.Context(), source))
	w.OK("install", "apart", "-y")
	w.ConfigMap("apart").Has("chart", "data", "shown")
}

func TestASecretStaysOutOfSight(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app", Components: []fixture.Component{{Files: map[string]string{
		"crds/vault.yaml":     fixture.CRD("%ID%.example.test", "Vault"),
		"templates/NOTES.txt": "The password is {{ .Values.password }}",
		"templates/all.yaml": `{apiVersion: %ID%.example.test/v1, kind: Vault, metadata: {name: app}, spec: {
  password: {{ .Values.password | quote }}, url: {{ print "db://user:" .Values.password "@host" | b64enc }}}}
{{ if eq (.Values.fault | default "") "template" }}{{ fail .Values.password }}{{ end }}
{{ if eq (.Values.fault | default "") "server" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {key: "{{ .Values.password }}!"}}}
{{ end }}
{{ if eq (.Values.fault | default "") "secret" }}
---
{apiVersion: v1, kind: Secret, metadata: {name: app}, data: {key: [{{ .Values.password }}]}}
{{ end }}`,
	}}}})
	canaries := []string{"CANARY", "Q0FOQVJZ", "NBTkFSWT", "DQU5BUlk"}
	file := w.Write("app.yaml", packageManifest("app", "components: {app: {valuesFrom: [{kind: Secret, name: login}]}}"))
	storeValues(w, "Secret", "login", "password: *CANARY123")
	w.Fails("apply", "-y", "-f", file, "--verbose").StderrHas("Secret %ID%/login").Omits(canaries...)

	storeValues(w, "Secret", "login", "password: CANARY123")
	w.OK("apply", "-y", "-f", file, "--diff", "--verbose").Omits(canaries...)
	w.Object("%ID%.example.test/v1 Vault", "app").Has("CANARY123", "spec", "password")
	for _, fault := range []string{"template", "server", "secret"} {
		w.Fails("install", "app", "-y", "--set", "fault="+fault, "--verbose").Omits(canaries...)
	}

	storeValues(w, "Secret", "login", "password: CANARY456")
	w.Run("plan", "app", "--diff", "--exit-code", "--save", "app.plan").Exits(3).StdoutHas("password").Omits(canaries...)
	w.OK("plan", "app", "--diff", "-o", "json").Omits(canaries...)
	w.OK("apply", "app.plan", "-y").Omits(canaries...)
	w.Object("%ID%.example.test/v1 Vault", "app").Patch(`{"spec":{"password":"edited"}}`)
	w.OK("drift", "-o", "json").StdoutHas("password").Omits(canaries...)
	w.OK("status", "app", "-o", "json").Omits(canaries...)
	stored := w.Read("app.plan") + w.Object("Package", "app").Field() + w.Object("PackageRevision", "app-1").Field() + w.Object("PackageRevision", "app-2").Field()
	for _, canary := range canaries {
		if strings.Contains(stored, canary) {
			t.Errorf("%s is in the saved plan or an object:\n%s", canary, stored)
		}
	}
}
