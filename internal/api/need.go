package api

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// ParseNeed reads NAME[@CONSTRAINT], or a capability such as api:cert-manager.io/v1.
func ParseNeed(text string) (Requirement, error) {
	if strings.Contains(text, ":") {
		return Requirement{Capability: text}, nil
	}
	name, constraint, constrained := strings.Cut(text, "@")
	if err := ValidateName(name); err != nil {
		return Requirement{}, hint.With(err, "give the name of a package, as `kubepkg list` shows it")
	}
	if _, err := semver.NewConstraint(constraint); constrained && (err != nil || constraint == "") {
		return Requirement{}, fmt.Errorf("%q is not a version constraint", constraint)
	}
	return Requirement{Package: name, Version: constraint}, nil
}
