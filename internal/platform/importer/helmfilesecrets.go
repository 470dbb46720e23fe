package importer

import (
	"fmt"
	"path/filepath"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/platform/sops"
)

// decryptedTexts gives the values that helmfile has taken from an environment's encrypted files. It needs no key,
// since sops leaves the files' keys readable, and helmfile prints their values among the state's.
func (h *helmfileImport) decryptedTexts(s *state, environment string) (texts []string) {
	inTheClear := values.Leaves(s.Values)
	for _, written := range s.Environments[environment].Secrets {
		ciphered, err := cipheredPointers(file.Resolve(s.dir, written))
		if err != nil {
			h.notef("the helmfile", "the secrets %s of its environment %s cannot be read, so look for their values in the folder before you commit it", written, environment)
		}
		for _, pointer := range ciphered {
			if value := inTheClear[pointer]; value != nil && value != true && value != false {
				texts = append(texts, fmt.Sprint(value))
			}
		}
	}
	return texts
}

// cipheredPointers lists the encrypted values of the files that match a pattern.
func cipheredPointers(pattern string) (pointers []string, _ error) {
	places, _ := filepath.Glob(pattern) // What is no pattern is taken as a name.
	if len(places) == 0 {
		places = []string{pattern}
	}
	for _, place := range places {
		text, err := yamlfile.Read(place)
		if err != nil {
			return pointers, err
		}
		encrypted, err := sops.Parse(place, text)
		if err != nil {
			return pointers, err
		}
		for pointer, value := range values.Leaves(encrypted.Values()) {
			if sops.IsCipherText(value) {
				pointers = append(pointers, pointer)
			}
		}
	}
	return pointers, nil
}
