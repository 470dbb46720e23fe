package install

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
)

// holdSchema is the oldest CRD schema whose operator knows of holds.
const holdSchema = 4

// SetHeld places or lifts a person's hold on packages, and returns them as they were. It changes none if one is not installed.
func SetHeld(ctx context.Context, on *store.Store, names []string, held bool) ([]*state.Record, error) {
	observed, err := observe.Records(ctx, on)
	if err != nil {
		return nil, err
	}
	records := make([]*state.Record, len(names))
	for i, name := range names {
		if records[i], err = observed.Find(name); err != nil {
			return nil, err
		}
		if held && records[i].Running() == nil {
			return nil, hint.With(fmt.Errorf("%s has no version yet to be held at", name), "see `kubepkg status %s`", name)
		}
	}
	if err := lease.RefuseOlderOperator(ctx, on.Cluster, on.Group, holdSchema, "a hold"); held && err != nil {
		return nil, err
	}
	for _, record := range records {
		_, err := store.Update(ctx, on, record.Package, func(pkg *api.Package) {
			if delete(pkg.Annotations, api.AnnotationHeld); held {
				metav1.SetMetaDataAnnotation(&pkg.ObjectMeta, api.AnnotationHeld, "true")
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}
