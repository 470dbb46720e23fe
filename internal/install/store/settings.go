package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
)

const settingsFormat = "1"

// Settings are what every writer of a cluster must agree on, so that each renders the same.
type Settings struct {
	// Backend is empty for Helm.
	Backend string `json:"backend,omitempty"`
	Mirror  string `json:"mirror,omitempty"`
	// ValuesSecret is NAMESPACE/NAME.
	ValuesSecret    string            `json:"valuesSecret,omitempty"`
	NamespaceLabels map[string]string `json:"namespaceLabels,omitempty"`
}

// SettingsChange is what flags say. A nil field keeps the cluster's setting, and an empty one clears it.
type SettingsChange struct {
	Backend, Mirror, ValuesSecret *string
	NamespaceLabels               map[string]string
}

// With returns the settings after a change.
func (s Settings) With(change SettingsChange) Settings {
	for field, value := range map[*string]*string{&s.Backend: change.Backend, &s.Mirror: change.Mirror, &s.ValuesSecret: change.ValuesSecret} {
		if value != nil {
			*field = *value
		}
	}
	if change.NamespaceLabels != nil {
		s.NamespaceLabels = change.NamespaceLabels
	}
	return s
}

// Equal takes no labels and an empty set of them as the same.
func (s Settings) Equal(other Settings) bool {
	return s.Backend == other.Backend && s.Mirror == other.Mirror && s.ValuesSecret == other.ValuesSecret &&
		maps.Equal(s.NamespaceLabels, other.NamespaceLabels)
}

// SettingsName is the name of the ConfigMap in Namespace.
func (s *Store) SettingsName() string { return "settings." + s.Group }

// Settings are empty on a cluster that has none.
func (s *Store) Settings(ctx context.Context) (Settings, error) {
	stored, err := s.Cluster.Typed.CoreV1().ConfigMaps(Namespace).Get(ctx, s.SettingsName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Settings{}, nil
	}
	if err != nil {
		return Settings{}, fmt.Errorf("read the settings: %w", err)
	}
	where := fmt.Sprintf("ConfigMap %s/%s", Namespace, stored.Name)
	if format := stored.Data["format"]; format != settingsFormat && format != "" {
		return Settings{}, hint.With(fmt.Errorf("%s has format %q, which this kubepkg cannot read", where, format), "upgrade kubepkg")
	}
	settings := Settings{Backend: stored.Data["backend"], Mirror: stored.Data["mirror"], ValuesSecret: stored.Data["valuesSecret"]}
	if labels := stored.Data["namespaceLabels"]; labels != "" {
		if err := json.Unmarshal([]byte(labels), &settings.NamespaceLabels); err != nil {
			return Settings{}, hint.With(fmt.Errorf("%s: namespaceLabels: %w", where, err), `make it a JSON object, such as {"team": "platform"}`)
		}
	}
	return settings, nil
}

// SaveSettings replaces the cluster's settings.
func (s *Store) SaveSettings(ctx context.Context, settings Settings) error {
	data := map[string]string{
		"format": settingsFormat, "backend": settings.Backend, "mirror": settings.Mirror,
		"valuesSecret": settings.ValuesSecret, "namespaceLabels": "",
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

// InNamespace runs a write to Namespace, making that first if the write finds it missing.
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
