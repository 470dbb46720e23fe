package api_test

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// Building controller-gen takes minutes, so these tests compare what it wrote with the types themselves.

const regenerate = "; run `make generate`"

func kinds() map[string]reflect.Type {
	scheme := runtime.NewScheme()
	api.AddToScheme(scheme, api.DefaultGroup)
	all := maps.Clone(scheme.KnownTypes(api.GroupVersion(api.DefaultGroup)))
	maps.DeleteFunc(all, func(_ string, typ reflect.Type) bool { return !isOurs(typ) })
	return all
}

func isOurs(typ reflect.Type) bool { return typ.PkgPath() == reflect.TypeFor[api.Package]().PkgPath() }

// comments gives the comment of each TYPE and TYPE.FIELD.
func comments(t *testing.T) map[string]string {
	files, err := filepath.Glob("*.go")
	kubetest.Must(t, err)
	all := map[string]string{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		kubetest.Must(t, err)
		for _, declaration := range file.Decls {
			group, ok := declaration.(*ast.GenDecl)
			if !ok || group.Tok != token.TYPE {
				continue
			}
			typ := group.Specs[0].(*ast.TypeSpec)
			all[typ.Name.Name] = group.Doc.Text()
			if structure, ok := typ.Type.(*ast.StructType); ok {
				for _, field := range structure.Fields.List {
					for _, name := range field.Names {
						all[typ.Name.Name+"."+name.Name] = field.Doc.Text()
					}
				}
			}
		}
	}
	return all
}

type schemaCheck struct {
	*testing.T
	comments map[string]string
}

func (c schemaCheck) same(path, what, inCRD, inGo string) {
	if inCRD != inGo {
		c.Errorf("%s: the CRD has the %s %q, and Go %q"+regenerate, path, what, inCRD, inGo)
	}
}

var schemaTypes = map[reflect.Kind]string{
	reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int32: "integer", reflect.Int64: "integer",
	reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
}

// value compares a schema with a type, and with the comment of the field that has the type.
func (c schemaCheck) value(path string, schema *apiextensionsv1.JSONSchemaProps, typ reflect.Type, comment string) {
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	if strings.Contains(comment, "validation:Schemaless") {
		return
	}
	if isOurs(typ) {
		comment += c.comments[typ.Name()]
	}
	c.same(path, "rules", rulesIn(schema), rulesOf(comment))
	if typ.Kind() == reflect.Struct && !isOurs(typ) {
		return
	}
	c.same(path, "type", schema.Type, schemaTypes[typ.Kind()])
	switch {
	case typ.Kind() == reflect.Slice && schema.Items != nil:
		itemMarkers := strings.Join(regexp.MustCompile(`validation:items:.*\n`).FindAllString(comment, -1), "")
		c.value(path+"[]", schema.Items.Schema, typ.Elem(), strings.ReplaceAll(itemMarkers, "validation:items:", "validation:"))
	case typ.Kind() == reflect.Map && schema.AdditionalProperties != nil:
		c.value(path+".*", schema.AdditionalProperties.Schema, typ.Elem(), "")
	case typ.Kind() == reflect.Struct:
		c.fields(path, schema, typ)
	}
}

func (c schemaCheck) fields(path string, schema *apiextensionsv1.JSONSchemaProps, typ reflect.Type) {
	var names, required []string
	for _, field := range reflect.VisibleFields(typ) {
		owner := typ
		if len(field.Index) > 1 {
			owner = typ.Field(field.Index[0]).Type
		}
		if field.Anonymous && !isOurs(field.Type) {
			names = []string{"apiVersion", "kind", "metadata"}
		}
		if field.Anonymous || !isOurs(owner) {
			continue
		}
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		comment := c.comments[owner.Name()+"."+field.Name]
		if names = append(names, name); options == "" && !strings.Contains(comment, "+optional") {
			required = append(required, name)
		}
		if property, ok := schema.Properties[name]; ok {
			if prose, _, _ := strings.Cut("\n"+comment, "\n+"); strings.TrimSpace(prose) != "" {
				c.same(path+"."+name, "description", property.Description, strings.TrimSpace(prose))
			}
			c.value(path+"."+name, &property, field.Type, comment)
		}
	}
	c.same(path, "fields", sorted(slices.Collect(maps.Keys(schema.Properties))), sorted(names))
	c.same(path, "required fields", sorted(schema.Required), sorted(required))
}

