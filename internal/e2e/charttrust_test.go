//go:build unix

package e2e

import (
	"bytes"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"helm.sh/helm/v3/pkg/provenance"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestAnOriginNeedsConsentOnce(t *testing.T) {
	w := world.New(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0")
	publishCharts(w, "queue", fixture.Component{}, "1.0.0")
	var archives atomic.Int32
	fixture.Intercept(w.Repo.Site, func(response http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.HasSuffix(request.URL.Path, ".tgz") {
			archives.Add(1)
		}
		next.ServeHTTP(response, request)
	})
	w.Fails(line("install "+helmSite+"/cache")...).StderrHas("is unsigned", "--allow-unsigned")
	w.Fails(line("install " + helmSite + "/cache-1.0.0.tgz")...).StderrHas("--allow-unsigned")
	_, status := atTerminal(w, 120, "n\n", line("install "+helmSite+"/cache")...)
	kubetest.Is(t, []int{status, int(archives.Load())}, "[1 0]")

	screen, status := atTerminal(w, 120, "y\n", line("install "+helmSite+"/cache")...)
	kubetest.Says(t, screen, "No signature is checked for charts from "+w.Expand(helmSite))
	kubetest.Is(t, status, "0")
	w.OK(line("install " + helmSite + "/queue-1.0.0.tgz")...)
	w.Fails(line("install " + ociSite + "/cache --name other --plain-http")...).StderrHas("--allow-unsigned")
}

func TestTheSameVersionWithOtherContentIsRefused(t *testing.T) {
	w := world.New(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0")
	w.OK(line("install " + helmSite + "/cache --allow-unsigned")...)
	other := packed(w, "cache", "1.0.0", fixture.Component{Values: "changed: true"})
	_, err := w.Repo.ServeCharts("helm", other)
	w.Must(err)
	w.Fails(line("install "+helmSite+"/cache --allow-unsigned")...).StderrHas("has changed since it was installed", "--digest "+api.Digest(other))
	w.CacheDir = w.Path(".other-laptop")
	w.Fails("install", "cache", "--set", "size=1", "--yes").StderrHas(api.Digest(other))
	w.OK(line("install " + helmSite + "/cache --digest " + api.Digest(other))...).StdoutHas("new content")
	w.ConfigMap("cache").Has(`{"changed":true}`, "data", "values")
}

func TestAKeyringIsRememberedAndMeetsRequireSigned(t *testing.T) {
	w := world.New(t)
	newSigner := func(file string) *openpgp.Entity {
		signer, err := openpgp.NewEntity("publisher", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
		w.Must(err)
		var ring bytes.Buffer
		w.Must(signer.Serialize(&ring))
		w.Must(os.WriteFile(w.Path(file), ring.Bytes(), 0o600))
		return signer
	}
	publish := func(signer *openpgp.Entity, version string) {
		publishCharts(w, "cache", fixture.Component{}, version)
		signed, err := (&provenance.Signatory{Entity: signer}).ClearSign(w.Path("site/helm/cache-" + version + ".tgz"))
		w.Must(err)
		w.Write("site/helm/cache-"+version+".tgz.prov", signed)
	}
	publisher, stranger := newSigner("publisher.gpg"), newSigner("stranger.gpg")
	publish(publisher, "1.0.0")
	w.Fails(line("install " + helmSite + "/cache --keyring stranger.gpg --allow-unsigned")...).StderrHas("does not verify")
	w.OK(line("install " + helmSite + "/cache --keyring publisher.gpg --require-signed")...).Omits("unsigned")
	w.OK(line("install site/helm/cache-1.0.0.tgz --name local --keyring publisher.gpg")...)
	w.OK(line("install " + helmSite + "/cache --name second")...).Omits("unsigned")
	publish(publisher, "1.0.1")
	w.OK("upgrade", "cache", "--yes")
	publish(stranger, "1.0.2")
	w.Fails("upgrade", "cache", "--yes", "--allow-unsigned").StderrHas("does not verify", "was installed with that key")
	runsVersion(w, "cache", "1.0.1")

	chartFolder(w, "web", "1.0.0", "")
	w.Publish(fixture.Package{Name: "app"})
	for _, unsigned := range []string{"./web", ociSite + "/cache --name third", "app --repo sources"} {
		w.Fails(line("install " + unsigned + " --allow-unsigned --plain-http")...).StderrHas("this cluster requires signatures")
	}
	w.OK(line("install ./web --require-signed=false")...)
}

func TestCosignsSignaturesVerify(t *testing.T) {
	w := world.Offline(t)
	publishCharts(w, "cache", fixture.Component{}, "1.0.0", "2.0.0", "3.0.0")
	// The proxy keeps cosign from reaching any public service.
	w.Env = []string{"COSIGN_PASSWORD=", "HTTPS_PROXY=" + w.Repo.Site.URL}
	for _, name := range []string{"publisher", "stranger"} {
		w.Tool("cosign", "generate-key-pair", "--output-key-prefix", name)
	}
	for version, format := range map[string]string{"1.0.0": "--new-bundle-format=false", "2.0.0": "--new-bundle-format=true"} {
		w.Tool("cosign", "sign", "--key", "publisher.key", "--yes", "--use-signing-config=false", "--tlog-upload=false", "--allow-http-registry", format, "%REGISTRY%/charts/cache:"+version)
		request := []string{"plan", ociSite + "/cache@" + version, "--no-cluster", "--plain-http", "--cosign-key"}
		w.OK(append(request, "publisher.pub")...).Omits("unsigned")
		w.Fails(append(request, "stranger.pub")...).StderrHas("the key has made none of the signatures")
	}
	w.Fails("plan", ociSite+"/cache@3", "--no-cluster", "--plain-http", "--cosign-key", "publisher.pub").StderrHas("no cosign signature")
	w.Fails("plan", helmSite+"/cache", "--no-cluster", "--cosign-key", "publisher.pub").StderrHas("use --keyring")
}
