//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestTheOperatorHeedsItsSettingsAndRegistryFlags(t *testing.T) {
	w := world.New(t)
	w.Publish(fixture.Package{Name: "app"})
	mirrorCharts(w, "app")
	spec := w.Repo.Spec()
	spec.PlainHTTPRegistries = nil
	subscribe(w, "main", spec)
	storeValues(w, "Secret", "platform", "region: north")
	operator := runOperator(w, "--mirror", "oci://%REGISTRY%/m", "--plain-http-registry", "%REGISTRY%", "--registry-config", w.Write("login.json", lockRegistry(w, "sesame")),
		"--values-secret", "%ID%/platform", "--namespace-label", "team=core", "--backend", "helm", "--cache-dir", "operator-cache",
		"--health-probe-bind-address", "127.0.0.1:0", "--leader-elect=false", "--image-policy", "off")
	w.Apply(packageManifest("app", ""))
	reaches(w, "app", "1.0.0")
	w.ConfigMap("app").Has(`{"region":"north"}`, "data", "values")
	w.Object("v1 Namespace", "%ID%").Has("core", "metadata", "labels", "team")
	w.ConfigMap("kubepkg-system/settings.%GROUP%").Has("helm", "data", "backend")
	_, err := os.Stat(w.Path("operator-cache"))
	w.Must(err)
	kubetest.Is(t, served(w, operator, "probes", "/healthz")+served(w, operator, "probes", "/readyz"), "ok\nok\n")

	kubetest.Says(t, operator.Stderr(), "--leader-elect=false has no effect", "IndexLoaded")
	kubetest.Omits(t, operator.Stderr(), "Starting workers")
	w.OK("operator", "run", "--help").StdoutHas("--leader-elect", "has no effect")
	standby := w.Start(operatorArgs("--leader-elect=false", "--metrics-bind-address", "0")...)
	standby.AwaitStderr("standing by")
	kubetest.Omits(t, standby.Stderr(), "serving")
}

func TestPackageWorkersBoundTheOperator(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "a"}, fixture.Package{Name: "b"}, fixture.Package{Name: "c"})
	w.Apply(packageManifest("a", "") + packageManifest("b", "") + packageManifest("c", ""))
	p := w.Proxy()
	p.Delay(20 * time.Millisecond)
	runOperator(w, "--package-workers", "1", "--verbose").AwaitStderr("Starting workers")
	for _, name := range []string{"a", "b", "c"} {
		reaches(w, name, "1.0.0")
	}
	kubetest.Is(t, madeInNamespace(w, p), "[secrets configmaps secrets configmaps secrets configmaps]")
}

func TestTheLongestBackoffCapsThePauseAndFailuresAreCounted(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "db", Version: "2.0.0", RollbackSafe: true, Components: []fixture.Component{failing("db")}})
	operator := runOperator(w, "--retry-backoff", "9h", "--retry-backoff-max", "2h")
	w.OK("install", "db@1", "--yes")
	w.Fails("install", "db@2", "--yes")
	db := w.Object("Package", "db")
	var request api.Request
	w.Must(json.Unmarshal([]byte(db.Field("metadata", "annotations", api.AnnotationRequest)), &request))
	kubetest.Says(t, db.Field("status", "handledRequest"), request.ID)

	db.Await("1", "status", "retry", "attempts")
	due, err := time.Parse(time.RFC3339, db.Field("status", "retry", "nextAttempt"))
	w.Must(err)
	kubetest.Is(t, time.Until(due).Round(time.Hour), "2h0m0s")
	w.OK("status", "db").StdoutHas("next try", "after 1 failure")
	w.Eventually("the rollback is counted", func() bool {
		return strings.Contains(served(w, operator, "metrics", "/metrics"), `kubepkg_revisions_total{outcome="rolled_back",package="db"} 1`)
	})
	kubetest.Says(t, served(w, operator, "metrics", "/metrics"), `kubepkg_revisions_total{outcome="failed",package="db"} 1`, `kubepkg_package_ready{package="db"} 0`)
}

func TestTheOperatorReportsProgressToTheCLI(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db", Components: []fixture.Component{stuck("db")}})
	runOperator(w)
	install := w.Start("install", "db", "--yes")
	db := w.Object("Package", "db")
	w.Eventually("the progress names the pod's trouble", func() bool {
		detail, _ := db.Lookup("status", "progress", "components", "0", "detail")
		return strings.Contains(detail, "CrashLoopBackOff")
	})
	db.Has("db", "status", "progress", "components", "0", "label")
	db.Has("Working", "status", "progress", "components", "0", "phase")
	kubetest.Says(t, db.Field("metadata", "annotations", api.AnnotationRequest), `"`+db.Field("status", "progress", "request")+`"`)
	install.AwaitStderr("CrashLoopBackOff")
}

func TestTheOperatorRefusesWhatItCannotDo(t *testing.T) {
	w := withoutCluster(t)
	for flag, refusal := range map[string]string{
		"--backend=argo": "the argo backend is not supported", "--backend=werf": "the werf backend is not supported",
		"--image-policy=enforce": "needs --webhook-namespace", "--image-policy=strict": "use off, warn or enforce", "--zap-log-level=loud": "use debug",
	} {
		w.Run("operator", "run", flag).Exits(2).StderrHas(refusal)
	}
}

func TestUnderItsOldNameTheOperatorTakesItsOldCommandLine(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"}, fixture.Package{Name: "other"})
	cmd := w.Command(strings.Fields(`-backend=helm -metrics-bind-address 0 --health-probe-bind-address=0 -leader-elect -registry-secret %ID%/missing
		-argo-namespace=argocd --image-policy-exclude= -zap-encoder=console -zap-log-level=info -zap-time-encoding=millis`)...)
	cmd.Args[0] = "/usr/bin/kubepkg-operator"
	operator := w.Launch(cmd)
	operator.AwaitStderr("msg=leading")
	w.OK("install", "app", "--yes").StderrHas("The operator applies the plan")
	w.OK("install", "other", "--yes")
	kubetest.Says(t, operator.Stderr(), "--argo-namespace has no effect")
	kubetest.Is(t, strings.Count(operator.Stderr(), "cannot use a --registry-secret"), "1")
	kubetest.Is(t, regexp.MustCompile(`(?m)^time=\d{13} level=INFO`).MatchString(operator.Stderr()), "true")
}
