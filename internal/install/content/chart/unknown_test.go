package chart

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestUnknownKeys(t *testing.T) {
	const defaults = `
replicaCount: 1
image: {repository: web, tag: v1}
resources: {limits: {cpu: 1}}
podLabels: {}
# nameOverride: web
`
	for name, test := range map[string]struct{ template, supplied, earlier, want string }{
		"a slip":                            {"{{ .Values.replicaCount }}", "replicaCont: 2", "", "replicaCont→replicaCount"},
		"a slip below a map":                {"{{ .Values.image.tag }}", "image: {tga: v2}", "", "image.tga→image.tag"},
		"a word that only the output has":   {"replicas: {{ .Values.replicaCount }}", "replicas: 2", "", "replicas→"},
		"a key that is read elsewhere":      {"{{ .Values.scaling.size }}", "image: {size: 2}", "", "image.size→"},
		"a checksum reads nothing":          {"{{ toJson .Values | sha256sum }}", "colour: red", "", "colour→"},
		"a key with a dot":                  {"", "a.b: 1", "", `a\.b→`},
		"a subchart's slip":                 {"", "cache: {sise: 2}", "", "cache.sise→cache.size"},
		"a near miss in what a helper gets": {`{{ include "image" .Values.image }}`, "image: {tga: v2, digest: x}", "", "image.tga→image.tag"},
		"a key that has gone":               {"", "nameOverride: a", "nameOverride: ''", "nameOverride→ (dropped)"},

		"a default":                     {"", "replicaCount: 2\ncache: {size: 2}", "", ""},
		"below an empty map":            {"", "podLabels: {team: a}", "", ""},
		"below a map that is printed":   {"{{ toYaml .Values.resources }}", "resources: {requests: {cpu: 1}, limits: {memory: 1}}", "", ""},
		"printed inside with":           {"{{ with .Values.resources }}{{ . | toYaml }}{{ end }}", "resources: {requests: {}}", "", ""},
		"printed through a variable":    {"{{ $r := .Values.other | default $.Values.resources }}{{ toYaml $r }}", "resources: {requests: {}}", "", ""},
		"printed by a helper":           {`{{ define "r" }}{{ toYaml .resources }}{{ end }}`, "resources: {limit: {}}", "", ""},
		"walked":                        {"{{ range $k, $v := .Values.image }}{{ $k }}{{ end }}", "image: {other: 1}", "", ""},
		"read without a default":        {"{{ if .Values.extra }}{{ (.Values.image).digest }}{{ end }}", "extra: {a: 1}\nimage: {digest: x}", "", ""},
		"read by its name":              {`{{ index .Values "my-key" }}{{ dig "image" "pull" "" .Values.AsMap }}`, "my-key: 1\nimage: {pull: 1}", "", ""},
		"read by a computed name":       {`{{ index .Values.image .Release.Name }}`, "image: {web: 1}", "", ""},
		"read by another value":         {"", "replicaCount: '{{ .Values.mine }}'\nmine: 1", "", ""},
		"offered in a comment":          {"", "nameOverride: a", "", ""},
		"a condition, globals and tags": {"", "cache: {enabled: false, global: {a: 1}}\nglobal: {a: 1}\ntags: {a: true}\nx-anchors: 1", "", ""},
		"gone, and still read":          {"{{ .Values.old }}", "old: 1", "old: 0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			archive, err := artifact.Pack(artifact.Files{
				"Chart.yaml":               []byte("{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: redis, alias: cache, version: 1.0.0, condition: cache.enabled}]}"),
				"values.yaml":              []byte(defaults),
				"templates/a.yaml":         []byte(test.template),
				"charts/redis/Chart.yaml":  []byte("{apiVersion: v2, name: redis, version: 1.0.0}"),
				"charts/redis/values.yaml": []byte("size: 1"),
			}, "web")
			Must(t, err)
			loaded, err := FromArchive(archive.Data)
			Must(t, err)
			supplied, _, err := values.Parse("supplied", []byte(test.supplied))
			Must(t, err)
			earlier, _, err := values.Parse("earlier", []byte(test.earlier))
			Must(t, err)
			var found []string
			for _, key := range loaded.UnknownKeys(supplied, earlier) {
				found = append(found, fmt.Sprint(key.Path, "→", strings.Join(key.Similar, ","), map[bool]string{true: " (dropped)"}[key.Dropped]))
			}
			Is(t, strings.Join(found, " "), test.want)
		})
	}
}

func FuzzScan(f *testing.F) {
	f.Add(`{{ $a := or .Values.a .b }}{{ with $a }}{{ $a = . }}{{ index . "c" | toYaml }}{{ else }}{{ template "x" }}{{ end }}`)
	f.Fuzz(func(t *testing.T, text string) {
		r := &reads{paths: map[string]use{}, names: map[string]use{}}
		r.scan(text, [][]string{nil})
		if len(r.paths) > 0 && !strings.Contains(text, "{{") {
			t.Errorf("plain text reads %v", r.paths)
		}
	})
}
