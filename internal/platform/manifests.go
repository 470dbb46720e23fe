package platform

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
)

// readManifestFolder reads the folders below too, but for hidden ones. It follows links, and reads each folder once.
func readManifestFolder(dir string) (artifact.Files, error) {
	manifests, size, seen := artifact.Files{}, 0, map[string]bool{}
	var visit fs.WalkDirFunc
	visit = func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("read %s: %w", dir, err)
		}
		if name != "." && strings.HasPrefix(path.Base(name), ".") {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		place := filepath.Join(dir, name)
		switch info, err := os.Stat(place); {
		case err != nil:
			return hint.With(fmt.Errorf("%s is a link that leads nowhere", place), "fix or delete it")
		case entry.IsDir():
			target, err := filepath.EvalSymlinks(place)
			if target, _ = filepath.Abs(target); seen[target] {
				return fs.SkipDir
			}
			seen[target] = true
			return err
		case info.IsDir():
			return fs.WalkDir(os.DirFS(dir), name, visit)
		case describesFolder(path.Base(name)):
			return hint.With(fmt.Errorf("%s is neither a chart nor plain manifests: the folder %s in it has a %s", dir, filepath.Dir(place), path.Base(name)), "name that folder instead")
		case !yamlfile.HasExtension(name):
			return nil
		}
		read, err := readManifestFile(dir, name)
		for _, data := range read {
			size += len(data)
		}
		if maps.Copy(manifests, read); size > artifact.MaxArchiveSize {
			return fmt.Errorf("%s: %w", dir, &artifact.TooLargeError{Limit: artifact.MaxArchiveSize})
		}
		return err
	}
	return manifests, fs.WalkDir(os.DirFS(dir), ".", visit)
}

// readManifestFile returns a file's text under its name, or nothing if it has no document.
func readManifestFile(dir, name string) (artifact.Files, error) {
	file := filepath.Join(dir, name)
	data, err := yamlfile.Read(file)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(yamlfile.Text(data))) == 0 {
		// A file that was cut to nothing would have its objects deleted.
		return nil, hint.With(fmt.Errorf("%s is empty", file), "restore it; to remove its objects, delete the file")
	}
	documents, err := yamlfile.Parse(file, data)
	for _, document := range documents {
		if err == nil {
			err = checkManifest(document)
		}
	}
	if err != nil && bytes.Contains(data, []byte("{{")) {
		err = hint.With(err, "plain manifests are not rendered as templates; a chart needs a Chart.yaml")
	}
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	return inPieces(name, yamlfile.Text(data))
}

func checkManifest(document yamlfile.Document) error {
	refuse := func(message, remedy string) error {
		return &yamlfile.Error{Position: document.Position, Message: message, Remedy: remedy}
	}
	kind := document.Field("kind")
	switch {
	case kind == "" || document.Field("apiVersion") == "":
		return refuse("this is neither a chart nor a manifest: a Kubernetes object has an apiVersion and a kind, and a chart's folder has a Chart.yaml",
			"move the file out of the folder, or name only the folder or the file that has the manifests")
	case slices.Contains([]string{"Package", "PackageSource", "Repository"}, kind) && strings.Contains(document.Field("apiVersion"), "kubepkg."):
		return refuse(fmt.Sprintf("a kubepkg %s cannot be installed as a manifest", kind), "apply it with `kubepkg apply -f "+hint.Word(document.File)+"`")
	case document.Field("metadata", "name")+document.Field("metadata", "generateName") == "" && !strings.HasSuffix(kind, "List"):
		return refuse(fmt.Sprintf("this %s has no name", kind), "give it a metadata.name")
	}
	return nil
}

// inPieces gives each document a file of its own, where Helm would find them too large for one.
func inPieces(name string, text []byte) (artifact.Files, error) {
	if int64(len(text)) <= chart.MaxFileSize() {
		return artifact.Files{name: text}, nil
	}
	pieces, documents := artifact.Files{}, utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return pieces, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		pieces[fmt.Sprintf("%s.%05d", name, len(pieces)+1)] = document
	}
}
