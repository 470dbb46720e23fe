// Package intent decides what each package should be.
//
// A State and a catalog go in, with a person's request (FromRequest, FromRollback) or with nothing but
// the stored Packages (FromStored). A Set of intents comes out, in an order that can be applied, and
// all that follows is the same for the CLI and the operator.
//
// Nothing here reads a cluster or a chart, and no object of the State is changed.
package intent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Op is what is done to a package's releases.
type Op int

// The operations. The zero value writes no release.
const (
	// Leave keeps the releases as they are, because the package is suspended or stays rolled back.
	Leave Op = iota
	// Apply brings the releases to the target.
	Apply
	// Restore brings back an earlier revision.
	Restore
	// Remove uninstalls the package.
	Remove
)

// Intent is what one package should be.
type Intent struct {
	Package string
	Op      Op
	// Record is the package as it was observed.
	Record *state.Record
	// Target is nil for a removal.
	Target *Target
	// Restores is the revision that a Restore brings back.
	Restores *api.PackageRevision
	// After names the packages whose changes must succeed first.
	After []string

	// Reason says why the package is in the plan.
	Reason string
	// HeldBack says why it stays below its newest version.
	HeldBack string
	// Waiting is the upgrade that the operator does not take now.
	Waiting status.Waiting
	// Automatic says that the operator has begun this upgrade by itself, so that its failures are counted.
	// GivenUp says that it has failed, was not undone, and is not tried again.
	Automatic, GivenUp bool
	// Notices are about the target, and Notes about the versions that an upgrade passes. Only a request has them.
	Notices []notice.Notice
	Notes   []notice.ReleaseNote
	// Alternatives also provide the capability that it was chosen for.
	Alternatives []string
	Warnings     []string

	// Locked is the package's entry in the request's lock file, or nil.
	Locked *Locked
	// Adoption says that the request is to take over what already runs.
	Adoption bool
	// Incidental says that only the values passed to the package change, because another one is removed
	// or rolled back. If this cannot be applied, the rest goes ahead without it.
	Incidental bool
	// Disposal is what the request's flags say about the things that the package no longer has.
	Disposal api.Disposal
	// Options are those of the request's flags. RunsWith gives all that are in force.
	Options api.RunOptions
	// Unattended says that the intent is the operator's, so that nobody reviews its plan.
	Unattended bool
}

// Set is what a whole cluster should be.
type Set struct {
	// State is what the intents were made from.
	State *state.State
	// Intents are in an order that can be applied.
	Intents []Intent
	// Settings are what the cluster's should be.
	Settings state.Settings
	// Others are the objects of `apply -f` that belong to no intent.
	Others   Others
	Warnings []string
	// StrictPermissions refuses a package that grants more than it declares, whatever the settings say.
	StrictPermissions bool
	// NotInstalled says that a name to remove is not installed. That is an error only if there is nothing
	// else to do, since running an interrupted removal again must finish it.
	NotInstalled error
	// Steps are set if the request takes several plans. The intents are then those of the first.
	Steps []Step
	// Goal is where the steps end, if Intents are those of the first.
	Goal []Intent
	// Unread are the packages of the solution that get no change, since the user may not read their releases.
	Unread []Intent
}

// Catalog is where packages come from.
type Catalog interface {
	resolve.Catalog
	// Source gives a candidate's PackageSource, marked with where it came from.
	Source(ctx context.Context, candidate resolve.Candidate) (*api.PackageSource, error)
	// AdHoc reports whether the sources were named for this run, in place of the cluster's Repositories.
	AdHoc() bool
}

