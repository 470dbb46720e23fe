package api_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
)

func TestFieldOrderIsPartOfTheFormat(t *testing.T) {
	// A trailing ! marks a field that is always written. Fields after | are ours: optional, and last.
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[api.PackageSourceSpec](): "version build sourceRef provides conflicts crds permissions rollback variants images",
		reflect.TypeFor[api.SourceRef]():         "kind! name namespace url path",
		reflect.TypeFor[api.Permissions]():       "clusterWide rules",
		reflect.TypeFor[api.Rollback]():          "safe",
		reflect.TypeFor[api.Variant]():           "name! dependsOn requires libraries components",
		reflect.TypeFor[api.Requirement]():       "package capability version optional variant components",
		reflect.TypeFor[api.PassedValues]():      "values",
		reflect.TypeFor[api.Library]():           "name path!",
		reflect.TypeFor[api.Component]():         "name! path chart install libraries valuesFiles",
		reflect.TypeFor[api.Chart]():             "repository! name! version! digest",
		reflect.TypeFor[api.Install]():           "releaseName namespace privileged dependsOn upgradeCRDs waitStrategy healthCheckExprs phase readyWhen",
		reflect.TypeFor[api.HealthCheckExpr]():   "apiVersion! kind! current! inProgress failed",
		reflect.TypeFor[api.ReadyWhen]():         "apiVersion! kind! name! namespace condition! status",
		reflect.TypeFor[api.PackageSpec]():       "variant version repository ignoreDependencies components upgrade revisionHistoryLimit crdPolicy |",
		reflect.TypeFor[api.ComponentOverride](): "enabled values releaseName namespace |",
		reflect.TypeFor[api.RepositorySpec]():    "url! priority interval publicKeys trust allowUnsigned plainHTTPRegistries |",
		reflect.TypeFor[api.Trust]():             "rootKeys! rootThreshold |",
	} {
		var names []string
		for field := range typ.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if options == "" {
				name += "!"
			}
			names = append(names, name)
		}
		got := strings.Join(names, " ")
		fixed, open := strings.CutSuffix(want, " |")
		if ours, ok := strings.CutPrefix(got, fixed); !ok || ours != "" && !open || strings.Contains(ours, "!") {
			t.Errorf("%s has %s, want %s", typ, got, want)
		}
	}
}

func checkDigest(t *testing.T, text, want string) {
	t.Helper()
	var spec api.PackageSourceSpec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	if got, err := api.SpecDigest(&spec); got != want {
		t.Errorf("%s hashes to %s (%v), want %s", text, got, err, want)
	}
}

func TestSpecDigest(t *testing.T) {
	checkDigest(t, `{"variants":[{"requires":[{"version":">=1 <2","package":"db"}],"name":"default"}],"rollback":{},"version":"1.0.0"}`,
		"sha256:06e527c0210405c0b6ca65492c6e88efda01626bb916497568e7b61b4f3cb83b")
}

func TestPublishedSpecDigests(t *testing.T) {
	dir := os.Getenv("KUBEPKG_TEST_DATA")
	if dir == "" {
		t.Skip("skipped: KUBEPKG_TEST_DATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "vectors.json"))
	if err != nil {
		t.Fatal(err)
	}
	var vectors struct {
		SpecDigests struct {
			Cases []struct{ HashedBytes, Digest string }
		}
	}
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors.SpecDigests.Cases) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, vector := range vectors.SpecDigests.Cases {
		checkDigest(t, vector.HashedBytes, vector.Digest)
	}
}

func TestAChangeToThePackageLiftsItsHold(t *testing.T) {
	pkg := &api.Package{}
	if err := pkg.SetHold(api.HoldLock, &api.PackageSourceSpec{Version: "1.0.0", Build: 2}); err != nil {
		t.Fatal(err)
	}
	if hold := pkg.Hold(); hold == nil || hold.Version != "1.0.0" || hold.Build != 2 {
		t.Errorf("got %v", hold)
	}
	if pkg.Spec.Version = "^2"; pkg.Hold() != nil {
		t.Error("the hold outlived the change")
	}
}
