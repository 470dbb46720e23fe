package sbom

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/state/statetest"
)

// schemas serves the copies that come with cyclonedx-go.
type schemas string

func (dir schemas) Load(url string) (any, error) {
	matches, err := filepath.Glob(filepath.Join(string(dir), "schema", strings.TrimSuffix(path.Base(url), ".json")+"*.json"))
	if err != nil || len(matches) == 0 {
		return nil, os.ErrNotExist
	}
	data, err := os.ReadFile(matches[0])
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(data))
}

func sample(name string, needs ...string) Package {
	digest := api.Digest(nil)
	source := &api.PackageSource{Spec: api.PackageSourceSpec{Version: "1.0.0+a", Images: []string{"nginx:1@" + digest}, Variants: []api.Variant{{
		Name: "default", Components: []api.Component{{Install: &api.Install{}, Chart: &api.Chart{Repository: "https://me:secret@a.test", Name: name, Version: "1.0.0", Digest: digest}}},
	}}}}
	source.Name, source.Annotations = name, map[string]string{api.AnnotationHome: "https://a.test/a b", api.AnnotationSpecDigest: digest}
	return Package{Source: source, Needs: needs, Wanted: len(needs) > 0}
}

func TestTheDocumentIsValidAndTheSameEachTime(t *testing.T) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go").Output()
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(schemas(bytes.TrimSpace(dir)))
	schema := compiler.MustCompile("http://cyclonedx.org/schema/bom-1.6.schema.json")
	for _, packages := range [][]Package{nil, {sample("app", "db"), sample("db")}} {
		text, err := Marshal("app", packages, time.Unix(0, 0))
		if err != nil {
			t.Fatal(err)
		}
		document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err := schema.Validate(document); err != nil {
			t.Error(err)
		}
		slices.Reverse(packages)
		if again, _ := Marshal("app", packages, time.Unix(0, 0)); !bytes.Equal(text, again) || bytes.Contains(text, []byte("secret")) {
			t.Errorf("it depends on the order, or shows a password:\n%s", text)
		}
		var bom cdx.BOM
		if err := json.Unmarshal(text, &bom); err != nil {
			t.Fatal(err)
		}
		app := slices.IndexFunc(*bom.Dependencies, func(d cdx.Dependency) bool { return d.Ref == "pkg:generic/app@1.0.0%2Ba" })
		if packages != nil && (len(*bom.Components) != 5 || len(*(*bom.Dependencies)[app].Dependencies) != 3) {
			t.Errorf("want two packages, two charts and one image, and app to need one of each:\n%s", text)
		}
	}
}

func TestWhatChartsAndImagesDependOnIsUnknown(t *testing.T) {
	text, err := Marshal("db", []Package{sample("db")}, time.Unix(0, 0))
	var bom cdx.BOM
	if err := errors.Join(err, json.Unmarshal(text, &bom)); err != nil {
		t.Fatal(err)
	}
	if bom.Compositions == nil || (*bom.Compositions)[0].Aggregate != cdx.CompositionAggregateUnknown {
		t.Fatalf("nothing is said to be unknown:\n%s", text)
	}
	for _, c := range *bom.Components {
		isPackage := c.Type == cdx.ComponentTypeApplication
		listed := slices.ContainsFunc(*bom.Dependencies, func(d cdx.Dependency) bool { return d.Ref == c.BOMRef })
		unknown := slices.Contains(*(*bom.Compositions)[0].Dependencies, cdx.BOMReference(c.BOMRef))
		if listed != isPackage || unknown == isPackage {
			t.Errorf("%s: its dependencies are listed: %t, and unknown: %t", c.BOMRef, listed, unknown)
		}
	}
}

func TestAnInstalledPackageDependsOnWhatItsPackageNeeds(t *testing.T) {
	needsDB := func(p *api.Package) { p.Spec.Needs = []string{"db"} }
	packages, err := Installed(statetest.State(statetest.Installed(statetest.Source("app", "1.0.0"), needsDB), statetest.Installed(statetest.Source("db", "1.0.0"))))
	if err != nil || len(packages) != 2 || !slices.Equal(packages[0].Needs, []string{"db"}) {
		t.Errorf("got %+v and %v, want app to need db", packages, err)
	}
}