// Input is what every Set is made from.
type Input struct {
	State   *state.State
	Catalog Catalog
	// Repositories are the cluster's. Only a request with manifests needs them.
	Repositories []api.Repository
	// Upstream has, by package, what was found out about the charts for which the catalog has no other version.
	Upstream map[string]Upstream
	// NotInMirror, if set, picks the choices whose charts the mirror is known to lack.
	NotInMirror func(context.Context, []resolve.Choice) []resolve.Choice
	// Publication, if set, gives what its repository says today of a source's package.
	Publication func(context.Context, *api.PackageSource) (notice.Publication, error)
	// Now is what upgrade windows are held against.
	Now time.Time
	// Offline says that there is no cluster, so the intents will never be stored.
	Offline bool
	// Review says that the intents are only shown, to someone who may have no other right than to read.
	Review bool
}

// Upstream says whether a package that kubepkg cannot move has a newer chart.
type Upstream struct {
	// Latest is the chart's newer version, or "".
	Latest string
	// Advice says how to get there.
	Advice string
	// Err says why that is not known.
	Err error
}

// RefuseUnsigned is the error for something unsigned in a cluster that requires signatures.
func RefuseUnsigned(what string) error {
	return hint.With(fmt.Errorf("nobody has signed %s, and this cluster requires signatures", what),
		"take it from a signed repository, or give --keyring or --cosign-key for a chart; --require-signed=false turns the requirement off")
}

// From is the version that the package leaves, or "" if it has none. That is the last good revision's,
// except that a rollback leaves the newest revision even if it failed.
func (i *Intent) From() string {
	if i.Op == Restore {
		return state.VersionOf(i.Record.Latest())
	}
	if good := i.Record.LastGood(); good != nil {
		return i.Record.SourceOf(good).Spec.VersionOrUnversioned()
	}
	return ""
}

// Source is what runs once the intent is met, or nil for a removal.
func (i *Intent) Source() *api.PackageSource {
	switch {
	case i.Op == Remove:
		return nil
	case i.Op == Restore:
		return i.Record.SourceOf(i.Restores)
	case i.Op == Leave && i.Record.Running() != nil:
		return i.Record.Running()
	}
	return i.Target.Source
}

// Variant is the variant that runs once the intent is met, or the one that is removed.
func (i *Intent) Variant() string {
	switch i.Op {
	case Restore:
		return i.Restores.Spec.Variant
	case Apply:
		return i.Target.Variant
	}
	return i.Record.RunningVariant()
}

// ChangesVersion reports whether the target's version replaces another one.
func (i *Intent) ChangesVersion() bool {
	from := i.From()
	return from != "" && from != i.Target.Source.Spec.VersionOrUnversioned()
}

// RevisionUpToDate reports whether the newest revision has applied the target in full. The releases
// may still differ from it, for example if a Secret that holds values has changed.
func (i *Intent) RevisionUpToDate() bool {
	return i.Op == Apply && i.Record.UpToDate(i.Target.Desired(), i.Target.Variant)
}

// Resumes reports whether the newest revision is an unfinished attempt at the target.
func (i *Intent) Resumes() bool {
	return i.Op == Apply && i.Record.Resumes(i.Target.Desired(), i.Target.Variant)
}

// Goal is equal for two intents of a package that aim at the same.
func (i *Intent) Goal() string {
	if i.Op == Remove {
		return fmt.Sprint("removal ", i.Disposes(), " ", i.Record.Package.Annotations[api.AnnotationNoHooks])
	}
	annotations := i.Target.Package.Annotations
	return strings.Join([]string{
		i.Target.Desired(), i.Target.Variant, annotations[api.AnnotationRollbackTo], annotations[api.AnnotationAdopt],
		i.Target.Source.Annotations[api.AnnotationSkipPlatformValues],
	}, " ")
}

// Label names a component for people. If the change touches only one release, the package's name is enough.
func (i *Intent) Label(component string, releases int) string {
	if i.Op == Restore {
		releases = max(releases, len(i.Restores.Spec.Components))
	}
	if component == "" || releases <= 1 {
		return i.Package
	}
	return i.Package + "/" + component
}

// Warnf adds a warning about the package.
func (i *Intent) Warnf(format string, args ...any) {
	i.Warnings = append(slices.Clip(i.Warnings), i.Package+": "+fmt.Sprintf(format, args...))
}
