package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/operator/deploy"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// The pods are simulated here. Package containers runs them.
func TestTheOperatorIsInstalledAndUninstalled(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"})
	w.OK("install", "app", "-y")
	deployment := w.Object("apps/v1 Deployment", (&deploy.Deployer{Store: w.Store}).Ref().String())
	w.Fails("operator", "install", "--set", "replica=1").StderrHas("replica")
	w.Fails("operator", "install", "--set", "backend=argo").StderrHas("the argo backend is not supported")

	w.OK("operator", "install", "--image", "example.test/kubepkg:1", "--set", "clusterAdmin=false",
		"-f", w.Write("values.yaml", "repositories: [{name: second, url: '%SITE%/index.yaml', allowUnsigned: true}]"))
	deployment.Has("2", "status", "readyReplicas")
	w.OK("operator", "install").StdoutHas("already installed")
	w.OK("operator", "install", "--set", "replicas=1", "--unset", "clusterAdmin", "--set-string", "env[0].name=ZONE,env[0].value=007", "--yes")
	deployment.Has("007", "spec", "template", "spec", "containers", "0", "env", "2", "value")
	deployment.Has("1", "spec", "replicas")
	deployment.Has("example.test/kubepkg:1", "spec", "template", "spec", "containers", "0", "image")
	w.Tool("helm", "list", "-n", "kubepkg-system").StdoutHas(deployment.Field("metadata", "name"))

	w.Fails("operator", "install", "--set", "nodeSelector.disk=none", "--timeout", "1s").StderrHas("describe pods")

	w.OK("operator", "uninstall", "--yes", "--timeout", "1m")
	deployment.IsAbsent()
	w.Object("Repository", "second").UID()
	runs(w, "app 1.0.0")
	w.OK("operator", "uninstall").StdoutHas("no release")
}

func TestEveryValueOfTheOperatorsChartReachesIt(t *testing.T) {
	t.Parallel()
	w := world.Offline(t)
	w.OK("operator", "chart")
	values, err := os.ReadFile("testdata/operator-values.yaml")
	w.Must(err)
	w.Tool("helm", "lint", "--strict", "--kube-version", "1.34.0", "kubepkg-operator.tgz")
	rendered := w.Tool("helm", "template", "op", "kubepkg-operator.tgz", "-n", "ops", "--kube-version", "1.34.0", "-f", w.Write("values.yaml", string(values))).StdoutHas(
		`"registry.test/op:v9@sha256:1"`, "imagePullPolicy: Always", "replicas: 3", `"memory":"1Gi"`, `{"disk":"ssd"}`, `"key":"system"`, "nodeAffinity", `"name":"pull"`, "HTTPS_PROXY",
		"kind: ClusterRole\n", "kind: ServiceMonitor", `interval: "1m"`, `"scrape": "yes"`, "kind: PrometheusRule", "> 7200", `"rules": "on"`, "kubepkg.json", `"folder": "ops"`,
		`apiVersion: "acme.test/v1"`, `"priority":5`,
	).Omits("cluster-admin", "podAntiAffinity")
	w.OK("operator", "chart", "-o", "named.tgz")
	w.Tool("helm", "template", "op", "named.tgz", "--kube-version", "1.34.0").StdoutHas("kind: Service\n", "cluster-admin", "podAntiAffinity").Omits("ServiceMonitor", "PrometheusRule", "kubepkg.json")
	w.Tool("helm", "template", "op", "named.tgz", "--kube-version", "1.34.0", "--set", "metrics.service=false").Omits("kind: Service\n")
	args := []string{"operator", "run"}
	for line := range strings.Lines(rendered.Stdout) {
		if flag := strings.Trim(strings.TrimPrefix(strings.TrimSpace(line), "- "), `"`); strings.HasPrefix(flag, "--") && flag != "---" {
			args = append(args, flag)
		}
	}
	const want = "--allow-unsafe-kubeconfigs=true --api-group=acme.test --backend=flux --mirror=oci://mirror.test/m --package-workers=8 --plain-http=true " +
		"--retry-backoff=1s --retry-backoff-max=1m --values-secret=ops/platform --namespace-label=team=core --registry-secret=ops/login --plain-http-registry=mirror.test"
	if got := strings.Join(args, " "); !strings.HasSuffix(got, want) {
		t.Errorf("the operator gets %s", got)
	}
	// It takes all its flags, and only then looks for a cluster.
	w.Fails(append(args, "--cache-dir", w.CacheDir)...).StderrHas("kubeconfig")
}

func TestTheChartTakesTheValuesOfKubepkg13AndInstallsInOneStep(t *testing.T) {
	w := world.Pristine(t)
	w.OK("operator", "chart")
	values := w.Write("values.yaml", `
argo: {namespace: argocd, project: default}
imagePolicy: off
imagePolicyExclude: [kube-system, kube-public, kube-node-lease]
registrySecrets: [login]
backend: flux
clusterAdmin: false
metrics: {prometheusRule: {indexMaxAge: 168h0m}}
repositories: [{name: main, url: "%SITE%/index.yaml", allowUnsigned: true}]`)
	w.Tool("helm", "install", "%ID%", "kubepkg-operator.tgz", "-n", "%ID%", "--create-namespace", "-f", values).StdoutHas("argo has no effect")
	w.Object("Repository", "main").Has("true", "spec", "allowUnsigned")
	kubetest.Omits(t, w.CRD("packages.%GROUP%").Field("metadata", "annotations"), "meta.helm.sh")
	w.Tool("helm", "get", "manifest", "%ID%", "-n", "%ID%").StdoutHas("--registry-secret=%ID%/login", "helm.toolkit.fluxcd.io").Omits("MutatingWebhookConfiguration")
	w.OK("list").Omits("own CRDs")
}
