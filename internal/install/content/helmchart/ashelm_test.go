package helmchart

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/contenttest"
	"github.com/kubepkg/kubepkg/internal/install/release"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestNumbersHaveHelmsTypes(t *testing.T) {
	r := newRig(t)
	const numbers = `{"set": 8080, "small": 3, "large": 123456789012, "exact": 12345678, "huge": 9007199254740993, "list": [1, 2], "sub": {"n": 20000000, "i": 2}}`
	types := map[string]api.NumberType{"/set": api.NumberInt64, "/exact": api.NumberFloat64, "/list/1": api.NumberInt64, "/sub/i": api.NumberInt64}
	for template, want := range map[string]string{
		`{{ printf "%d" .set }} {{ gt .set 1 }} {{ eq .set 8080 }} {{ kindOf .set }} {{ typeOf .set }}`:                "8080 true true int64 int64",
		`{{ printf "%.0f" .small }} {{ eq .small 3.0 }} {{ range .list }}{{ typeOf . }} {{ end }}`:                     "3 true float64 int64 ",
		`{{ printf "%.0f %.1f %g" .large .large .large }} {{ gt .large 1.5 }} {{ eq .large 123456789012.0 }}`:          "123456789012 123456789012.0 1.23456789012e+11 true true",
		`{{ kindIs "float64" .large }} {{ typeIs "float64" .large }} {{ tpl "{{ typeOf .large }}" . }}`:                "true true float64",
		`{{ int .large }} {{ int64 .large }} {{ add1 .large }} {{ max 1 .large }} {{ divf .large 1e6 | floor }}`:       "123456789012 123456789012 123456789013 123456789012 123456",
		`{{ .large }} {{ quote .large }} {{ toString .large | b64enc }} {{ list .large | join "," }} {{ cat .large }}`: `123456789012 "123456789012" MTIzNDU2Nzg5MDEy 123456789012 123456789012`,
		`{{ toYaml .large }} {{ toJson .sub.n }} {{ has 123456789012.0 (list .large) }} {{ typeOf .absent }}`:          "123456789012 20000000 true <nil>",
		`{{ .exact }} {{ .huge }} {{ int64 .huge }} {{ printf "%.0f" .huge }}`:                                         "1.2345678e+07 9007199254740993 9007199254740993 9007199254740992",
		`{{ include "sub.numbers" $.Subcharts.sub }}`:                                                                  "20000000 float64 int64",
		`{{ gt .large 1 }}`: "true",
	} {
		source := files{
			"NOTES.txt":             "{{ with .Values }}" + template + "{{ end }}",
			"./values.schema.json":  `{"properties": {"set": {"type": "integer"}, "large": {"type": "integer", "minimum": 5}, "huge": {"type": "number"}}}`,
			"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "charts/sub/values.schema.json": `{"properties": {"n": {"type": "integer"}}}`,
			"charts/sub/templates/_a.tpl": `{{ define "sub.numbers" }}{{ .Values.n }} {{ typeOf .Values.n }} {{ typeOf .Values.i }}{{ end }}`,
		}
		input := contenttest.Input(t, release.Ref{Namespace: r.Namespace, Name: "app"}, source, numbers)
		input.NumberTypes = types
		rendered, err := New(r.Cluster).Render(t.Context(), input, content.Options{})
		Must(t, err)
		Is(t, rendered.Notes, want)
	}
}

func TestChartsWrittenForHelm4(t *testing.T) {
	r := newRig(t)
	notes, err := r.notes(files{
		"./values.yaml":         "a: {b: 1, c: 1}\ntemplate: '{{ mustToYaml .Values.a.c }}'\n---\na: {c: 2}\n---\nno map\n",
		"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "charts/sub/values.yaml": "d: 1\n---\nd: 2\n",
		"NOTES.txt": `{{ mustToYaml .Values.a }} {{ mustToJson .Values.a }} {{ tpl .Values.template . }} {{ .Values.sub.d }} {{ mustToToml (dict "e" "f") }}`,
	}, "", content.Options{})
	Must(t, err)
	Is(t, notes, "b: 1\nc: 2 {\"b\":1,\"c\":2} 2 2 e = \"f\"\n")
	_, err = r.notes(files{"NOTES.txt": `{{ mustToYaml (float64 "NaN") }}`}, "", content.Options{})
	Says(t, err, "mustToYaml", "NaN")
}

func TestCapabilitiesAreHelms(t *testing.T) {
	r := newRig(t)
	notes, err := r.notes(files{"NOTES.txt": `{{ with .Capabilities }}{{ regexMatch "^v3\\.\\d+\\.\\d+$" .HelmVersion.Version }}` +
		` {{ .APIVersions.Has "v1/Eviction" }} {{ .APIVersions.Has "apps/v1/Scale" }}{{ end }}`}, "", content.Options{})
	Must(t, err)
	Is(t, notes, "true true true")

	source := files{"crds/widget.yaml": WidgetCRD(""), "NOTES.txt": `{{ .Capabilities.APIVersions.Has "$NS.test/v1" }}`}
	for mode, want := range map[api.CRDUpgrade]string{"": "false", api.CRDsCreate: "true"} {
		input := contenttest.Input(t, release.Ref{Namespace: r.Namespace, Name: "app"}, source, "")
		input.Component.Install = &api.Install{UpgradeCRDs: mode}
		upgraded, err := New(r.Cluster).Render(t.Context(), input, content.Options{Current: &release.Summary{Revision: 1, LastGood: 1}})
		Must(t, err)
		Is(t, upgraded.Notes, want)
	}
}

func TestLookupsSeeWhatEarlierStepsWrite(t *testing.T) {
	r := newRig(t)
	r.Apply(ConfigMap("both", "live: l, changed: old"))
	planned := r.Objects(ConfigMap("both", "changed: new") + "---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: p}}\n---" + Widget(""))
	after := content.Options{Earlier: func() []*unstructured.Unstructured { return planned }}
	rendered, err := r.render(files{
		"own.yaml": ConfigMap("own", `was: '{{ lookup "v1" "ConfigMap" "$NS" "own" }}'`),
		"NOTES.txt": `{{ (lookup "v1" "ConfigMap" "$NS" "both").data }} {{ (lookup "v1" "Secret" "$NS" "db").data.password }}` +
			` {{ len (lookup "$NS.test/v1" "Widget" "$NS" "").items }} {{ lookup "v1" "Secret" "default" "db" }}`,
	}, "", after)
	Must(t, err)
	Is(t, rendered.Notes, "map[changed:new live:l] cA== 1 map[]")
	Is(t, rendered.Awaited, r.Expand("[ConfigMap $NS/both Secret default/db Secret $NS/db Widget $NS]"))

	for template, awaited := range map[string]string{
		`{{ (lookup "v1" "Secret" "default" "later").data.key }}`:                                           "[Secret default/later]",
		`{{ if not (.Capabilities.APIVersions.Has "later.test/v1") }}{{ fail "no API" }}{{ end }}`:          "[later.test/v1]",
		`{{ if .Capabilities.APIVersions.Has "later.test/v1" }}{{ end }}{{ required "no host" .Values.a }}`: "",
		`{{ $_ := lookup "v1" "Namespace" "" "default" }}{{ required "no host" .Values.a }}`:                "",
	} {
		source := files{"NOTES.txt": template}
		_, err := r.render(source, "", content.Options{})
		Says(t, err, "render chart app")
		if rendered, err = r.render(source, "", after); awaited == "" {
			Says(t, err, "no host")
			continue
		}
		Must(t, err)
		Is(t, rendered.Awaited, awaited)
		Says(t, rendered.Failure, "render chart app")
	}
}
