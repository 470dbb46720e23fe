package intent

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// UnsafeDowngrade is the revision that the intent would go back from although its version is not rollback-safe, or nil.
func (i *Intent) UnsafeDowngrade() *api.PackageRevision {
	if i.Op != Apply {
		return nil
	}
	return i.Record.UnsafeAbove(i.Target.Source.Spec.Version)
}

// allowDowngrade tells the operator that a person has seen the plan of such a downgrade.
func (i *Intent) allowDowngrade() {
	if i.UnsafeDowngrade() != nil {
		metav1.SetMetaDataAnnotation(&i.Target.Package.ObjectMeta, api.AnnotationAllowDowngrade, i.Target.Source.Spec.Version)
	}
}

// checkDowngrade refuses such a downgrade, unless a person has allowed it or it has already begun.
func (i *Intent) checkDowngrade(rule SetRule) error {
	unsafe := i.UnsafeDowngrade()
	if unsafe == nil || rule.AllowDowngrade {
		return nil
	}
	version := i.Target.Source.Spec.Version
	if i.Target.Package.Annotations[api.AnnotationAllowDowngrade] == version || i.Record.Latest().Spec.Version == version {
		return nil
	}
	return status.WithReason(api.ReasonDowngradeHeldBack, hint.With(fmt.Errorf("it stays at %s and is not downgraded to %s: %w", i.From(), version, unsafeError(i.Package, unsafe)),
		"force it with `kubectl annotate --overwrite package %s %s=%s`", i.Package, api.AnnotationAllowDowngrade, version))
}

func unsafeError(name string, unsafe *api.PackageRevision) error {
	return fmt.Errorf("%s %s is not rollback-safe: going back from it may lose data", name, state.VersionOf(unsafe))
}
