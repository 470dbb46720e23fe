package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// settingsNote is the JSON of api.AnnotationSettings.
type settingsNote struct {
	Format int `json:"format"`
	Settings
}

// Note gives the annotation by which a Package remembers the settings, or "" if there is nothing to remember.
func (s Settings) Note() string {
	if len(s.flags(SettingsChange{})) == 0 {
		return ""
	}
	return encodeNote(settingsNote{Format: noteFormat, Settings: s})
}

// RecallSettings is for a cluster that lacks the ConfigMap with this name. It takes the settings from the
// packages that were applied with any, and then marks them as lost. It is the last step in making a State.
func (s *State) RecallSettings(configMap string) {
	for _, record := range s.Installed() {
		var note settingsNote
		if record.Latest() == nil || !decodeNote(record.Package.Annotations[api.AnnotationSettings], &note) {
			continue
		}
		all := &s.Settings
		all.Backend, all.Mirror, all.ValuesSecret = cmp.Or(all.Backend, note.Backend), cmp.Or(all.Mirror, note.Mirror), cmp.Or(all.ValuesSecret, note.ValuesSecret)
		all.RequireSigned, all.StrictPermissions = all.RequireSigned || note.RequireSigned, all.StrictPermissions || note.StrictPermissions
		all.RewriteImages, all.ImagePullSecret = all.RewriteImages || note.RewriteImages, cmp.Or(all.ImagePullSecret, note.ImagePullSecret)
		if len(all.NamespaceLabels) == 0 {
			all.NamespaceLabels = note.NamespaceLabels
		}
		s.LostSettings = configMap
	}
}

// CheckLostSettings refuses a change that does not say again what each lost setting is to be.
func (s *State) CheckLostSettings(change SettingsChange) error {
	flags := strings.Join(s.Settings.flags(change), " ")
	if s.LostSettings == "" || flags == "" {
		return nil
	}
	return hint.With(fmt.Errorf("the cluster's settings are gone with the ConfigMap %s; its packages were applied with %s", s.LostSettings, flags),
		"run the command again with `%s`, which stores that again; to go without a setting, give its flag an empty value", flags)
}

// flags are those that would make the settings, apart from the ones that a change has.
func (s Settings) flags(given SettingsChange) []string {
	var flags []string
	add := func(flag, value string, isGiven bool) {
		if value != "" && !isGiven {
			flags = append(flags, "--"+flag+" "+value)
		}
	}
	add("backend", s.Backend, given.Backend != nil || s.Backend == release.BackendHelm)
	add("mirror", s.Mirror, given.Mirror != nil)
	add("values-secret", s.ValuesSecret, given.ValuesSecret != nil)
	add("image-pull-secret", s.ImagePullSecret, given.ImagePullSecret != nil)
	if s.RewriteImages && given.RewriteImages == nil {
		flags = append(flags, "--rewrite-images")
	}
	if s.RequireSigned && given.RequireSigned == nil {
		flags = append(flags, "--require-signed")
	}
	if s.StrictPermissions && given.StrictPermissions == nil {
		flags = append(flags, "--strict-permissions=always")
	}
	for _, key := range slices.Sorted(maps.Keys(s.NamespaceLabels)) {
		add("namespace-label", key+"="+s.NamespaceLabels[key], given.NamespaceLabels != nil)
	}
	return flags
}
