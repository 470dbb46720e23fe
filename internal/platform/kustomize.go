package platform

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

var kustomizationFiles = konfig.RecognizedKustomizationFileNames()

// kustomize builds a kustomization as `kubectl kustomize` does, without plugins and without the network. It also returns the
// encrypted manifests that went into it.
func kustomize(dir string) (manifests, encrypted artifact.Files, _ error) {
	root, _, _ := filesys.MakeFsOnDisk().CleanedAbs(dir) // kustomize reports a folder that it cannot reach.
	files := &localFiles{FileSystem: filesys.MakeFsOnDisk(), root: root.String(), encrypted: artifact.Files{}}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, dir)
	if files.refusal != nil {
		return nil, nil, files.refusal
	}
	var text []byte
	if err == nil {
		text, err = built.AsYaml()
	}
	if err != nil {
		return nil, nil, hint.With(fmt.Errorf("build the kustomization in %s: %w", dir, err), "check it with `kubectl kustomize %s`", hint.Word(dir))
	}
	if built.Size() > 0 {
		manifests, err = inPieces("kustomization.yaml", text)
	}
	return manifests, files.encrypted, err
}

// localFiles keeps kustomize from fetching, which it has no option for, by refusing it a kustomization that would make it fetch.
type localFiles struct {
	filesys.FileSystem
	// refusal is kept, since kustomize takes any error here for a file that is missing.
	refusal error
	// encrypted has the files of sops that were read, by their paths from root.
	root      string
	encrypted artifact.Files
}

func (f *localFiles) ReadFile(file string) ([]byte, error) {
	data, err := f.FileSystem.ReadFile(file)
	if encrypted := encryptedIn(file, data); encrypted != nil {
		if encrypted.Values()["kind"] == nil {
			f.refusal = hint.With(fmt.Errorf("%s is encrypted with sops, and kustomize would take its cipher text for its content", file), "encrypt a whole Secret, and list it under resources")
			return nil, f.refusal
		}
		name, _ := filepath.Rel(f.root, file) // Both are absolute.
		f.encrypted[filepath.ToSlash(name)] = encrypted.Text
	}
	if err != nil || !slices.Contains(kustomizationFiles, filepath.Base(file)) {
		return data, err
	}
	data = yamlfile.Text(data)
	var k types.Kustomization
	if k.Unmarshal(data) != nil {
		return data, nil // kustomize reports this itself.
	}
	k.FixKustomization()
	if remote := remoteIn(&k, func(path string) bool { return f.Exists(filepath.Join(filepath.Dir(file), path)) }); remote != "" {
		f.refusal = hint.With(fmt.Errorf("%s names %s, which is no file or folder on this machine", file, artifact.Redact(remote)),
			"check the path; kubepkg fetches nothing for a kustomization, so copy what is remote with `kustomize localize`")
		return nil, f.refusal
	}
	return data, nil
}

// remoteIn returns the first thing that kustomize would fetch, or "". It takes for a Git repository whatever folder it does not find.
func remoteIn(k *types.Kustomization, exists func(path string) bool) string {
	for _, path := range slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators) {
		if isInline := strings.Contains(path, "\n"); !isInline && !exists(path) {
			return path
		}
	}
	paths := slices.Concat(k.Crds, k.Configurations, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Kustomizations still have the old fields.
		paths = append(paths, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // As above.
		paths = append(paths, string(patch))
	}
	for _, replacement := range k.Replacements {
		paths = append(paths, replacement.Path)
	}
	for _, generator := range k.ConfigMapGenerator {
		paths = slices.Concat(paths, generator.FileSources, generator.EnvSources)
	}
	for _, generator := range k.SecretGenerator {
		paths = slices.Concat(paths, generator.FileSources, generator.EnvSources)
	}
	if i := slices.IndexFunc(paths, func(path string) bool { return isRemote(path) && !strings.Contains(path, "\n") }); i >= 0 {
		return paths[i]
	}
	return ""
}
