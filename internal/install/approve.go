package install

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// approvalSchema is the oldest CRD schema whose operator knows of approvals.
const approvalSchema = 5

// Approval is a version that the operator has been allowed to take.
type Approval struct {
	Package *api.Package
	Version string
	// NoOperator says that none leads just now.
	NoOperator bool
}

// Approve lets the operator upgrade a package to a version, or with "" to the one that waits.
func Approve(ctx context.Context, on *store.Store, catalog intent.Catalog, name, version string) (*Approval, error) {
	observed, err := observe.Records(ctx, on)
	if err != nil {
		return nil, err
	}
	if version, err = intent.Approvable(ctx, intent.Input{State: observed, Catalog: catalog}, name, version); err != nil {
		return nil, err
	}
	if err := lease.RefuseOlderOperator(ctx, on.Cluster, on.Group, approvalSchema, "an approval"); err != nil {
		return nil, err
	}
	holder, unread := lease.Current(ctx, on.Cluster, lease.ApplyName(on.Group))
	leads := holder != nil && holder.Kind == lease.Operator
	pkg, err := store.Update(ctx, on, observed.Record(name).Package, func(pkg *api.Package) {
		metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationApproved, version)
		if noted := pkg.AutoUpgrade(); noted != nil {
			noted.Failures = 0
			pkg.SetAutoUpgrade(*noted)
		}
	})
	return &Approval{Package: pkg, Version: version, NoOperator: !leads && unread == nil}, err
}
