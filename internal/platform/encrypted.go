package platform

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/platform/sops"
)

// encryptedIn returns nil for a text that sops has not written.
func encryptedIn(name string, text []byte) *sops.File {
	if !bytes.Contains(text, []byte("ENC[AES256_GCM,")) {
		return nil
	}
	if encrypted, err := sops.Parse(name, text); err == nil {
		return encrypted
	}
	return nil
}

// setEncryptedApart rewrites the manifests that have cipher texts as a chart holds them, and returns the files that those are from.
// built has those files if kustomize has read them, and is nil if the manifests are those files themselves.
func setEncryptedApart(manifests, built artifact.Files) (artifact.Files, error) {
	originals := artifact.Files{}
	for name, text := range manifests {
		encrypted := encryptedIn(name, text)
		if encrypted == nil {
			continue
		}
		var documents [][]byte
		for _, document := range encrypted.Documents {
			asJSON, err := json.Marshal(document)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			documents = append(documents, yamlfile.EscapeJSON(asJSON))
		}
		originals[name], manifests[name] = text, bytes.Join(documents, []byte("\n---\n"))
	}
	if built != nil {
		return built, nil
	}
	return originals, nil
}

// encryptedManifests are those of a version, in the order of their names.
func encryptedManifests(version *pinned) (files []*sops.File) {
	for _, name := range slices.Sorted(maps.Keys(version.encrypted)) {
		if encrypted := encryptedIn(name, version.encrypted[name]); encrypted != nil {
			files = append(files, encrypted)
		}
	}
	return files
}

// decryptValues gives the values of a file of secrets.
func decryptValues(ctx context.Context, encrypted *sops.File) (map[string]any, error) {
	documents, err := encrypted.Decrypt(ctx)
	return values.Merge(documents...), err
}

// decryptManifest gives the values that put a manifest's clear texts in place of its cipher texts.
func decryptManifest(ctx context.Context, encrypted *sops.File) (map[string]any, error) {
	documents, err := encrypted.Decrypt(ctx)
	clearTexts := map[string]any{}
	for i, document := range documents[:min(len(documents), len(encrypted.Documents))] {
		inTheClear := values.Leaves(document)
		for pointer, value := range values.Leaves(encrypted.Documents[i]) {
			if sops.IsCipherText(value) {
				clearTexts[chart.ClearTextKey(fmt.Sprint(value))] = inTheClear[pointer]
			}
		}
	}
	return map[string]any{chart.ClearTextsKey: clearTexts}, err
}
