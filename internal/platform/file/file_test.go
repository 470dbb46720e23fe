package file

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

const head = "apiVersion: kubepkg.dev/v1\nkind: Platform\nname: acme\nrepositories:\n  charts: {url: 'https://charts.test/', type: helm, allowUnsigned: true}\n"

var files = map[string]string{
	"base.yaml":    "size: 1\nauth: {user: admin, password: changeme}\nlimits: {cpu: 1}",
	"db.sops.yaml": "auth:\n  password: ENC[AES256_GCM,data:eA==,type:str]\nsops: {mac: 'ENC[AES256_GCM,data:eQ==]'}",
	"empty.yaml":   "",
	"patch.yaml":   "spec: {replicas: 2}",
}

func read(path string) (string, []byte, error) {
	if text, exists := files[path]; exists {
		return path, []byte(text), nil
	}
	return path, nil, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
}

func variantOf(components ...string) *api.Variant {
	variant := &api.Variant{}
	for _, name := range components {
		variant.Components = append(variant.Components, api.Component{Name: name, Install: &api.Install{Namespace: "default"}})
	}
	return variant
}

// specOf compiles the package web, and gives its spec as JSON.
func specOf(text, environment string, components ...string) (string, error) {
	f, _, err := Parse("kubepkg.yaml", []byte(text))
	if err != nil {
		return "", err
	}
	compiled, err := f.Compile(environment, read)
	if err != nil || compiled.Entries["web"] == nil {
		return "", err
	}
	spec, _, err := compiled.Entries["web"].Spec(variantOf(components...), "kubepkg.dev")
	asJSON, _ := json.Marshal(spec)
	return strings.ReplaceAll(string(asJSON), `"`, ""), err
}

func TestAnEnvironmentAppendsAndReplaces(t *testing.T) {
	for _, c := range []struct{ name, base, over, want string }{
		{"values merge in order", "values: [base.yaml, {size: 2}]", "values: [{auth: null, limits: {cpu: null}}]", "{components:{web:{values:{size:2},nullPaths:[/auth,/limits/cpu]}}}"},
		{"a version keeps its spelling", "version: 1.9", "version: 1.10", "{version:1.10}"},
		{"false replaces true", "suspend: true", "suspend: false", "{}"},
		{"an empty list replaces", "needs: [db]", "needs: []", "{}"},
		{"a need that is switched off goes", "needs: [db@^1, off]", "", "{needs:[db@^1]}"},
		{"set comes last, and gives integers", "set: [size=3]", "values: [{size: 2}]", "{components:{web:{values:{size:3},numberTypes:{/size:Int64}}}}"},
		{"no digit is lost", "values: [{id: 9007199254740993}]", "", "{components:{web:{values:{id:9007199254740993}}}}"},
		{"secrets win over values", "values: [base.yaml, {limits: null}]", "secrets: [db.sops.yaml]", "values:{auth:{user:admin},size:1},valuesFrom:[{kind:Secret,namespace:kubepkg-system,name:values.web."},
		{"patches are appended", "patches: [{target: {kind: A}, patch: {a: 1}}]", "patches: [{target: {kind: B}, path: patch.yaml}]", "patches:[{target:{kind:A},patch:{a:1}},{target:{kind:B},patch:{spec:{replicas:2}}}]"},
		{"components merge one by one", "wait: Never, components: {web: {values: [{a: 1}]}}", "components: {web: {values: [{b: 2}]}}", "{components:{web:{values:{a:1,b:2},wait:Never}}}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := specOf(fmt.Sprintf("%spackages:\n  web: {%s}\n  db:\n  'off': {enabled: false}\nenvironments:\n  prod: {packages: {web: {%s}}}", head, c.base, c.over), "prod", "web")
			kubetest.Must(t, err)
			if strings.HasPrefix(c.want, "{") {
				kubetest.Is(t, got, c.want)
			}
			kubetest.Says(t, got, c.want)
		})
	}
}

