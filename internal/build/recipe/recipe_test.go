package recipe

import (
	"bytes"
	"strings"
	"testing"
)

const sample = `kind: Recipe
metadata: {name: app, annotations: {a: "no", b: "1.10", c: "x: y"}}
spec:
  version: 1.0.0
  sources: {up: {dir: up}}
  charts: {app: {from: [up], values: {big: 9007199254740993, country: "NO"}}}
  package:
    variants: [{name: default, components: [{name: app, path: app, install: {namespace: app}}]}]
`

func parse(text string) (*Recipe, error) { return Parse("recipe.yaml", []byte(text), func(string) {}) }

func TestTextStaysTextWhenARecipeIsWritten(t *testing.T) {
	r, err := parse(sample)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := r.Marshal()
	for _, want := range []string{`a: "no"`, `b: "1.10"`, "big: 9007199254740993", `country: "NO"`} {
		if !bytes.Contains(text, []byte(want)) {
			t.Errorf("%s is not in:\n%s", want, text)
		}
	}
}

func TestMistakesHaveTheirLines(t *testing.T) {
	for _, c := range [][3]string{
		{"1.0.0", "1.10", `recipe.yaml:4: spec.version: "1.10" is not`},
		{"{dir: up}", "{dir: up, plugin: p}", "recipe.yaml:5: spec.sources.up: set exactly one"},
		{"{dir: up}", "{url: 'https://a.test/a'}", "must be pinned"},
		{"{dir: up}", "{chart: {repository: 'oci://a', name: a, version: 1.0.0}}", "pinned by its digest"},
		{"{dir: up}", "{plugin: ../p}", "not a plugin's name"},
		{"path: app", "path: ap", `recipe.yaml:8: spec.package.variants.default.components.app.path: there is no chart "ap"`},
		{"  package:", "  verify: {images: [{repositories: [a], identity: me}]}\n  package:", "identity and issuer"},
		{"  package:", "  verify: {charts: [{sources: [up], keyring: k}]}\n  package:", "has no provenance"},
	} {
		if _, err := parse(strings.Replace(sample, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s gave %v, want %q", c[1], err, c[2])
		}
	}
}

func FuzzRecipe(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parse(text)
		if err != nil {
			return
		}
		written, err := r.Marshal()
		if err == nil {
			_, err = parse(string(written))
		}
		if err != nil {
			t.Fatalf("a valid recipe cannot be written and read again: %v", err)
		}
	})
}
