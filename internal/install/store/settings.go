package store

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

const settingsFormat = "1"

// SettingsName is the name of the ConfigMap in Namespace.
func (s *Store) SettingsName() string { return "settings." + s.Group }

// Settings are empty on a cluster that has none.
func (s *Store) Settings(ctx context.Context) (state.Settings, error) {
	settings, _, err := s.LookUpSettings(ctx)
	return settings, err
}

// LookUpSettings also reports whether the cluster has their ConfigMap.
func (s *Store) LookUpSettings(ctx context.Context) (_ state.Settings, found bool, _ error) {
	stored, err := s.Cluster.Typed.CoreV1().ConfigMaps(Namespace).Get(ctx, s.SettingsName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return state.Settings{}, false, nil
	}
	if err != nil {
		return state.Settings{}, false, fmt.Errorf("read the settings: %w", err)
	}
	settings, err := SettingsOf(stored)
	return settings, err == nil, err
}

// SettingsOf reads their ConfigMap.
func SettingsOf(stored *corev1.ConfigMap) (state.Settings, error) {
	where := fmt.Sprintf("ConfigMap %s/%s", Namespace, stored.Name)
	if format := stored.Data["format"]; format != settingsFormat && format != "" {
		return state.Settings{}, hint.With(fmt.Errorf("%s has format %q, which this kubepkg cannot read", where, format), "upgrade kubepkg")
	}
	settings := state.Settings{Backend: stored.Data["backend"], Mirror: stored.Data["mirror"], ValuesSecret: stored.Data["valuesSecret"]}
	settings.RequireSigned, settings.StrictPermissions = stored.Data["requireSigned"] == "true", stored.Data["strictPermissions"] == "true"
	settings.RewriteImages, settings.ImagePullSecret = stored.Data["rewriteImages"] == "true", stored.Data["imagePullSecret"]
	if labels := stored.Data["namespaceLabels"]; labels != "" {
		if err := json.Unmarshal([]byte(labels), &settings.NamespaceLabels); err != nil {
			return state.Settings{}, hint.With(fmt.Errorf("%s: namespaceLabels: %w", where, err), `make it a JSON object, such as {"team": "platform"}`)
		}
	}
	return settings, nil
}

// SaveSettings replaces the cluster's settings.
func (s *Store) SaveSettings(ctx context.Context, settings state.Settings) error {
	data := map[string]string{
		"format": settingsFormat, "backend": settings.Backend, "mirror": settings.Mirror,
		"valuesSecret": settings.ValuesSecret, "namespaceLabels": "",
	}
	for key, on := range map[string]bool{"requireSigned": settings.RequireSigned, "strictPermissions": settings.StrictPermissions, "rewriteImages": settings.RewriteImages} {
		if on {
			data[key] = "true"
		}
	}
	if settings.ImagePullSecret != "" {
		data["imagePullSecret"] = settings.ImagePullSecret
	}
	if len(settings.NamespaceLabels) > 0 {
		labels, err := json.Marshal(settings.NamespaceLabels)
		if err != nil {
			return err
		}
		data["namespaceLabels"] = string(labels)
	}
	err := InNamespace(ctx, s.Cluster, func() error {
		_, err := s.Cluster.Typed.CoreV1().ConfigMaps(Namespace).Apply(ctx,
			applycorev1.ConfigMap(s.SettingsName(), Namespace).WithData(data), metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true})
		return err
	})
	if err != nil {
		return fmt.Errorf("save the settings: %w", err)
	}
	return nil
}

// InNamespace runs a write to Namespace. If the namespace is missing, it creates it and writes again.
func InNamespace(ctx context.Context, cluster *kube.Cluster, write func() error) error {
	if err := write(); !apierrors.IsNotFound(err) {
		return err
	}
	if err := MakeNamespace(ctx, cluster); err != nil {
		return err
	}
	return write()
}

// MakeNamespace makes Namespace, unless it exists.
func MakeNamespace(ctx context.Context, cluster *kube.Cluster) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}
	if _, err := cluster.Typed.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
