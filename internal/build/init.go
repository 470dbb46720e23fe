package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/build/inspect"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/images"
)

// upstream is the first source's name, and the directory that local files are copied to.
const upstream = "upstream"

// InitOptions say what a new recipe starts from: Chart or Manifests.
type InitOptions struct {
	Dir string
	// Chart is REPOSITORY/NAME@VERSION, or the path of a chart or its archive.
	Chart string
	// Manifests are URLs or paths.
	Manifests                             []string
	Name, Version, Namespace, Description string
	NoImages                              bool
	// OnCopy is told of local files that are copied into Dir.
	OnCopy func(from, to string)
}

// starter is a recipe being made.
type starter struct {
	*Builder
	InitOptions
	recipe *recipe.Recipe
	home   string
	// copied are the directories that were made for local files.
	copied []string
}

// Init writes a recipe with everything pinned, and with what its charts are seen to bring and need.
func (b *Builder) Init(ctx context.Context, options InitOptions) (_ *recipe.Recipe, err error) {
	r := &recipe.Recipe{APIVersion: api.GroupVersion(api.DefaultGroup).String(), Kind: "Recipe", File: filepath.Join(options.Dir, recipe.FileName)}
	if _, err := os.Lstat(r.File); err == nil {
		return nil, hint.With(fmt.Errorf("%s exists", r.File), "edit it, or choose another directory")
	}
	r.Spec.Build, r.Spec.Sources = 1, map[string]recipe.Source{}
	s := &starter{Builder: b, InitOptions: options, recipe: r}
	defer func() {
		for _, dir := range s.copied {
			if err != nil {
				_ = os.RemoveAll(dir)
			}
		}
	}()
	from, err := s.addSources(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.describe(from); err != nil {
		return nil, err
	}
	if err := s.observe(ctx); err != nil {
		return nil, err
	}
	text, err := r.Marshal()
	if err != nil {
		return nil, err
	}
	if _, err := recipe.Parse(r.File, text, b.Warn); err != nil {
		return nil, hint.With(err, "choose other values with --name, --version and --namespace")
	}
	return r, atomicfile.Write(r.File, text, 0o644)
}

func (s *starter) addSources(ctx context.Context) (names []string, err error) {
	if s.Chart != "" {
		return []string{upstream}, s.addChart(ctx)
	}
	for i, location := range s.Manifests {
		name := upstream
		if i > 0 {
			name = fmt.Sprintf("%s-%d", upstream, i+1)
		}
		if names = append(names, name); !strings.Contains(location, "://") {
			_, err = s.addLocal(name, location)
		} else {
			_, err = s.addURL(ctx, name, location)
		}
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (s *starter) addURL(ctx context.Context, name, location string) ([]byte, error) {
	data, err := s.Client.Download(ctx, location, "", artifact.MaxArchiveSize)
	s.recipe.Spec.Sources[name] = recipe.Source{URL: location, SHA256: strings.TrimPrefix(artifact.Digest(data), "sha256:")}
	return data, err
}

// addLocal copies files into the recipe's directory, unless they are there, so that it builds anywhere.
func (s *starter) addLocal(name, location string) (artifact.Files, error) {
	files, err := readLocal(location)
	if err != nil {
		return nil, err
	}
	dir, errDir := filepath.Abs(s.Dir)
	absolute, errLocation := filepath.Abs(location)
	if inside, err := filepath.Rel(dir, absolute); errors.Join(errDir, errLocation, err) == nil && filepath.IsLocal(inside) {
		s.recipe.Spec.Sources[name] = recipe.Source{Dir: filepath.ToSlash(inside)}
		return files, nil
	}
	s.recipe.Spec.Sources[name] = recipe.Source{Dir: name}
	target := s.recipe.Path(name)
	if _, err := os.Lstat(target); err == nil {
		return nil, hint.With(fmt.Errorf("%s exists, so %s is not copied there", target, location), "choose another directory")
	}
	s.copied = append(s.copied, target)
	s.OnCopy(location, target)
	return files, writeFiles(target, files)
}

func (s *starter) addChart(ctx context.Context) error {
	files, err := s.fetchChart(ctx)
	if err != nil {
		return err
	}
	var metadata chart.Metadata
	if !isChart(files) || yaml.Unmarshal(yamlfile.Text(files[chartFile]), &metadata) != nil {
		return hint.With(fmt.Errorf("%s is not a chart: it has no valid %s", s.Chart, chartFile), "plain manifests go with --manifest")
	}
	if version, err := semver.NewVersion(metadata.Version); err == nil {
		s.Version = cmp.Or(s.Version, version.String())
	}
	s.Name, s.Description, s.home = cmp.Or(s.Name, strings.ToLower(metadata.Name)), cmp.Or(s.Description, strings.TrimSpace(metadata.Description)), metadata.Home
	return nil
}

func (s *starter) fetchChart(ctx context.Context) (artifact.Files, error) {
	if !strings.Contains(s.Chart, "://") {
		files, err := s.addLocal(upstream, s.Chart)
		if errors.Is(err, os.ErrNotExist) {
			err = hint.With(err, "a published chart is named with its repository's URL, as https://charts.example.org/NAME@VERSION")
		}
		return files, err
	}
	slash := strings.LastIndex(s.Chart, "/")
	name, version, _ := strings.Cut(s.Chart[slash+1:], "@")
	var tgz []byte
	var err error
	switch ref := (artifact.ChartRef{Repository: s.Chart[:slash], Name: name, Version: version}); {
	case version == "" && artifact.IsArchive(name):
		tgz, err = s.addURL(ctx, upstream, s.Chart)
	case version == "":
		err = hint.With(fmt.Errorf("%s names no version", artifact.Redact(s.Chart)), "write REPOSITORY/NAME@VERSION")
	default:
		tgz, ref.Digest, err = s.Client.Chart(ctx, ref)
		s.recipe.Spec.Sources[upstream] = recipe.Source{Chart: new(api.Chart(ref))}
	}
	if err != nil {
		return nil, err
	}
	return unpackChart(tgz)
}

// describe fills in a package of one component.
func (s *starter) describe(from []string) error {
	absolute, err := filepath.Abs(s.Dir)
	if err != nil {
		return err
	}
	r, name := s.recipe, cmp.Or(s.Name, filepath.Base(absolute))
	if err := api.ValidateName(name); err != nil {
		return hint.With(err, "choose one with --name")
	}
	if _, err := api.ParseVersion(s.Version); err != nil {
		return hint.With(err, "give one with --version")
	}
	r.Metadata, r.Spec.Version = recipe.Metadata{Name: name, Annotations: map[string]string{}}, s.Version
	for key, value := range map[string]string{api.AnnotationDescription: s.Description, api.AnnotationHome: s.home} {
		if value != "" {
			r.Metadata.Annotations[key] = value
		}
	}
	r.Spec.Charts = map[string]recipe.Chart{name: {From: from}}
	install := &api.Install{Namespace: cmp.Or(s.Namespace, strings.ReplaceAll(name, ".", "-")), UpgradeCRDs: api.CRDsCreateReplace}
	r.Spec.Package.Variants = []api.Variant{{Name: api.DefaultVariant, Components: []api.Component{{Name: name, Path: name, Install: install}}}}
	return nil
}

// observe builds the recipe, and declares what comes out.
func (s *starter) observe(ctx context.Context) error {
	pkg, err := s.assembleAll(ctx, s.recipe)
	if err != nil {
		return err
	}
	spec, objects := &s.recipe.Spec.Package, pkg.Objects
	variant := &spec.Variants[0]
	install := variant.Components[0].Install
	if s.Chart == "" {
		s.placeManifests(objects, install)
	}
	spec.CRDs, spec.Provides, spec.Permissions = objects.CRDs(), objects.Provides(), objects.Permissions(install.Namespace)
	for _, capability := range objects.Requires() {
		variant.Requires = append(variant.Requires, api.Requirement{Capability: capability})
	}
	images := images.Of(objects)
	if s.NoImages {
		images = slices.DeleteFunc(images, func(image string) bool { return !strings.Contains(image, "@") })
	}
	spec.Images, err = s.PinImages(ctx, images)
	return hint.With(err, "--no-images leaves the images unpinned; `kubepkg images --write` pins them later")
}

// placeManifests puts the release where its objects are. kubepkg makes that namespace itself.
func (s *starter) placeManifests(objects inspect.Objects, install *api.Install) {
	if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Namespace" }); i >= 0 {
		install.Namespace = cmp.Or(s.Namespace, objects[i].GetName())
	} else if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetNamespace() != "" }); i >= 0 {
		install.Namespace = cmp.Or(s.Namespace, objects[i].GetNamespace())
	}
	chart := s.recipe.Spec.Charts[s.recipe.Metadata.Name]
	chart.CRDsDir = len(objects.CRDs()) > 0
	for _, object := range objects {
		if object.GetKind() == "Namespace" && object.GetName() == install.Namespace {
			chart.Exclude = []recipe.Selector{{Kind: "Namespace", Name: install.Namespace}}
			install.Privileged = object.GetLabels()["pod-security.kubernetes.io/enforce"] == "privileged"
		}
	}
	s.recipe.Spec.Charts[s.recipe.Metadata.Name] = chart
}
