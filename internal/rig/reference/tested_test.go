package reference

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli"
	"github.com/kubepkg/kubepkg/internal/cli/app"
)

// These tests keep a flag or a field from being added with no test at all. Whether its test asserts enough is for a reviewer.

// testTexts returns every test and transcript of the project that can use a flag or a field.
func testTexts(t *testing.T) []string {
	var texts []string
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		path = filepath.ToSlash(path)
		isTranscript := strings.Contains(path, "/transcripts/") && strings.HasSuffix(path, ".txt")
		// The test of the fields' order names them all, and uses none.
		if err != nil || !isTranscript && !strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, "/api/api_test.go") || entry.Name() == "tested_test.go" {
			return err
		}
		data, err := os.ReadFile(path)
		ignored := `(?m)^\s*//.*$`
		if isTranscript {
			ignored = `(?m)^[^$\n].*$` // What is printed may be help.
		}
		texts = append(texts, regexp.MustCompile(ignored).ReplaceAllString(string(data), ""))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

// mentions reports whether a text that has the word topic also matches a pattern.
func mentions(texts []string, topic, pattern string) bool {
	mention := regexp.MustCompile(pattern)
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, topic) && mention.MatchString(text) })
}

func TestEveryCommandAndFlagIsInATest(t *testing.T) {
	texts := testTexts(t)
	// Commands that declare a flag with the same words share its code, so a test of one will do.
	type declaration struct{ name, usage string }
	commands, tested := map[declaration][]string{}, map[declaration]bool{}
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		words, family := strings.Fields(cmd.CommandPath())[1:], ""
		if len(words) > 0 {
			// Arguments are written as a line or as a list.
			if family = words[0]; !mentions(texts, family, `(?:"|kubepkg )`+strings.Join(words, `(?: |", ")`)+`[ "\n]`) {
				t.Errorf("no test runs `%s`", cmd.CommandPath())
			}
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			declared := declaration{flag.Name, flag.Usage}
			commands[declared] = append(commands[declared], cmd.CommandPath())
			tested[declared] = tested[declared] || mentions(texts, family, "--"+flag.Name+`[^\w-]`) ||
				flag.Shorthand != "" && mentions(texts, family, `[ "]-`+flag.Shorthand+`[ "]`)
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(cli.NewRoot(app.NewEnv(strings.NewReader(""), io.Discard, io.Discard)))
	for declared, paths := range commands {
		if !tested[declared] {
			t.Errorf("no test gives --%s to %s", declared.name, strings.Join(paths, " or "))
		}
	}
}

func TestEveryFieldIsInATest(t *testing.T) {
	words := map[string]bool{}
	// A field is used as a key of YAML or of a struct, as a selector, or as a step of a path.
	use := regexp.MustCompile(`\b(\w+)"?:|\.([A-Z]\w*)|"(\w+)"`)
	for _, text := range testTexts(t) {
		for _, found := range use.FindAllStringSubmatch(text, -1) {
			words[found[1]+found[2]+found[3]] = true
		}
	}
	seen := map[reflect.Type]bool{}
	var visit func(typ reflect.Type)
	visit = func(typ reflect.Type) {
		for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice || typ.Kind() == reflect.Map {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || typ.PkgPath() != reflect.TypeFor[api.Package]().PkgPath() || seen[typ] {
			return
		}
		seen[typ] = true
		for field := range typ.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous && !words[name] && !words[field.Name] {
				t.Errorf("no test uses %s of %s", name, typ.Name())
			}
			visit(field.Type)
		}
	}
	scheme := runtime.NewScheme()
	api.AddToScheme(scheme, api.DefaultGroup)
	for _, typ := range scheme.KnownTypes(api.GroupVersion(api.DefaultGroup)) {
		if !strings.HasSuffix(typ.Name(), "List") {
			visit(typ)
		}
	}
}
