package claims

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// heldError says that a planned release has an object of a Helm release which is no package's.
type heldError struct {
	key    object.Key
	holder release.Ref
	wanted claim
}

func (e *heldError) Error() string {
	return fmt.Sprintf("%s belongs to the Helm release %s", e.key, e.holder)
}

// adoption is the command that takes over what is in the claim's way. Without a version it takes the one
// that already runs. For a package that has a Package it would keep to that one's version, so the wanted one is named.
// So is that of an own chart which has no release to take the version from.
func (c claim) adoption() string {
	if c.by.Target.FromPlatform {
		return "kubepkg apply --adopt" + environmentFlag(c.by.Target.Package)
	}
	if c.by.Record.Package == nil && (c.Current != nil || c.by.Target.Source.OwnChart() == nil) {
		return "kubepkg adopt " + c.by.Target.ArgumentWithoutVersion()
	}
	return "kubepkg adopt " + c.by.Target.Argument()
}

func environmentFlag(pkg *api.Package) string {
	if environment := pkg.Annotations[api.AnnotationEnvironment]; environment != "default" {
		return " --env " + hint.Word(environment)
	}
	return ""
}

// Advise adds a next step to those of one change's problems that come from MayTake and name a Helm release.
// It needs them all, since an adoption that leaves out one of those releases is refused again.
func (l *Ledger) Advise(problems []error) []error {
	var held []*heldError
	for _, problem := range problems {
		if e, is := errors.AsType[*heldError](problem); is {
			held = append(held, e)
		}
	}
	if len(held) == 0 {
		return problems
	}
	nextStep := "no component can take that release over: switch the object off or rename it, through the values of the release or of the package"
	if wanted := held[0].wanted; wanted.by.Target.FromPlatform {
		nextStep = fmt.Sprintf("to take that release over, give the package its namespace and releaseName in the platform file, and run `%s`", wanted.adoption())
	} else if command := l.adoptionOf(held); command != "" {
		nextStep = "adopt the existing objects with `" + command + "`"
	}
	advised := slices.Clone(problems)
	for i, problem := range advised {
		if _, is := errors.AsType[*heldError](problem); is {
			advised[i] = hint.With(problem, "%s", nextStep)
		}
	}
	return advised
}

// adoptionOf gives the command that makes each holder the release of the component that wants its objects.
// It returns "" if holders and components do not pair off.
func (l *Ledger) adoptionOf(held []*heldError) string {
	by := held[0].wanted.by
	holders, components := map[string]release.Ref{}, map[release.Ref]string{}
	for ref, own := range l.releases {
		// A component that has a release goes on with it.
		if own.by.Package == by.Package && own.Current != nil && own.Current.Status != release.Uninstalled {
			holders[own.Component], components[ref] = ref, own.Component
		}
	}
	for _, e := range held {
		holder, hasHolder := holders[e.wanted.Component]
		component, hasComponent := components[e.holder]
		if e.wanted.Hook || hasHolder && holder != e.holder || hasComponent && component != e.wanted.Component {
			return ""
		}
		holders[e.wanted.Component], components[e.holder] = e.holder, e.wanted.Component
	}
	command := "kubepkg adopt " + by.Target.Argument()
	for _, component := range slices.Sorted(maps.Keys(holders)) {
		if _, ours := l.state.Releases[holders[component]]; !ours && !l.releases[holders[component]].Hook {
			command += fmt.Sprintf(" --component %s=%s", component, holders[component])
		}
	}
	return command
}
