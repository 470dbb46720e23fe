package edit

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/patch"
)

// patch stores the patches of each file under the file's name, in place of those that had it. So the same command
// changes nothing the second time, and a file that was edited does not apply twice.
func (s *editing) patch() error {
	type given struct{ key, name string }
	files := map[given]string{}
	for _, argument := range s.Patches {
		key, file, err := s.key("--patch", argument)
		if err != nil {
			return err
		}
		name := filepath.Base(file)
		if other := files[given{key, name}]; other != "" && other != file {
			return hint.With(fmt.Errorf("--patch: %s and %s have the same name, by which a Package knows its patches", other, file), "rename one of them")
		}
		files[given{key, name}] = file
		data, err := s.readOnce(file)
		if err != nil {
			return fmt.Errorf("read patches: %w", err)
		}
		patches, err := patch.Read(file, data)
		if err != nil {
			return err
		}
		s.spec.EditOverride(key, func(override *api.ComponentOverride) { override.Patches = replaced(override.Patches, name, patches) })
	}
	return nil
}

// replaced puts patches where those of their name stood, or else last.
func replaced(stored []api.Patch, name string, patches []api.Patch) []api.Patch {
	for i := range patches {
		patches[i].Name = name
	}
	hasName := func(p api.Patch) bool { return p.Name == name }
	at := slices.IndexFunc(stored, hasName)
	if at < 0 {
		at = len(stored)
	}
	return slices.Insert(slices.DeleteFunc(slices.Clone(stored), hasName), at, patches...)
}

func (s *editing) unpatch() error {
	for _, argument := range s.Unpatch {
		key, file, err := s.key("--unpatch", argument)
		if err != nil {
			return err
		}
		s.spec.EditOverride(key, func(override *api.ComponentOverride) {
			kept := slices.DeleteFunc(slices.Clone(override.Patches), func(p api.Patch) bool { return file == "all" || p.Name == filepath.Base(file) })
			if len(kept) == len(override.Patches) {
				s.warnings = append(s.warnings, fmt.Sprintf("--unpatch %s: the Package has no such patch%s", file, namesOf(kept)))
			}
			override.Patches = append([]api.Patch(nil), kept...)
		})
	}
	return nil
}

func namesOf(patches []api.Patch) string {
	var names []string
	for _, p := range patches {
		if p.Name != "" && !slices.Contains(names, p.Name) {
			names = append(names, p.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "; it has those of " + strings.Join(names, ", ")
}
