package app

import (
	"context"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/platform"
)

// ParseRequest reads NAME[@CONSTRAINT].
func ParseRequest(request string) (name, constraint string, err error) {
	if platform.IsReference(request) {
		return "", "", hint.With(Usagef("%s is a chart, and this command takes the name of a package", artifact.Redact(request)),
			"install, plan, adopt, show and sbom take charts")
	}
	name, constraint, constrained := strings.Cut(request, "@")
	if name == "" {
		return "", "", Usagef("%q names no package: write NAME or NAME@CONSTRAINT", request)
	}
	if _, err := semver.NewConstraint(constraint); constrained && (err != nil || strings.TrimSpace(constraint) == "") {
		return "", "", hint.With(Usagef("%q is not a version constraint", constraint), "write one such as %s@1.2.3, %[1]s@~1.2 or '%[1]s@>=1.2 <2'", name)
	}
	return name, constraint, nil
}

// CompleteInstalled completes the names of the installed packages.
func (e *Env) CompleteInstalled(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), CompletionTimeout)
	defer cancel()
	var matches []cobra.Completion
	if from, err := e.Store(); err == nil {
		packages, _ := from.Packages(ctx) // A shell has no place for an error.
		for _, pkg := range packages {
			if strings.HasPrefix(pkg.Name, typed) {
				matches = append(matches, pkg.Name)
			}
		}
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}
