// Package pullsecret keeps copies of a cluster's registry login where pods can name it.
//
// The setting NAMESPACE/NAME goes in, and Secrets of that name in other namespaces come out. A Secret that
// kubepkg has not made is never changed, and no copy is ever deleted.
package pullsecret

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// Read returns the Secret that a setting names, or nil for the setting "".
func Read(ctx context.Context, cluster *kube.Cluster, setting string) (*corev1.Secret, error) {
	namespace, name, isSet := strings.Cut(setting, "/")
	if !isSet {
		return nil, nil
	}
	secret, err := cluster.Typed.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, hint.With(fmt.Errorf("the image pull Secret %s does not exist", setting),
			"make it with `kubectl -n %s create secret docker-registry %s --docker-server=HOST --docker-username=USER --docker-password=PASSWORD`", namespace, name)
	case err != nil:
		return nil, fmt.Errorf("read the image pull Secret %s: %w", setting, err)
	case secret.Type != corev1.SecretTypeDockerConfigJson:
		return nil, hint.With(fmt.Errorf("the image pull Secret %s has the type %s, which nodes ignore", setting, secret.Type),
			"name a Secret of the type %s", corev1.SecretTypeDockerConfigJson)
	}
	return secret, nil
}

// Copy makes sure that a namespace has a Secret of the setting's name.
func Copy(ctx context.Context, on *store.Store, setting, namespace string) error {
	original, err := Read(ctx, on.Cluster, setting)
	if original == nil || original.Namespace == namespace {
		return err
	}
	secrets := on.Cluster.Typed.CoreV1().Secrets(namespace)
	live, err := secrets.Get(ctx, original.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		metadata := metav1.ObjectMeta{Name: original.Name, Labels: map[string]string{api.LabelPullSecretOf: on.Group}}
		_, err = secrets.Create(ctx, &corev1.Secret{ObjectMeta: metadata, Type: original.Type, Data: original.Data}, metav1.CreateOptions{FieldManager: kube.FieldManager})
	case err == nil && live.Labels[api.LabelPullSecretOf] == on.Group:
		err = update(ctx, on, live, original)
	case err == nil && live.Type != original.Type && live.Type != corev1.SecretTypeDockercfg:
		err = hint.With(errors.New("another Secret there has its name, and is no registry login"), "give the image pull Secret another name")
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("copy the image pull Secret to the namespace %s: %w", namespace, err)
	}
	return nil
}

// Refresh gives all copies the content that the original has now.
func Refresh(ctx context.Context, on *store.Store, setting string) error {
	original, err := Read(ctx, on.Cluster, setting)
	if original == nil {
		return err
	}
	ours := kube.Named(original.Name)
	ours.LabelSelector = api.LabelPullSecretOf + "=" + on.Group
	copies, err := on.Cluster.Typed.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, ours)
	if err == nil {
		err = kube.Each(copies.Items, func(_ int, live corev1.Secret) error { return update(ctx, on, &live, original) })
	}
	if err != nil {
		return fmt.Errorf("refresh the copies of the image pull Secret: %w", err)
	}
	return nil
}

func update(ctx context.Context, on *store.Store, live, original *corev1.Secret) error {
	if reflect.DeepEqual(live.Data, original.Data) {
		return nil
	}
	live.Data = original.Data
	_, err := on.Cluster.Typed.CoreV1().Secrets(live.Namespace).Update(ctx, live, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	if apierrors.IsConflict(err) {
		return nil // The package beside this one has done it.
	}
	return err
}
