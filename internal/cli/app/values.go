package app

import (
	"github.com/spf13/cobra"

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
	flags.StringArrayVar(&to.Unset, "unset", nil, "forget a value that was set: `"+prefix+"PATH` (repeatable)")
}
