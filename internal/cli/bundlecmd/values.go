package bundlecmd

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/content/values/edit"
	"github.com/kubepkg/kubepkg/internal/sbom"
)

var valuesTarget = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]+)(?:/([\w.-]+))?:(.+)$`)

// giveValues lays files over the values that the packages' charts are rendered with. A file that
// names no package is for all charts, as a cluster's platform values are.
func giveValues(packages []sbom.Package, arguments []string, warn func(string)) error {
	for _, argument := range arguments {
		name, component, file := "", "", argument
		if match := valuesTarget.FindStringSubmatch(argument); match != nil {
			name, component, file = match[1], match[2], match[3]
		}
		change, given := &edit.Edit{Files: []string{file}, Stdin: os.Stdin}, false
		for i := range packages {
			p := &packages[i]
			if name != "" && p.Source.Name != name {
				continue
			}
			for _, c := range p.Source.Spec.Variant(p.Variant).Components {
				if c.Install == nil || component != "" && c.Name != component {
					continue
				}
				if err := editValues(p, c.Name, change, warn); err != nil {
					return err
				}
				given = true
			}
		}
		if !given {
			return hint.With(fmt.Errorf("--values %s matches no chart in the bundle", argument), "name a package that has charts, as in --values PACKAGE:%s", file)
		}
	}
	return nil
}

func editValues(p *sbom.Package, component string, change *edit.Edit, warn func(string)) error {
	edited, err := app.EditValues(change, component, p.Passed[component], warn)
	if err != nil {
		return err
	}
	passed := map[string]json.RawMessage{}
	maps.Copy(passed, p.Passed)
	passed[component], err = values.Encode(edited)
	p.Passed = passed
	return err
}
