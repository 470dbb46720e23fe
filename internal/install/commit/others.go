package commit

import (
	"bytes"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/journal"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// writeOthers stores the Repositories and the hand-written sources of `apply -f`.
func writeOthers(ctx context.Context, on *store.Store, p *plan.Plan, warn func(string)) error {
	for _, repository := range p.Others.Repositories {
		if err := writeRepository(ctx, on, repository); err != nil {
			return err
		}
	}
	return kube.Each(p.Others.Sources, func(_ int, wanted *api.PackageSource) error {
		source, err := writeSource(ctx, on, p.State.Record(wanted.Name).Source, wanted, nil)
		if err != nil {
			return err
		}
		if err := journal.ReportSource(ctx, on, source); err != nil && ctx.Err() == nil {
			warn(err.Error())
		}
		return context.Cause(ctx)
	})
}

func writeRepository(ctx context.Context, on *store.Store, wanted *api.Repository) error {
	if wanted.UID == "" {
		return on.Create(ctx, wanted.DeepCopy())
	}
	// Update skips a write that changes nothing. Starting from an empty spec makes sure that this one is made.
	_, err := store.Update(ctx, on, &api.Repository{ObjectMeta: wanted.ObjectMeta}, func(repository *api.Repository) {
		repository.Spec, repository.Labels, repository.Annotations = wanted.Spec, wanted.Labels, wanted.Annotations
	})
	return err
}

func pruneOthers(ctx context.Context, on *store.Store, others *intent.Others) error {
	for _, source := range others.PrunedSources {
		// If a repository's version has just replaced the hand-written source, it must stay.
		current := &api.PackageSource{}
		err := on.Client.Get(ctx, client.ObjectKeyFromObject(source), current)
		if err == nil && current.HandWritten() {
			err = on.Delete(ctx, source)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return kube.Each(others.PrunedRepositories, func(_ int, repository *api.Repository) error { return on.Delete(ctx, repository) })
}

// createSecret never overwrites a Secret. One with the same content is the work of a request whose reply was lost.
func createSecret(ctx context.Context, on *store.Store, pkg string, wanted intent.ValuesSecret) error {
	if ref := (api.ValuesReference{Namespace: wanted.Namespace, Name: wanted.Name}); ref.StoredDigest(pkg) != "" {
		return on.SaveValues(ctx, pkg, ref, wanted.Document)
	}
	secrets := on.Cluster.Typed.CoreV1().Secrets(wanted.Namespace)
	_, err := secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: wanted.Name}, Data: map[string][]byte{api.DefaultValuesKey: wanted.Document},
	}, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if apierrors.IsAlreadyExists(err) {
		if live, readErr := secrets.Get(ctx, wanted.Name, metav1.GetOptions{}); readErr == nil && bytes.Equal(live.Data[api.DefaultValuesKey], wanted.Document) {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("create the Secret %s/%s: %w", wanted.Namespace, wanted.Name, err)
	}
	return nil
}
