package chart

import (
	"encoding/json"
	"reflect"
	"strings"
	_ "unsafe" // It allows go:linkname.

	"github.com/BurntSushi/toml"
	_ "github.com/Masterminds/sprig/v3" // It fills templateFuncs.
	"sigs.k8s.io/yaml"
)

// templateFuncs is Sprig's table of functions, which Helm's engine copies for each rendering. Helm 3 has no
// other way to add a function; Helm 4 has Engine.CustomTemplateFuncs.
//
//go:linkname templateFuncs github.com/Masterminds/sprig/v3.genericMap
var templateFuncs map[string]any

// byExactType are the functions that compute with a number, or that look at its type and not only at its kind.
var byExactType = []string{
	"int", "int64", "float64", "add", "add1", "sub", "div", "mod", "mul", "max", "min", "biggest",
	"addf", "add1f", "subf", "divf", "mulf", "maxf", "minf", "ceil", "floor", "round", "slice", "mustSlice",
	"typeOf", "typeIs", "typeIsLike", "deepEqual", "has", "mustHas",
}

// The table is changed here, before any goroutine can render.
func init() {
	templateFuncs["mustToYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	templateFuncs["mustToJson"] = func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	}
	templateFuncs["mustToToml"] = func(value any) (string, error) {
		text, err := toml.Marshal(value)
		return string(text), err
	}
	for _, name := range byExactType {
		templateFuncs[name] = withHelmNumbers(templateFuncs[name])
	}
}

// withHelmNumbers wraps a function so that its arguments pass through HelmNumbers.
func withHelmNumbers(function any) any {
	inner := reflect.ValueOf(function)
	call := inner.Call
	if inner.Type().IsVariadic() {
		call = inner.CallSlice
	}
	return reflect.MakeFunc(inner.Type(), func(arguments []reflect.Value) []reflect.Value {
		for i, argument := range arguments {
			if value := argument.Interface(); value != nil {
				arguments[i] = reflect.ValueOf(HelmNumbers(value))
			}
		}
		return call(arguments)
	}).Interface()
}
