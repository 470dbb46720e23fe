package pkgcmd

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api/manifest"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
)

// readManifests reads what `apply -f` names.
func readManifests(env *app.Env, paths []string, prune bool) (*intent.Manifests, error) {
	options := manifest.Options{Group: env.Group}
	set, err := manifest.Load(options, slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == "-" })...)
	if err != nil {
		return nil, err
	}
	if slices.Contains(paths, "-") {
		const name = "standard input"
		data, err := yamlfile.ReadAll(name, os.Stdin)
		if err != nil {
			return nil, err
		}
		piped, err := manifest.Parse(name, data, options)
		if err != nil {
			return nil, err
		}
		set = manifest.Join(set, piped)
	}
	if prune && len(set.Unread) > 0 {
		return nil, unreadError(set.Unread)
	}
	warnOfPassedOver(env, set)
	// With --prune, a wrong path would otherwise remove the whole platform.
	if len(set.Packages)+len(set.Sources)+len(set.Repositories) == 0 {
		return nil, hint.With(fmt.Errorf("%s has no Package, PackageSource or Repository of the API group %s", strings.Join(paths, ", "), env.Group),
			"check the path and --api-group; to remove packages, use `kubepkg remove`")
	}
	manifests := &intent.Manifests{}
	var errs [3]error
	manifests.Packages, errs[0] = distinct(manifest.KindPackage, set.Packages)
	manifests.Sources, errs[1] = distinct(manifest.KindSource, set.Sources)
	manifests.Repositories, errs[2] = distinct(manifest.KindRepository, set.Repositories)
	return manifests, errors.Join(errs[:]...)
}

// unreadError refuses to prune, since a package whose manifest was not read would count as dropped.
func unreadError(unread []*yamlfile.Error) error {
	const named = 10
	var errs []error
	for _, problem := range unread[:min(len(unread), named)] {
		errs = append(errs, problem)
	}
	if more := len(unread) - named; more > 0 {
		errs = append(errs, fmt.Errorf("and %d more", more))
	}
	return fmt.Errorf("--prune needs every manifest to be read: %w", errors.Join(errs...))
}

// warnOfPassedOver gives one warning for each place that apply does not use, and one for each file of other groups' objects.
func warnOfPassedOver(env *app.Env, set *manifest.Set) {
	warned := map[yamlfile.Position]bool{}
	for _, warning := range set.Warnings {
		warned[warning.Position] = true
		env.Warn(warning.String())
	}
	for _, problem := range set.Unread {
		if !warned[problem.Position] {
			env.Warn(problem.Error() + ", so it is skipped")
		}
	}
	for _, skipped := range set.Skipped {
		if kind := skipped.Object.Kind; kind != "Lock" && kind != "Plan" {
			env.Warn(fmt.Sprintf("%s: apply skips this %s; use kubectl for it", skipped.Position, kind))
		}
	}
	counts := map[string]int{}
	for _, foreign := range set.Foreign {
		counts[foreign.File]++
	}
	for _, first := range set.Foreign {
		what := "this " + first.Object.Kind + "; use kubectl for it"
		if more := counts[first.File] - 1; more < 0 {
			continue
		} else if more > 0 {
			what = fmt.Sprintf("this %s and %d more in the file; use kubectl for them", first.Object.Kind, more)
		}
		delete(counts, first.File)
		env.Warn(fmt.Sprintf("%s: apply skips %s", first.Position, what))
	}
}

func distinct[T any, P interface {
	*T
	metav1.Object
}](kind string, items []manifest.Item[T]) ([]*T, error) {
	var objects []*T
	seen := map[string]yamlfile.Position{}
	for _, item := range items {
		name := P(item.Object).GetName()
		if first, twice := seen[name]; twice {
			return nil, hint.With(fmt.Errorf("%s: the %s %s is also at %s", item.Position, kind, name, first), "keep one of the two")
		}
		seen[name] = item.Position
		objects = append(objects, item.Object)
	}
	return objects, nil
}
