package file

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

var update = flag.Bool("update", false, "write the JSON Schema again")

const schemaFile = "docs/kubepkg.schema.json"

func generateSchema(t *testing.T) []byte {
	reflector := &jsonschema.Reflector{
		Anonymous: true, ExpandedStruct: true,
		Namer: func(of reflect.Type) string { return of.Name() },
		Mapper: func(of reflect.Type) *jsonschema.Schema {
			switch of {
			case reflect.TypeFor[Values]():
				return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "object"}}}
			case reflect.TypeFor[apiextensionsv1.JSON]():
				return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "object"}, {Type: "array"}}}
			case reflect.TypeFor[metav1.Duration]():
				return &jsonschema.Schema{Type: "string"}
			}
			return nil
		},
	}
	module := strings.TrimSuffix(reflect.TypeFor[api.Package]().PkgPath(), "/internal/api")
	for _, dir := range []string{"internal/api", "internal/platform/file"} {
		kubetest.Must(t, reflector.AddGoComments(module, dir))
	}
	schema := reflector.Reflect(&File{})
	// The reflector does not know omitzero, nor that a package may be only a name, and a version a number.
	schema.Required = []string{"apiVersion", "kind", "name"}
	pkg := schema.Definitions["Package"]
	pkg.Type, pkg.Extras = "", map[string]any{"type": []string{"object", "null"}}
	version := pkg.Properties.Value("version")
	version.Type, version.Extras = "", map[string]any{"type": []string{"string", "number"}}
	text, err := json.MarshalIndent(schema, "", "  ")
	kubetest.Must(t, err)
	return append(regexp.MustCompile(`\\n\+kubebuilder[^"]*`).ReplaceAll(text, nil), '\n')
}

func TestTheSchemaIsThatOfTheTypes(t *testing.T) {
	t.Chdir("../../..")
	if *update {
		kubetest.Must(t, os.WriteFile(schemaFile, generateSchema(t), 0o644))
	}
	published, err := os.ReadFile(schemaFile)
	kubetest.Must(t, err)
	if !bytes.Equal(published, generateSchema(t)) {
		t.Errorf("%s is out of date; run `make generate`", schemaFile)
	}
	schema, err := validator.NewCompiler().Compile(schemaFile)
	kubetest.Must(t, err)
	validate := func(text string) error {
		var document any
		kubetest.Must(t, yaml.Unmarshal([]byte(text), &document))
		return schema.Validate(document)
	}
	manual, err := os.ReadFile("docs/platform-file.md")
	kubetest.Must(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(apiVersion.*?)```").FindStringSubmatch(string(manual))[1]
	kubetest.Must(t, validate(example))
	_, _, err = Parse("the manual's example", []byte(example))
	kubetest.Must(t, err)
	kubetest.Must(t, validate(head+"packages:\n  db:\n  web: {version: 1.2}"))
	kubetest.Says(t, validate(head+"packages: {web: {valeus: []}}"), "valeus")
}
