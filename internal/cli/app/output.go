package app

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

// Format is the value of -o on a command that reports. The zero value is text for people.
type Format string

// The formats for programs.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// AddOutput declares -o.
func AddOutput(cmd *cobra.Command, format *Format) {
	cmd.Flags().VarP(format, "output", "o", "print json or yaml instead of text")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *Format) String() string { return string(*f) }

// Type names the value in help.
func (f *Format) Type() string { return "format" }

// Set takes the flag's value.
func (f *Format) Set(value string) error {
	switch Format(value) {
	case JSON, YAML:
		*f = Format(value)
	case "text", "table":
		*f = ""
	default:
		return errors.New("use json or yaml")
	}
	return nil
}

// Report prints value in the format, or calls text if there is none.
func Report[T any](env *Env, format Format, value T, text func()) error {
	switch format {
	case JSON:
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(value)
		env.Out.Printf("%s", ui.InJSON(encoded.String()))
		return err
	case YAML:
		data, err := yamlfile.Marshal(value)
		if err == nil {
			_, err = env.Out.Write(data)
		}
		return err
	}
	text()
	return nil
}