func TestAMistakeNamesItsLineAndKey(t *testing.T) {
	for body, says := range map[string][]string{
		"packages:\n  web:\n    valeus: []":                                   {`kubepkg.yaml:8: unknown field "valeus" in packages.web`, "did you mean values"},
		"packages:\n  web:\n    chart: chart/web":                             {"kubepkg.yaml:8: packages.web.chart: there is no repository chart", "did you mean charts"},
		"packages:\n  web:\n    chart: ./web":                                 {"kubepkg.yaml:8", "path: ./web"},
		"packages:\n  web:\n    path: web\n    version: 1.0.0":                {"kubepkg.yaml:9: packages.web.version", "only one version"},
		"packages:\n  web:\n    version: newest":                              {"kubepkg.yaml:8: packages.web.version", "not a version constraint"},
		"packages:\n  web:\n    wait: never":                                  {"kubepkg.yaml:8: packages.web.wait", "Never"},
		"packages:\n  web:\n    values: base.yaml":                            {"kubepkg.yaml:8: packages.web.values must be a list"},
		"packages:\n  web:\n    values:\n    - base.yaml\n    - missing.yaml": {"kubepkg.yaml:10: packages.web.values.1: missing.yaml"},
		"packages:\n  web:\n    values: [empty.yaml]":                         {"empty.yaml is empty"},
		"packages:\n  web:\n    values: [db.sops.yaml]":                       {"is encrypted with sops", "under secrets"},
		"packages:\n  web:\n    secrets: [base.yaml]":                         {"packages.web.secrets.0: base.yaml: it is not encrypted"},
		"packages:\n  web:\n    needs: [web]":                                 {"packages.web.needs: a package cannot need itself"},
		"packages:\n  web:\n    allowUnsigned: true":                          {"are for charts"},
		"packages:\n  web:\n    values: [{a: 1}]":                             {"kubepkg.yaml:7: packages.web: the package has several components", "front, back"},
		"packages:\n  web:\n    components: {frnt: {}}":                       {"kubepkg.yaml:8: packages.web.components.frnt", "did you mean front"},
		"packages:\n  Web: {}":                                                {"kubepkg.yaml:7", "not a valid name"},
		"packages: {web: {}}\nenvironments:\n  a: {packages: {wbe: {}}}":      {"kubepkg.yaml:8: environments.a.packages.wbe", "did you mean web"},
		"  other: {url: 'https://other.test'}":                                {"kubepkg.yaml:6: repositories.other", "type: helm"},
		"  other: {url: 'https://u:p@other.test', type: helm}":                {"repositories.other.url: must hold no login"},
		"packages:\n  web:\n    path: web\n    plainHTTP: true":               {"kubepkg.yaml:9: packages.web.plainHTTP", "only for a chart in a registry"},
		"  other: {url: 'http://other.test', type: helm, plainHTTP: true}":    {"repositories.other.plainHTTP: it is only for a registry"},
		"packages:\n  web: {chart: charts/web, cosignKey: empty.yaml}":        {"its cosignKey empty.yaml is empty"},
		"packages:\n  web:\n    chart: charts/web\n    allowUnsigned: false":  {"kubepkg.yaml:9: packages.web.allowUnsigned", "cannot override"},
		"packages:\n  web: {chart: charts/web, version: 1.0.0, build: 2}":     {"build, variant and repository"},
		"releases: []": {"this is a helmfile", "kubepkg import helmfile"},
	} {
		_, err := specOf(head+body, DefaultEnvironment, "front", "back")
		kubetest.Says(t, fmt.Sprint(err, hint.Of(err)), says...)
	}
	_, err := specOf(strings.Replace(head, "/v1", "/v2", 1), DefaultEnvironment)
	kubetest.Says(t, fmt.Sprint(err, hint.Of(err)), "kubepkg.yaml:1", "upgrade kubepkg")
}

func TestEveryFieldOfAPackageCanBeSet(t *testing.T) {
	for ours, theirs := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[Package](): reflect.TypeFor[api.PackageSpec](), reflect.TypeFor[Component](): reflect.TypeFor[api.ComponentOverride](),
	} {
		for field := range theirs.Fields() {
			if _, has := ours.FieldByName(field.Name); !has {
				t.Errorf("%s has no %s", ours, field.Name)
			}
		}
	}
}

