package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Local content is stored in Secrets, since manifests may hold some. Each package has a copy of its own, so that it can go with that.
const (
	// MaxChartSize is the size of the largest archive that is stored.
	MaxChartSize = 16 << 20
	partSize     = 900 << 10

	chartSecretType = "kubepkg.dev/chart.v1"
	chartKey        = "archive"
	labelChart      = "kubepkg.dev/chart"
	labelChartOf    = "kubepkg.dev/chart-of"
	labelPart       = "kubepkg.dev/part"
)

// ErrChartNotStored says that the cluster lacks some or all of a chart.
var ErrChartNotStored = errors.New("it is not stored in the cluster")

// shortDigest fits a label.
func shortDigest(digest string) string {
	return fmt.Sprintf("%.40s", strings.TrimPrefix(digest, "sha256:"))
}

func (s *Store) chartSelector(more labels.Set) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: labels.Merge(more, labels.Set{release.LabelGroup: s.Group}).String()}
}

// ChartSecrets are those in which an archive is stored for a package.
func ChartSecrets(group, pkg string, tgz []byte) (secrets []*corev1.Secret) {
	digest := shortDigest(api.Digest(tgz))
	for i, part := range slices.Collect(slices.Chunk(tgz, partSize)) {
		secrets = append(secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprintf("chart.%s.%.16s.%d.%s", pkg, digest, i, group), Namespace: Namespace,
				Labels: map[string]string{release.LabelGroup: group, labelChart: digest, labelChartOf: pkg, labelPart: strconv.Itoa(i)},
			},
			Type: chartSecretType, Immutable: new(true), Data: map[string][]byte{chartKey: part},
		})
	}
	return secrets
}

// SaveChart stores an archive for a package. Parts that are there already stay as they are.
func (s *Store) SaveChart(ctx context.Context, pkg string, tgz []byte) error {
	if err := kube.Each(ChartSecrets(s.Group, pkg, tgz), func(_ int, secret *corev1.Secret) error { return s.saveContent(ctx, secret) }); err != nil {
		return fmt.Errorf("store the chart of %s: %w", pkg, err)
	}
	return nil
}

// SaveValues stores a package's decrypted values under the name that api.StoredValues gives. They go as its local content does.
func (s *Store) SaveValues(ctx context.Context, pkg string, ref api.ValuesReference, document []byte) error {
	err := s.saveContent(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: ref.Name, Labels: map[string]string{release.LabelGroup: s.Group, labelChart: ref.StoredDigest(pkg), labelChartOf: pkg}},
		Immutable:  new(true), Data: map[string][]byte{api.DefaultValuesKey: document},
	})
	if err != nil {
		return fmt.Errorf("store the secrets of %s: %w", pkg, err)
	}
	return nil
}

func (s *Store) saveContent(ctx context.Context, secret *corev1.Secret) error {
	err := InNamespace(ctx, s.Cluster, func() error {
		_, err := s.Cluster.Typed.CoreV1().Secrets(Namespace).Create(ctx, secret, metav1.CreateOptions{FieldManager: kube.FieldManager})
		return client.IgnoreAlreadyExists(err)
	})
	if apierrors.IsForbidden(err) {
		return hint.With(err, "local content and encrypted files take the rights to create, list and delete Secrets in %s", Namespace)
	}
	return err
}

// StoredChart returns the archive with a digest, from any package that has all of it.
func (s *Store) StoredChart(ctx context.Context, digest string) ([]byte, error) {
	list, err := s.Cluster.Typed.CoreV1().Secrets(Namespace).List(ctx, s.chartSelector(labels.Set{labelChart: shortDigest(digest)}))
	if err != nil {
		return nil, err
	}
	parts := make([][]byte, MaxChartSize/partSize+1)
	for _, secret := range list.Items {
		if i, err := strconv.Atoi(secret.Labels[labelPart]); err == nil && i >= 0 && i < len(parts) {
			parts[i] = secret.Data[chartKey]
		}
	}
	if tgz := bytes.Join(parts, nil); api.Digest(tgz) == digest {
		return tgz, nil
	}
	return nil, ErrChartNotStored
}

// DeleteContent deletes the archives and the values of a package: those with one of some digests, or all if none is given.
func (s *Store) DeleteContent(ctx context.Context, pkg string, digests ...string) error {
	secrets := s.Cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(Namespace)
	list, err := secrets.List(ctx, s.chartSelector(labels.Set{labelChartOf: pkg}))
	if err == nil {
		err = kube.Each(list.Items, func(_ int, secret metav1.PartialObjectMetadata) error {
			if len(digests) > 0 && !slices.ContainsFunc(digests, func(digest string) bool { return shortDigest(digest) == secret.Labels[labelChart] }) {
				return nil
			}
			return client.IgnoreNotFound(secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{}))
		})
	}
	if err != nil {
		return fmt.Errorf("delete the stored charts of %s: %w", pkg, err)
	}
	return nil
}
