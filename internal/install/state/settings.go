package state

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// RewriteImages points the images of all rendered objects at the Mirror.
	RewriteImages bool `json:"rewriteImages,omitempty"`
	// ImagePullSecret is NAMESPACE/NAME.
	ImagePullSecret string `json:"imagePullSecret,omitempty"`
}

// SettingsChange is what flags say. A nil field keeps the cluster's setting, and an empty one clears it.
type SettingsChange struct {
	Backend, Mirror, ValuesSecret, ImagePullSecret  *string
	NamespaceLabels                                 map[string]string
	RequireSigned, StrictPermissions, RewriteImages *bool
}

// With returns the settings after a change.
func (s Settings) With(change SettingsChange) Settings {
	for field, value := range map[*string]*string{
		&s.Backend: change.Backend, &s.Mirror: change.Mirror, &s.ValuesSecret: change.ValuesSecret, &s.ImagePullSecret: change.ImagePullSecret,
	} {
		if value != nil {
			*field = *value
		}
	}
	if change.NamespaceLabels != nil {
		s.NamespaceLabels = change.NamespaceLabels
	}
	for field, value := range map[*bool]*bool{
		&s.RequireSigned: change.RequireSigned, &s.StrictPermissions: change.StrictPermissions, &s.RewriteImages: change.RewriteImages,
	} {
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

// Check refuses settings that contradict each other.
func (s Settings) Check() error {
	if s.RewriteImages && s.Mirror == "" {
		return hint.With(errors.New("images are to be rewritten, and the cluster has no mirror"), "give --mirror oci://HOST/PATH, or --rewrite-images=false")
	}
	return nil
}

// ImageMirror is the mirror that images are rewritten to, or "".
func (s Settings) ImageMirror() string {
	if !s.RewriteImages {
		return ""
	}
	return strings.TrimRight(s.Mirror, "/")
}

// Relocation says where the pods of a package that lists these images get them. It is nil if the settings have no say in that.
func (s Settings) Relocation(pins []string) *release.Relocation {
	_, secret, _ := strings.Cut(s.ImagePullSecret, "/")
	switch {
	case s.RewriteImages:
		return &release.Relocation{Mirror: s.ImageMirror(), Pins: pins, PullSecret: secret}
	case secret != "":
		return &release.Relocation{PullSecret: secret}
	}
	return nil
}

// ChangesReleases reports whether the packages have to be applied again to follow other settings.
func (s Settings) ChangesReleases(next Settings) bool {
	return s.ValuesSecret != next.ValuesSecret || !maps.Equal(s.NamespaceLabels, next.NamespaceLabels) || !api.EqualJSON(s.Relocation(nil), next.Relocation(nil))
}

// SavesSettings reports whether the cluster's ConfigMap has to be written for these settings.
func (s *State) SavesSettings(next Settings) bool {
	return s.LostSettings != "" || !next.Equal(s.Settings)
}

// CheckBackend refuses settings that name another backend while the present one still has releases.
func (s *State) CheckBackend(next Settings) error {
	inUse := len(s.Releases) > 0 || slices.ContainsFunc(s.Records(), func(r *Record) bool { return len(r.Unread) > 0 })
	if was := s.Settings.BackendName(); was != next.BackendName() && inUse {
		return hint.With(fmt.Errorf("this cluster's packages were installed by the %s backend, and no other backend can manage them", was),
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
