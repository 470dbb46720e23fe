package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/fluxstandin"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// setFluxField gives the HelmRelease's spec a field, or with a nil schema takes it away, as another version of Flux would.
func setFluxField(w *world.World, schema *apiextensionsv1.JSONSchemaProps, path ...string) {
	operation := `{"op": "remove"`
	if schema != nil {
		operation = `{"op": "add", "value": ` + string(got(json.Marshal(schema)))
	}
	w.Tool("kubectl", "patch", "crd", "helmreleases.helm.toolkit.fluxcd.io", "--type=json", "-p",
		"["+operation+`, "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/`+strings.Join(path, "/properties/")+`"}]`)
}

// fluxOfOtherVersions changes Flux's CRD, so nothing runs beside it.
func fluxOfOtherVersions(w *world.World) {
	named := func(chart, version string) fixture.Package {
		return fixture.Package{Name: "renamed", Version: version, Components: []fixture.Component{{Archive: packed(w, chart, version, fixture.Component{})}}}
	}
	w.Publish(named("first", "1.0.0"), named("second", "2.0.0"))
	w.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %ID%}}")
	w.Must(os.WriteFile(w.Path("first.tgz"), packed(w, "first", "1.0.0", fixture.Component{}), 0o600))
	ctx, stop := context.WithCancel(w.T.Context())
	controller := fluxstandin.Start(ctx, w.Kube, w.ID)
	defer func() {
		stop()
		w.Must(controller.Wait())
	}()
	text := &apiextensionsv1.JSONSchemaProps{Type: "string"}
	setFluxField(w, text, "upgrade", "chartNameChangeStrategy")
	setFluxField(w, nil, "upgrade", "chartNameChangeStrategy")
	w.OK(w.FromRepo("install", "renamed@1", "--backend", "flux", "--yes")...)
	// The stand-in stores no Helm release, which helm-controller would.
	w.Tool("helm", "install", "renamed", "first.tgz", "-n", w.ID)
	w.Fails(w.FromRepo("plan", "renamed@2")...).StderrHas("from first to second", "uninstall the release", "chartNameChangeStrategy")
	setFluxField(w, text, "upgrade", "chartNameChangeStrategy")
	w.Eventually("the field is served", func() bool {
		return strings.Contains(w.Run(w.FromRepo("plan", "renamed@2", "--diff")...).Stdout, "InPlaceUpdate")
	})
	w.OK(w.FromRepo("install", "renamed@2", "--yes")...)
	w.Object(helmReleaseKind, "renamed").Has("InPlaceUpdate", "spec", "upgrade", "chartNameChangeStrategy")

	checks := []api.HealthCheckExpr{{APIVersion: "v1", Kind: "ConfigMap", Current: "has(data.version)"}}
	w.Publish(fixture.Package{Name: "checked", Components: []fixture.Component{{Install: api.Install{HealthCheckExprs: checks}}}})
	setFluxField(w, nil, "healthCheckExprs")
	w.Run(w.FromRepo("plan", "checked")...).StderrHas("older than 2.8")
	setFluxField(w, &apiextensionsv1.JSONSchemaProps{XPreserveUnknownFields: new(true)}, "healthCheckExprs")
}

func fluxGetsALogin(w *world.World, _ *fluxstandin.Controller) {
	w.Publish(fixture.Package{Name: "app"})
	login := base64.StdEncoding.EncodeToString([]byte("ci:hunter2"))
	w.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: %ID%}}
---
{apiVersion: v1, kind: Secret, metadata: {name: corp}, stringData: {.dockerconfigjson: '{"auths": {"%REGISTRY%": {"auth": "` + login + `"}}}'}}`)
	typeIn(w, "repo add main %SITE%/index.yaml --public-key release.pub --plain-http-registry %REGISTRY% --secret %ID%/corp")
	typeIn(w, "install app --backend flux --yes --diff").StderrHas("is copied to the namespace %ID%").Omits("hunter2")
	source := w.Object("source.toolkit.fluxcd.io/v1 OCIRepository", w.Object(helmReleaseKind, "app").Field("spec", "chartRef", "name"))
	secret := w.Object("v1 Secret", source.Field("spec", "secretRef", "name"))
	kubetest.Says(w.T, string(got(base64.StdEncoding.DecodeString(secret.Field("data", ".dockerconfigjson")))), "hunter2")
	typeIn(w, "drift --exit-code", "remove app --yes")
	secret.IsAbsent()
}

func fluxRendersAsPlanned(w *world.World, _ *fluxstandin.Controller) {
	chart := got(w.Repo.PushChart(w.T.Context(), "charts", packed(w, "web", "1.0.0", fixture.Component{
		Files: map[string]string{"templates/a.yaml": kubetest.ConfigMap("a", `chart: "{{ .Chart.Version }}"`)},
	})))
	w.Write("site/linked/index.yaml", "{apiVersion: v1, entries: {web: [{name: web, version: 1.0.0, urls: ['"+chart.Repository+"/web:1.0.0']}]}}")
	shown := typeIn(w, "plan %SITE%/linked/web --backend flux --allow-unsigned --plain-http -n %ID% --diff").StdoutHas("OCIRepository").Omits("HelmRepository").Stdout
	digest := regexp.MustCompile(`digest: sha256:(\w{12})`).FindAllStringSubmatch(shown, -1)
	if !slices.ContainsFunc(digest, func(match []string) bool { return strings.Contains(shown, "chart: 1.0.0+"+match[1]) }) {
		w.T.Errorf("the version does not end in the manifest's digest:\n%s", shown)
	}

	checked := func(name, expression string) fixture.Package {
		checks := []api.HealthCheckExpr{{APIVersion: "v1", Kind: "ConfigMap", Current: expression}}
		return fixture.Package{Name: name, Components: []fixture.Component{{Install: api.Install{HealthCheckExprs: checks}}}}
	}
	w.Publish(checked("own-self", "has(self.data)"), checked("unguarded", "status.up"))
	w.Fails(w.FromRepo("plan", "own-self", "--backend", "flux")...).StderrHas("Flux cannot compile")
	w.Fails(w.FromRepo("render", "own-self")...).StderrHas("Flux cannot compile")
	w.OK(w.FromRepo("plan", "unguarded", "--backend", "flux")...).StderrHas("has()")
}