func TestWidenedKeepsTheManner(t *testing.T) {
	for constraint, want := range map[string]string{"~1.0": "~2.3", "^1": "^2", "1.2.3": "2.3.4", "v1.2.3": "v2.3.4", "1.x": "2.x", ">=1 <2": "~2.3", "1.0.0-rc.1": "2.3.4"} {
		kubetest.Is(t, Widened(constraint, "2.3.4"), want)
	}
}

func TestReplacingAConstraintChangesNothingElse(t *testing.T) {
	for before, after := range map[string]string{
		"a: {é: x, version: 1.0} # c\r\n":   "a: {é: x, version: \"2.10\"} # c\r\n",
		"\ufeffa:\n  version: '1.0' # c\n":  "\ufeffa:\n  version: '2.10' # c\n",
		"b: &v \"1.0\"\na: {version: *v}\n": "b: &v \"2.10\"\na: {version: *v}\n",
	} {
		got, err := yamlfile.Replace("f", []byte(before), []string{"a", "version"}, "2.10")
		kubetest.Must(t, err)
		kubetest.Is(t, string(got), after)
	}
}

func TestALockThatIsDamagedIsRefused(t *testing.T) {
	for text, says := range map[string]string{
		"apiVersion: kubepkg.dev/v1\nkind: Lock":                                                "is not a PlatformLock",
		"apiVersion: kubepkg.dev/v2\nkind: PlatformLock":                                        "upgrade kubepkg",
		"apiVersion: kubepkg.dev/v1\nkind: PlatformLock\n<<<<<<< HEAD\nenvironments: {}":        "delete it and run `kubepkg lock`",
		"apiVersion: kubepkg.dev/v1\nkind: PlatformLock\nenvironments: {a: {web: {digest: x}}}": "kubepkg.lock:3: environments.a.web.digest",
	} {
		_, err := ParseLock("kubepkg.lock", []byte(text))
		kubetest.Says(t, fmt.Sprint(err, hint.Of(err)), says)
	}
}

// FuzzAFileSurvivesBeingWritten also shows that no text makes the compiler panic.
func FuzzAFileSurvivesBeingWritten(f *testing.F) {
	f.Add(head + "packages:\n  web: {chart: charts/web, version: '1.10', values: [{a: 'yes', b: '0x1f', c: \"x\\n y \\n\", 'on': '1.2.3: #', d: 1e3, e: 'null'}]}")
	f.Add(head + "packages: {web: {set: ['a={1,2}'], needs: [db]}}\nenvironments: {default: {packages: {web: {enabled: true}}}}")
	f.Fuzz(func(t *testing.T, text string) {
		want, err := specOf(text, DefaultEnvironment, "web")
		if err != nil || strings.Contains(text, "[]") || strings.Contains(text, "{}") {
			return
		}
		parsed, _, err := Parse("kubepkg.yaml", []byte(text))
		kubetest.Must(t, err)
		written, err := parsed.Marshal()
		kubetest.Must(t, err)
		got, err := specOf(string(written), DefaultEnvironment, "web")
		kubetest.Must(t, err)
		kubetest.Is(t, got, want)
	})
}

func entryOf(t *testing.T, body string) *Entry {
	t.Helper()
	f, _, err := Parse("kubepkg.yaml", []byte(head+body))
	kubetest.Must(t, err)
	compiled, err := f.Compile(DefaultEnvironment, read)
	kubetest.Must(t, err)
	return compiled.Entries["web"]
}

func TestAnAddressHasTheTrustOfTheNearestRepository(t *testing.T) {
	for _, name := range []string{"a", "z"} {
		e := entryOf(t, "  "+name+": {url: 'https://charts.test/signed', type: helm, keyring: base.yaml}\npackages:\n  web: {chart: 'https://charts.test/signed/web'}")
		if e.AllowUnsigned || e.Keyring == nil {
			t.Errorf("beside the repository %s, the chart may be unsigned: %+v", name, e)
		}
	}
}

func TestAPinOfAnotherBuildDoesNotFit(t *testing.T) {
	e := entryOf(t, "packages:\n  web: {version: 1.2.3, build: 2}")
	for build, want := range map[int32]string{1: "false", 2: "true"} {
		kubetest.Is(t, Pin{Version: "1.2.3", Build: build, Digest: "sha256:0"}.Fits(e), want)
	}
}
