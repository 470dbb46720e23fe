//go:build unix

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func templated(name, template string) fixture.Package {
	return fixture.Package{Name: name, Components: []fixture.Component{{Files: map[string]string{"templates/x.yaml": template}}}}
}

var looping = templated("loop", `{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}`)

func TestOneBadPackageHarmsNoOther(t *testing.T) {
	w := world.New(t)
	w.Offer(looping, templated("bomb", `{{ repeat 900000000 "x" | len }}`), fixture.Package{Name: "slow"}, fixture.Package{Name: "after", Requires: []string{"slow"}}, fixture.Package{Name: "fine"})
	resume := make(chan struct{})
	fixture.Intercept(w.Repo.Registry, func(response http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.Contains(request.URL.Path, "/slow/") {
			select {
			case <-resume:
			case <-request.Context().Done():
			}
		}
		next.ServeHTTP(response, request)
	})
	silent := fixture.NewSite(t.TempDir())
	t.Cleanup(silent.Close)
	fixture.Intercept(silent, func(_ http.ResponseWriter, request *http.Request, _ http.Handler) { <-request.Context().Done() })
	w.Apply("{apiVersion: %GROUP%/v1, kind: Repository, metadata: {name: silent}, spec: {priority: -1, allowUnsigned: true, url: '" + silent.URL + "/index.yaml'}}\n" +
		packageManifest("loop", "") + packageManifest("bomb", "") + packageManifest("slow", "") + packageManifest("after", "") + packageManifest("fine", ""))
	operator := runOperator(w)
	reaches(w, "fine", "1.0.0")
	explains(w, becomes(w, "bomb", api.ReasonInvalidConfiguration), "Ready", "more than 512 MiB of memory")
	w.Object("Package", "loop").Lacks("status", "conditions", "Ready")
	w.Object("Package", "loop").Delete()
	w.Object("Package", "loop").AwaitAbsent()

	explains(w, w.Object("Package", "slow"), "Delayed", "still being fetched")
	w.Object("Package", "slow").Lacks("status", "conditions", "Ready")
	close(resume)
	reaches(w, "after", "1.0.0")
	w.Object("Package", "slow").Lacks("status", "conditions", "Delayed")

	w.Apply(packageManifest("loop", ""))
	w.Object("PackageSource", "loop").AwaitField("spec")
	stopOperator(operator)
}

func TestAChartThatLoopsObeysTheTimeoutAndAnInterrupt(t *testing.T) {
	w := world.New(t)
	w.Offer(looping, templated("asks", `{{ lookup "v1" "ConfigMap" "default" "begun" }}`+looping.Components[0].Files["templates/x.yaml"]))
	w.Fails("install", "loop", "--timeout", "3s", "--yes").StderrHas("templates were stopped", "timeout of 3s")
	p := w.Proxy()
	install := w.Start("install", "asks", "--yes")
	w.Eventually("the templates run", func() bool {
		return slices.ContainsFunc(p.Requests(), func(r proxy.Request) bool { return strings.HasSuffix(r.Path, "/begun") })
	})
	install.Signal(syscall.SIGINT)
	install.Wait().Exits(1).StderrHas("interrupted")
}

func TestFailingPassesStopNoJobAndAreShownToTheCLI(t *testing.T) {
	w := world.New(t)
	waits := fixture.Component{Install: api.Install{ReadyWhen: []api.ReadyWhen{{APIVersion: "v1", Kind: "ConfigMap", Name: "never", Condition: "Ready"}}}}
	w.Offer(fixture.Package{Name: "db", Components: []fixture.Component{waits}}, fixture.Package{Name: "app"}, fixture.Package{Name: "other"})
	direct := w.Kubeconfig
	p := w.Proxy()
	var blind atomic.Bool
	var refusals atomic.Int32
	p.Inject(func(r proxy.Request) proxy.Fault {
		if strings.HasSuffix(r.Path, "/packages/nope/status") || blind.Load() && strings.HasSuffix(r.Path, "/packagerevisions") {
			refusals.Add(1)
			return proxy.Fault{Status: http.StatusForbidden}
		}
		return proxy.Fault{}
	})
	operator := runOperator(w)
	w.Kubeconfig = direct
	w.Apply(packageManifest("db", "components: {db: {valuesFrom: [{kind: ConfigMap, name: sizes}]}}"))
	becomes(w, "db", api.ReasonInvalidConfiguration)
	// From here on each pass fails, after it has started what is due.
	w.Apply(packageManifest("nope", ""))
	operator.AwaitStderr("injected fault")
	w.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: sizes}, data: {values.yaml: 'size: 1'}}")
	w.ConfigMap("db").Await(`{"size":1}`, "data", "values")
	before := refusals.Load()
	w.Eventually("more passes fail", func() bool { return refusals.Load() > before+1 })
	kubetest.Omits(t, operator.Stderr(), `"interrupted"`)
	kubetest.Omits(t, served(w, operator, "metrics", "/metrics"), "kubepkg_failed_passes_total 0")

	w.Object("Package", "nope").Delete()
	blind.Store(true)
	w.Fails("install", "app", "--timeout", "2s", "--yes").StderrHas("timed out after 2s", "the operator failed to reconcile", "goes on trying")
	blind.Store(false)
	reaches(w, "app", "1.0.0")
}
