// Package backend is the contract between the engine and whatever makes releases: Helm or Flux.
//
// A Request goes in, and the release's new revision comes out. A backend stores a revision before it
// writes any of its objects, so repeating an interrupted call finishes it. It leaves all waiting, and all
// deleting of objects, to a Supervisor. Backends differ only as their Traits say, and each must pass the
// suite in backendtest.
package backend

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Backend reads and changes releases. Its writing methods are called only under the apply Lease, so a
// pending release was left by a process that died. Each of them finishes what an earlier, killed call
// began, and none returns while a write is in flight.
type Backend interface {
	// Renderer shows what Apply would make.
	content.Renderer
	// Traits says how this backend differs from others.
	Traits() Traits
	// List returns every release that carries the package label, uninstalled ones with a history
	// included, without reading their content. The namespace "" means all.
	List(ctx context.Context, namespace string) ([]release.Summary, error)
	// Get reads a release whoever owns it, at the given revision or else the newest. It returns nil if there is none.
	Get(ctx context.Context, ref release.Ref, revision int) (*release.Release, error)
	// Apply installs or upgrades a release and waits until it is ready. The engine has already checked
	// ownership, so Apply takes over an existing release and existing objects.
	Apply(ctx context.Context, request *Request, supervisor Supervisor) (Result, error)
	// Restore brings back an earlier revision of a release, digest included, from the backend's own records.
	Restore(ctx context.Context, ref release.Ref, revision int, supervisor Supervisor) (Result, error)
	// Uninstall removes a release's objects and waits until they are gone. With keepHistory it can still be restored.
	Uninstall(ctx context.Context, ref release.Ref, keepHistory bool, supervisor Supervisor) error
	// Test runs the test hooks of a release in order, until one fails. It changes no record, and needs no Lease.
	Test(ctx context.Context, ref release.Ref, supervisor HookSupervisor) error
	// Disown takes the package's labels from a release, and leaves it running for another tool to manage.
	Disown(ctx context.Context, ref release.Ref) error
	// Prune trims a release's history to MaxHistory, sparing the revisions in keep. If the release is
	// uninstalled and has none of those, its whole history is deleted.
	Prune(ctx context.Context, ref release.Ref, keep []int) error
}

// MaxHistory is how many revisions of a release are kept, besides those that a PackageRevision names.
const MaxHistory = 20

// HookSupervisor is the part of a Supervisor that running hooks takes.
type HookSupervisor interface {
	// Policy says how the release is to be changed.
	Policy() Policy
	// AwaitHook waits for a chart's hook to finish.
	AwaitHook(ctx context.Context, hook *unstructured.Unstructured) error
	// AwaitGone waits for deleted objects to go.
	AwaitGone(ctx context.Context, objects []*unstructured.Unstructured) error
	// DeleteTransient deletes an object that exists only to be run, if it may go, and reports whether it did.
	DeleteTransient(ctx context.Context, transient prune.Transient) (bool, error)
}

// Supervisor waits and deletes on a backend's behalf.
type Supervisor interface {
	HookSupervisor
	// ApplyCRDs applies a chart's crds/ directory and waits until the kinds are served.
	ApplyCRDs(ctx context.Context, crds []*unstructured.Unstructured, firstInstall bool) error
	// AwaitReady waits for objects, given as the server returned them.
	AwaitReady(ctx context.Context, objects []*unstructured.Unstructured) error
	// AwaitConditions waits for the component's readyWhen. It comes last, as a hook may create the objects
	// that it names.
	AwaitConditions(ctx context.Context) error
	// Delete is given objects that a release gives up. It deletes those that the plan says go, and returns
	// them without waiting.
	Delete(ctx context.Context, from release.Ref, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error)
	// CheckObstacles comes between the hooks and the objects. It fails if the hooks have left in place what the plan could not rule out.
	CheckObstacles(ctx context.Context) error
	// Overcome is given a write that the server has refused. It deletes what is in the way, if that may go, and writes again.
	Overcome(ctx context.Context, write merge.Change, refusal error) (*unstructured.Unstructured, error)
	// Fates says what becomes of the objects that the package gives up.
	Fates() prune.List
}

// Policy is what a person has said about one change of a release. The zero value is the default.
type Policy struct {
	NoHooks bool
	// Replace lets a hook replace what an earlier run of it has left, whatever its delete policy.
	Replace bool
	// Wait says when the objects are waited for. Under Never, a backend still calls AwaitReady, which then returns at once.
	Wait api.WaitMode
	// Images, if set, is applied to what a Restore brings back. A backend that delegates cannot do that.
	Images *release.Relocation
}

// Traits are the ways in which backends differ for the engine, which never tests a backend's name.
type Traits struct {
	// Name is what settings and revisions call the backend.
	Name string
	// Delegates means that another controller writes the release's objects, so kubepkg writes only a description of it.
	Delegates bool
	// FetchesSources means that this controller can fetch a Flux source that kubepkg cannot.
	FetchesSources bool
	// StoresComponent means that the stored description holds the component's settings, so the digest must cover them.
	StoresComponent bool
}

// Request asks a backend to install or upgrade one release.
type Request struct {
	content.Input
	// OwnedCRDs names the CRDs that the package owns. Annotating one at creation saves a second large write.
	OwnedCRDs []string
	// BeforeObjects, if set, is called before anything but the release's record is written. It may block,
	// and its error stops the apply.
	BeforeObjects func() error
	// Planned, if set, is what Render gave for this Input. Apply uses it unless it may be out of date.
	Planned *release.Rendered
}

// MayWriteObjects calls BeforeObjects. The Request may be nil, as it is for a rollback.
func (r *Request) MayWriteObjects() error {
	if r == nil || r.BeforeObjects == nil {
		return nil
	}
	return r.BeforeObjects()
}

// HookError is the failure of one of a chart's hooks.
type HookError struct {
	Event string
	Err   error
}

func (e *HookError) Error() string { return e.Event + " hook: " + e.Err.Error() }
func (e *HookError) Unwrap() error { return e.Err }

// Result describes the revision that a call wrote.
type Result struct {
	Revision int
	Notes    string
}
