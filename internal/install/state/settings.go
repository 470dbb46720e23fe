package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// Settings are what every writer of a cluster must agree on, so that each renders the same.
type Settings struct {
	// Backend is empty for Helm.
	Backend string `json:"backend,omitempty"`
	Mirror  string `json:"mirror,omitempty"`
	// ValuesSecret is NAMESPACE/NAME.
	ValuesSecret    string            `json:"valuesSecret,omitempty"`
	NamespaceLabels map[string]string `json:"namespaceLabels,omitempty"`
	// RequireSigned refuses every source that no signature covers.
	RequireSigned bool `json:"requireSigned,omitempty"`
	// StrictPermissions refuses every package that grants more than it declares.
	StrictPermissions bool `json:"strictPermissions,omitempty"`
}

// SettingsChange is what flags say. A nil field keeps the cluster's setting, and an empty one clears it.
type SettingsChange struct {
	Backend, Mirror, ValuesSecret    *string
	NamespaceLabels                  map[string]string
	RequireSigned, StrictPermissions *bool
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
	for field, value := range map[*bool]*bool{&s.RequireSigned: change.RequireSigned, &s.StrictPermissions: change.StrictPermissions} {
		if value != nil {
			*field = *value
		}
	}
	return s
}

// Equal treats nil labels and empty labels as the same.
func (s Settings) Equal(other Settings) bool {
	return api.EqualJSON(s, other)
}

// BackendName names the backend, which is Helm unless one is set.
func (s Settings) BackendName() string { return cmp.Or(s.Backend, release.BackendHelm) }

// SavesSettings reports whether the cluster's ConfigMap has to be written for these settings.
func (s *State) SavesSettings(next Settings) bool {
	return s.LostSettings != "" || !next.Equal(s.Settings)
}

// CheckBackend refuses settings that name another backend while the present one still has releases.
func (s *State) CheckBackend(next Settings) error {
	inUse := len(s.Releases) > 0 || slices.ContainsFunc(s.Records(), func(r *Record) bool { return len(r.Unread) > 0 })
	if was := s.Settings.BackendName(); was != next.BackendName() && inUse {
		return hint.With(fmt.Errorf("this cluster's packages were installed by the %s backend, which no other may touch", was),
			"leave out --backend, or remove those packages first")
	}
	return nil
}

// Schema says how the cluster's copy of our CRDs stands.
type Schema string

// The states of a Schema. A newer one counts as current: it is never downgraded.
const (
	SchemaCurrent Schema = ""
	SchemaMissing Schema = "install"
	SchemaOlder   Schema = "upgrade"
)
