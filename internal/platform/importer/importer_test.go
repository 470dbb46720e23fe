package importer

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/adopt"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestWhatFluxAndArgoSay(t *testing.T) {
	parse := func(text string) (objects []unstructured.Unstructured) {
		for _, obj := range Parse(t, text) {
			objects = append(objects, *obj)
		}
		return objects
	}
	m := managersOf(parse(`
{apiVersion: x/v2, kind: HelmRelease, metadata: {name: web, namespace: flux}, spec: {targetNamespace: shop, chart: {spec: {chart: app, sourceRef: {kind: HelmRepository, name: main}}}}}
---
{apiVersion: x/v2, kind: HelmRelease, metadata: {name: db, namespace: flux}, spec: {releaseName: pg, storageNamespace: db}}
---
{apiVersion: x/v2, kind: HelmRelease, metadata: {name: paused, namespace: flux}, spec: {suspend: true}}`), parse(`
{apiVersion: x/v1, kind: HelmRepository, metadata: {name: main, namespace: flux}, spec: {url: "https://u:p@charts.test"}}
---
{apiVersion: x/v1, kind: OCIRepository, metadata: {name: pg, namespace: flux}, spec: {url: "oci://registry.test/charts/postgres"}}`), parse(`
{apiVersion: x/v1, kind: Application, metadata: {name: a}, spec: {sources: [{repoURL: registry.test/argo, chart: app}, {repoURL: "https://git.test/x.git"}]}}`))
	Is(t, m.repositories, "map[app:[https://charts.test oci://registry.test/argo] postgres:[oci://registry.test/charts/]]")
	Is(t, m.flux, "map[db/pg:flux/db flux/shop-web:flux/web]")
}

func TestNames(t *testing.T) {
	for address, want := range map[string]string{
		"https://charts.jetstack.io": "jetstack", "https://kubernetes.github.io/ingress-nginx": "kubernetes",
		"oci://registry-1.docker.io/bitnamicharts": "bitnamicharts", "http://127.0.0.1:8080/helm": "charts",
	} {
		Is(t, aliasOf(address), want)
	}
	a, b, c := release.Ref{Namespace: "a", Name: "db"}, release.Ref{Namespace: "b", Name: "db"}, release.Ref{Namespace: "a", Name: "web"}
	nameOf := packageNames([]release.Ref{a, b, c})
	Is(t, []string{nameOf(a), nameOf(b), nameOf(c), packageNames([]release.Ref{a}, []release.Ref{b})(a)}, "[db-a db-b web db]")
}

func TestSharedValuesGiveEachEnvironmentItsOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table func(depth int) map[string]any
	table = func(depth int) map[string]any {
		made := map[string]any{}
		for _, key := range []string{"a", "b", "c"}[random.IntN(3):] {
			if made[key] = []any{nil, "x", json.Number("1"), []any{"y"}}[random.IntN(4)]; key == "c" && depth > 0 {
				made[key] = table(depth - 1)
			}
		}
		return made
	}
	for range 500 {
		first := layer{table: table(2)}
		lists := [][]layer{{first, {table: table(2)}}, {first, {table: table(2)}, {table: table(2)}}, {first, {table: table(2)}}}
		common, rests := shareValues(lists)
		for i, list := range lists {
			if got, want := mergeLayers(append(common[:len(common):len(common)], rests[i]...)), mergeLayers(list); !api.EqualJSON(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	}
}

func TestWhatLooksLikeASecretsDataIsOne(t *testing.T) {
	table, _, err := values.Parse("values", []byte(`
secretConfiguration: {enabled: true, mountPath: /s, data: {config: a}}
secrets: {name: mine, SMTP: b}
extraSecrets: [{name: more, stringData: {x: c}}]
externalSecret: {data: {remote: path}}
config: {data: {colour: red}}`))
	Must(t, err)
	plain, secret := adopt.SplitSecrets(table, nil)
	Is(t, plain, "map[config:map[data:map[colour:red]] externalSecret:map[data:map[remote:path]] secretConfiguration:map[enabled:true mountPath:/s] secrets:map[name:mine]]")
	Is(t, secret, "map[extraSecrets:[map[name:more stringData:map[x:c]]] secretConfiguration:map[data:map[config:a]] secrets:map[SMTP:b]]")
}

func TestATemplatesWordsMeanWhatTheyDoToHelm(t *testing.T) {
	reader := &spelling{template: `pvc: no # Not yet.
country: "no"
on: on
flow: {debug: off, modes: [yes, "y"]}
given: {{ .Values.given }}
quoted: {{ .Values.given | quote }}
since: 2024-01-31
a: {both: no}
b: {both: 'no'}`}
	embedded, _, err := values.Parse("embedded", []byte(`{pvc: "no", country: "no", "on": "on", flow: {debug: "off", modes: ["yes", "y"]},
  given: "yes", quoted: "yes", since: "2024-01-31T00:00:00Z", b: {both: "no"}}`))
	Must(t, err)
	got, err := json.Marshal(reader.asHelmReads("", embedded))
	Must(t, err)
	Is(t, string(got), `{"b":{"both":"no"},"country":"no","flow":{"debug":false,"modes":[true,"y"]},"given":true,"pvc":false,"quoted":"yes","since":"2024-01-31","true":true}`)
	Is(t, reader.unsure, "[both: no]")
}

func TestAnImportOverwritesNothing(t *testing.T) {
	dir := t.TempDir()
	Must(t, os.MkdirAll(filepath.Join(dir, "charts/web"), 0o700))
	Must(t, os.WriteFile(filepath.Join(dir, "charts/web/Chart.yaml"), []byte("mine"), 0o600))
	Must(t, os.Symlink("Chart.yaml", filepath.Join(dir, "charts/web/link")))
	w := &writer{Folder: Folder{Dir: dir}, files: artifact.Files{}}
	Is(t, w.place("charts/web", artifact.Files{"Chart.yaml": []byte("theirs")}), "charts/web-2")
	Is(t, w.place("charts/web/Chart.yaml", artifact.Files{"": []byte("mine")}), "charts/web/Chart.yaml")
	Must(t, os.WriteFile(filepath.Join(dir, "kubepkg.lock"), nil, 0o600))
	Says(t, w.Check(), "kubepkg.lock exists")
}
