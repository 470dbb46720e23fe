package helmchart

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"helm.sh/helm/v3/pkg/chart"

	contentchart "github.com/kubepkg/kubepkg/internal/install/content/chart"
)

const schemaURL = "file:///values.schema.json"

type valuesSchema struct {
	*jsonschema.Schema
	// skipped is an outside reference that was not followed, if there was one.
	skipped string
}

// validate checks values against the schemas of a chart and its subcharts; prefix is the path to them.
func (renderer *Renderer) validate(c *chart.Chart, values map[string]any, prefix string) (warnings []string, err error) {
	var errs []error
	if len(c.Schema) > 0 {
		schema, err := renderer.schema(c.Schema)
		if err != nil {
			return nil, fmt.Errorf("values.schema.json of chart %s: %w", c.Name(), err)
		}
		if schema.skipped != "" {
			warnings = append(warnings, fmt.Sprintf("the values schema of chart %s refers to %s, which no index pins, so that part is not checked", c.Name(), schema.skipped))
		}
		if err := schema.Validate(contentchart.HelmNumbers(values)); err != nil {
			found := violations(err, prefix)
			slices.Sort(found)
			errs = append(errs, fmt.Errorf("the values do not fit the schema of chart %s: %s", c.Name(), strings.Join(slices.Compact(found), "; ")))
		}
	}
	for _, subchart := range c.Dependencies() {
		if inner, isMap := values[subchart.Name()].(map[string]any); isMap {
			more, err := renderer.validate(subchart, inner, prefix+subchart.Name()+".")
			warnings, errs = append(warnings, more...), append(errs, err)
		}
	}
	return warnings, errors.Join(errs...)
}

func violations(err error, prefix string) []string {
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		return []string{err.Error()}
	}
	if len(invalid.Causes) == 0 {
		where := strings.TrimSuffix(prefix+strings.Join(invalid.InstanceLocation, "."), ".")
		return []string{strings.TrimPrefix(where+": "+invalid.ErrorKind.LocalizedString(message.NewPrinter(language.English)), ": ")}
	}
	var found []string
	for _, cause := range invalid.Causes {
		found = append(found, violations(cause, prefix)...)
	}
	return found
}

// schema compiles a values schema without loading anything. Helm would fetch what it refers to,
// from the network or from this machine's files.
func (renderer *Renderer) schema(text []byte) (*valuesSchema, error) {
	key := sha256.Sum256(text)
	if known, found := renderer.schemas.Get(key); found {
		return known.(*valuesSchema), nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	schema := &valuesSchema{}
	schema.Schema, err = compileSchema(document)
	var outside *jsonschema.LoadURLError
	if errors.As(err, &outside) {
		dropOutsideReferences(document, outside.URL)
		schema.skipped = outside.URL
		schema.Schema, err = compileSchema(document)
	}
	if err != nil {
		return nil, err
	}
	renderer.schemas.Add(key, schema)
	return schema, nil
}

func compileSchema(document any) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

// dropOutsideReferences removes each $ref to another document, and a $schema that names the draft at unknownURL.
func dropOutsideReferences(node any, unknownURL string) {
	switch node := node.(type) {
	case []any:
		for _, inner := range node {
			dropOutsideReferences(inner, unknownURL)
		}
	case map[string]any:
		for key, inner := range node {
			target, isText := inner.(string)
			if isText && (key == "$ref" && !strings.HasPrefix(target, "#") || key == "$schema" && strings.HasPrefix(target, unknownURL)) {
				delete(node, key)
			}
			dropOutsideReferences(inner, unknownURL)
		}
	}
}
