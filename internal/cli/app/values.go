package app

import (
	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/content/values/edit"
)

// AddValues declares the flags that edit values. prefix is what their arguments may start with.
func AddValues(cmd *cobra.Command, to *edit.Edit, prefix string) {
	flags := cmd.Flags()
	flags.StringArrayVar(&to.Set, "set", nil, "set a value: `"+prefix+"PATH=VALUE` (repeatable)")
	flags.StringArrayVar(&to.SetString, "set-string", nil, "set a value to text: `"+prefix+"PATH=VALUE` (repeatable)")
	flags.StringArrayVar(&to.SetJSON, "set-json", nil, "set a value to JSON: `"+prefix+"PATH=JSON` (repeatable)")
	flags.StringArrayVar(&to.SetFile, "set-file", nil, "set a value to the text of a file: `"+prefix+"PATH=FILE` (repeatable)")
	flags.StringArrayVar(&to.SetLiteral, "set-literal", nil, "set a value to text, commas and all: `"+prefix+"PATH=TEXT` (repeatable)")
	flags.StringArrayVarP(&to.Files, "values", "f", nil, "set the values in `"+prefix+"FILE`, or - for standard input (repeatable)")
	flags.StringArrayVar(&to.Unset, "unset", nil, "remove a value that was set: `"+prefix+"PATH` (repeatable)")
}

// EditValues applies the flags to the values of the component with that name, which are JSON or empty.
func EditValues(change *edit.Edit, name string, earlier []byte, warn func(string)) (map[string]any, error) {
	spec := &api.PackageSpec{Components: map[string]api.ComponentOverride{name: {Values: &apiextensionsv1.JSON{Raw: earlier}}}}
	warnings, err := change.Apply(spec, &api.Variant{Components: []api.Component{{Name: name, Install: &api.Install{}}}})
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		warn(warning)
	}
	inline, err := values.Inline(spec.Components[name])
	return values.ApplyNullPaths(inline, spec.Components[name].NullPaths), err
}
