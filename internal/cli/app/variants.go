package app

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// Variants is the --variant flag. VARIANT is for all packages that are named, and NAME=VARIANT for one of them.
type Variants struct {
	ofAll  string
	byName map[string]string
}

// Add declares the flag.
func (v *Variants) Add(cmd *cobra.Command) {
	cmd.Flags().Func("variant", "the variant that the named packages run, or one of them, as `[NAME=]VARIANT` (repeatable)", v.set)
}

func (v *Variants) set(text string) error {
	name, variant, named := strings.Cut(text, "=")
	switch {
	case !named:
		v.ofAll = text
	case name == "" || variant == "":
		return errors.New("write VARIANT, or NAME=VARIANT")
	case v.byName == nil:
		v.byName = map[string]string{name: variant}
	default:
		v.byName[name] = variant
	}
	return nil
}

// Of is the variant that a named package is asked to run, or "".
func (v *Variants) Of(name string) string { return cmp.Or(v.byName[name], v.ofAll) }

// Given reports whether the flag asks for anything.
func (v *Variants) Given() bool { return v.ofAll != "" || len(v.byName) > 0 }

// Check refuses a variant for a package that no request names.
func (v *Variants) Check(requests []string) error {
	for _, name := range slices.Sorted(maps.Keys(v.byName)) {
		if !slices.ContainsFunc(requests, func(request string) bool { return request == name || strings.HasPrefix(request, name+"@") }) {
			return hint.With(Usagef("--variant %s=%s is for a package that is not named", name, v.byName[name]), "add %s to the packages", name)
		}
	}
	return nil
}