func sorted(words []string) string { return strings.Join(slices.Sorted(slices.Values(words)), " ") }

var ruleMarker = regexp.MustCompile("(?m)validation:(Enum|Pattern|Minimum|MinItems|MaxItems|XValidation:rule)=`?(.*?)`?$")

// rulesOf and rulesIn write the validation of a comment and of a schema in one way.
func rulesOf(comment string) string {
	var rules []string
	for _, marker := range ruleMarker.FindAllStringSubmatch(comment, -1) {
		rules = append(rules, marker[1]+"="+marker[2])
	}
	return sorted(rules)
}

func rulesIn(schema *apiextensionsv1.JSONSchemaProps) string {
	var rules, choices []string
	for _, choice := range schema.Enum {
		choices = append(choices, strings.Trim(string(choice.Raw), `"`))
	}
	for name, value := range map[string]string{
		"Enum": strings.Join(choices, ";"), "Pattern": schema.Pattern, "Minimum": number(schema.Minimum), "MinItems": number(schema.MinItems), "MaxItems": number(schema.MaxItems),
	} {
		if value != "" {
			rules = append(rules, name+"="+value)
		}
	}
	for _, rule := range schema.XValidations {
		rules = append(rules, fmt.Sprintf("XValidation:rule=%q,message=%q", rule.Rule, rule.Message))
	}
	return sorted(rules)
}

func number[T int64 | float64](n *T) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

func TestTheCRDsAreCurrent(t *testing.T) {
	crds, err := api.CRDs(api.DefaultGroup)
	kubetest.Must(t, err)
	check, types := schemaCheck{t, comments(t)}, kinds()
	if 2*len(crds) != len(types) {
		t.Fatalf("there are %d CRDs for %d kinds and lists"+regenerate, len(crds), len(types))
	}
	for _, crd := range crds {
		kind := crd.Spec.Names.Kind
		check.value(kind, crd.Spec.Versions[0].Schema.OpenAPIV3Schema, types[kind], "")
	}
}

// sharedMemory returns the path of a pointer, slice or map of ours that two values share, or "".
func sharedMemory(path string, a, b reflect.Value) (shared string) {
	switch a.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		// All values without a size have one address.
		if a.Pointer() == b.Pointer() && a.Type().Elem().Size() > 0 && !a.IsNil() {
			return path
		}
	}
	switch a.Kind() {
	case reflect.Pointer:
		return sharedMemory(path, a.Elem(), b.Elem())
	case reflect.Slice:
		return sharedMemory(path+"[]", a.Index(0), b.Index(0))
	case reflect.Map:
		return sharedMemory(path+".*", a.MapIndex(a.MapKeys()[0]), b.MapIndex(a.MapKeys()[0]))
	case reflect.Struct:
		for field := range a.Type().Fields() {
			if field.IsExported() && !field.Anonymous {
				shared = cmp.Or(shared, sharedMemory(path+"."+field.Name, a.FieldByIndex(field.Index), b.FieldByIndex(field.Index)))
			}
		}
	}
	return shared
}

func TestTheDeepCopiesAreCurrent(t *testing.T) {
	for kind, typ := range kinds() {
		original := reflect.New(typ).Interface().(runtime.Object)
		randfill.New().NilChance(0).NumElements(1, 1).Funcs(func(at *metav1.Time, _ randfill.Continue) { *at = metav1.Now() }).Fill(original)
		copied := original.DeepCopyObject()
		if !reflect.DeepEqual(original, copied) {
			t.Errorf("the copy of a %s differs"+regenerate, kind)
		} else if path := sharedMemory(kind, reflect.ValueOf(original), reflect.ValueOf(copied)); path != "" {
			t.Errorf("a copy shares %s with its original"+regenerate, path)
		}
	}
}
