package platform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

var helmRepositories = []artifact.HelmRepository{{Name: "mine", URL: "https://charts.test/stable/"}}

func TestParseReference(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for request, want := range map[string]string{
		"mine/redis@~20":                          "https://charts.test/stable redis ~20",
		"https://charts.test/stable/redis/":       "https://charts.test/stable redis",
		"https://charts.test/redis@>=1 <2":        "https://charts.test redis >=1 <2",
		"https://charts.test/redis-1.0.0.tgz?a=b": "https://charts.test/redis-1.0.0.tgz?a=b",
		"oci://registry.test:5000/redis:1.0.0+b":  "oci://registry.test:5000 redis 1.0.0+b",
		"oci://registry.test/a/redis@" + digest:   "oci://registry.test/a redis " + digest,
		"../platform":                             "../platform",

		"../platform@1":                      "has only one version",
		"mine/redis@":                        "ends in @",
		"mine/redis@newest":                  "not a version constraint",
		"mine/redis@" + digest:               "not the digest of a manifest",
		"oci://registry.test/redis:latest":   "the tag latest is not a version",
		"oci://registry.test/redis:1.0.0@~1": "both a tag and a constraint",
		"https://me:secret@charts.test/a":    "may hold no login",
		"https://charts.test/index.yaml":     "names no chart",
		"registry.test/charts/redis":         "has no scheme",
		"git://example.test/chart":           "fetches no chart by git://",
	} {
		ref, err := ParseReference(request, helmRepositories)
		if err != nil {
			Says(t, err, want)
			Omits(t, err, "secret")
			continue
		}
		Is(t, strings.Join(strings.Fields(strings.Join([]string{ref.Repository, ref.Name, ref.Manifest, ref.Archive, ref.Path, ref.Constraint}, " ")), " "), want)
	}
}

func FuzzParseReference(f *testing.F) {
	f.Add("oci://registry.test/a/redis:1.0.0@~1")
	f.Add("https://charts.test/a/../b@1")
	f.Fuzz(func(t *testing.T, request string) {
		ref, err := ParseReference(request, helmRepositories)
		if err == nil && ref.Repository+ref.Archive+ref.Path == "" {
			t.Errorf("%q is taken, and names nothing", request)
		}
	})
}

func TestASourceHoldsAllOfItsDefinition(t *testing.T) {
	d := definition{
		name: "web", namespace: "shop", needs: []api.Requirement{{Package: "db", Version: "~1"}}, rollbackSafe: true, plainHTTP: "registry.test",
		apis: plan.APIs{Provided: []string{"api:a.test/v1"}, Used: []string{"api:b.test/v1"}},
	}
	p := pinned{
		chart: api.Chart{Repository: "oci://registry.test", Name: "web", Version: "1.2", Digest: api.Digest(nil)}, version: packageVersion("1.2"),
		origin: "oci://registry.test", trust: api.ChartTrust{Format: api.ChartTrustFormat, CosignKey: "key"}, description: "A web site", home: "https://example.test",
	}
	source := d.source(p)
	Must(t, source.Spec.Validate())
	Is(t, source.IsUnsigned(), "false")
	gotDefinition, gotVersion := partsOf(source)
	Is(t, fmt.Sprint(gotDefinition, gotVersion), fmt.Sprint(d, p))
}

func TestSettleDependencies(t *testing.T) {
	at := func(version string) []chart.Dependency {
		return []chart.Dependency{{Name: "db", Repository: "https://charts.test", Version: version}}
	}
	has := []chart.Dependency{{Name: "db", Version: "1.0.0"}}
	packed := map[string][]byte{"charts/db-1.0.0.tgz": {0}}
	for name, test := range map[string]struct {
		read chart.Directory
		want string
	}{
		"a range is fetched":         {chart.Directory{Dependencies: at("1.x")}, "[{db https://charts.test 1.x}] []"},
		"at its locked version":      {chart.Directory{Dependencies: at("1.x"), Locked: at("1.1.0")}, "[{db https://charts.test 1.1.0}] []"},
		"what is there stays":        {chart.Directory{Dependencies: at("1.x"), Vendored: has, Files: packed}, "[] []"},
		"unless the lock has moved":  {chart.Directory{Dependencies: at("1.x"), Locked: at("1.1.0"), Vendored: has, Files: packed}, "1.1.0}] [charts/db-1.0.0.tgz]"},
		"a folder always stays":      {chart.Directory{Dependencies: at("2.x"), Vendored: has}, "[] []"},
		"two aliases are one fetch":  {chart.Directory{Dependencies: append(at("1.x"), at("1.x")...)}, "[{db https://charts.test 1.x}] []"},
		"a lock that is out of date": {chart.Directory{Dependencies: at("2.x"), Locked: at("1.1.0")}, "Chart.lock has no db 2.x"},
	} {
		t.Run(name, func(t *testing.T) {
			missing, stale, err := settleDependencies(&test.read)
			Says(t, fmt.Sprint(missing, stale, err), test.want)
		})
	}
}

func TestOnlyASignatureOfThatManifestSigns(t *testing.T) {
	statement := func(predicate, digest string) string {
		return fmt.Sprintf(`{"predicateType": %q, "subject": [{"digest": {"sha256": %q}}]}`, predicate, digest)
	}
	for payload, want := range map[string]string{
		`{"critical": {"image": {"docker-manifest-digest": "sha256:a"}}}`: "true",
		`{"critical": {"image": {"docker-manifest-digest": "sha256:b"}}}`: "false",
		statement(signPredicate, "a"):                                     "true",
		statement(signPredicate, "b"):                                     "false",
		statement("https://cyclonedx.org/bom", "a"):                       "false",
	} {
		Is(t, signs([]byte(payload), "sha256:a"), want)
	}
}
