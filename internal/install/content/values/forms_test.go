package values

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

func TestFilesAreReadAsHelmReadsThem(t *testing.T) {
	for text, warning := range map[string]string{
		"a: {b: 1}\na: {c: 2}\n":                          "v.yaml:2: this replaces the key a on line 1",
		"y: 1\non: 2\n":                                   "this replaces the key true on line 1",
		"a: &a {k: merged}\nb:\n  k: own\n  <<: *a\n":     "v.yaml:4: this replaces the key k on line 3",
		"a: &a {k: merged}\nb:\n  <<: *a\n  k: own\n":     "",
		"a: &a {k: 1}\nb: &b {k: 2}\nc: {<<: [*a, *b]}\n": "",
		"a: &a {k: 1}\nb: &b {k: 2}\nc: {<<: *a, <<: *b}": "",
		"a: 1\n---\n- a list\n":                           "v.yaml:3: values must be a map, not a list; this document is left out",
		"a: 1\n---\nb: [\n":                               "the rest of the file is left out",
	} {
		helms, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		got, warnings, err := Parse("v.yaml", []byte(text))
		if said := fmt.Sprint(warnings); err != nil || !strings.Contains(said, warning) || warning == "" && len(warnings) > 0 {
			t.Errorf("%q: warnings %s (%v), want %q", text, said, err, warning)
		}
		expect(t, got, string(helms))
	}
}

func TestAnyTextSurvivesJSONAndYAML(t *testing.T) {
	table := map[string]any{"text": "a\u007f\u0085\u0092\u2028\ufeff\uffff\x01b"}
	asJSON, err := Encode(table)
	if err != nil {
		t.Fatal(err)
	}
	asYAML, err := yamlfile.Marshal(table)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range [][]byte{asJSON, asYAML} {
		got, _, err := Parse("v.yaml", text)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, got, string(asJSON))
	}
}

func TestOnlyTypesThatChangeSomethingAreInEffect(t *testing.T) {
	table := decode(t, `{"a/b": [1, 1.5], "large": 1000000, "small": 999999, "text": "1"}`)
	types := map[string]api.NumberType{
		"/a~1b/0": api.NumberInt64, "/a~1b/1": api.NumberInt64, "/text": api.NumberInt64, "/absent": api.NumberInt64,
		"/large": api.NumberFloat64, "/small": api.NumberFloat64,
	}
	if got := fmt.Sprint(TypesInEffect(table, types)); got != "map[/a~1b/0:Int64 /large:Float64]" {
		t.Errorf("got %s", got)
	}
	if got := TypesInEffect(nil, types); got != nil {
		t.Errorf("got %v without values", got)
	}
}
