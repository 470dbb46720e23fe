package edit

import (
	"fmt"
	"strings"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// checkIsValues refuses the files that people give as -f by mistake. A chart would ignore a manifest, and would take
// the cipher text of an encrypted file for its passwords.
func checkIsValues(file string, table map[string]any) error {
	apiVersion, _ := table["apiVersion"].(string)
	kind, _ := table["kind"].(string)
	group, _, _ := strings.Cut(apiVersion, "/")
	isOurs := kind == "Package" || kind == "PackageSource" || kind == "Repository"
	sops, _ := table["sops"].(map[string]any)
	switch {
	case sops["mac"] != nil:
		return hint.With(fmt.Errorf("%s is encrypted with sops, and -f would store its cipher text as values", file),
			"put it into a Secret with `sops decrypt %s | kubectl -n NAMESPACE create secret generic NAME --from-file=values.yaml=/dev/stdin`, and name that in the Package's valuesFrom", file)
	case isOurs && strings.Contains(group, ".") && table["metadata"] != nil:
		return hint.With(fmt.Errorf("%s is a %s manifest, and here -f takes a chart's values", file, kind), "apply it with `kubepkg apply -f %s`", file)
	}
	return nil
}
