// Package export writes a platform for another program: the operator, or helmfile.
//
// The plan of one environment for an empty cluster goes in, and one YAML file comes out. It holds nothing that was decrypted.
package export

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/platform/sops"
)

// Input is what is exported.
type Input struct {
	Platform *platform.Platform
	Plan     *plan.Plan
	// Dir is where the result will lie.
	Dir  string
	Warn func(string)
}

// encryptedValues refuses a package with an encrypted manifest, whose clear texts only apply can put in place.
func (in Input) encryptedValues(target *intent.Target) (map[string]*sops.File, error) {
	files, areValues := in.Platform.EncryptedFiles(target)
	if !areValues {
		return nil, hint.With(fmt.Errorf("%s has an encrypted manifest, which an export would have to hold in the clear", target.Package.Name),
			"give that package `enabled: false`, and apply its folder in another way")
	}
	return files, nil
}

// Manifests gives the objects that apply would store, each after those that it refers to.
func Manifests(ctx context.Context, in Input) ([]byte, error) {
	var objects []runtime.Object
	add := func(version schema.GroupVersion, kind string, obj runtime.Object) {
		obj.GetObjectKind().SetGroupVersionKind(version.WithKind(kind))
		objects = append(objects, obj)
	}
	ours := api.GroupVersion(in.Platform.Group)
	for _, repository := range in.Plan.Others.Repositories {
		add(ours, "Repository", repository.DeepCopy())
	}
	var out bytes.Buffer
	for _, change := range in.Plan.Changes {
		source, pkg := change.Target.Source.DeepCopy(), change.Target.Package.DeepCopy()
		encrypted, err := in.encryptedValues(change.Target)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(encrypted)) {
			in.Warn(fmt.Sprintf("%s needs a Secret that the export does not hold; make it with `sops decrypt %s | kubectl -n %s create secret generic %s --from-file=%s=/dev/stdin`",
				pkg.Name, hint.Word(encrypted[name].Name), api.SystemNamespace, name, api.DefaultValuesKey))
		}
		if chart := source.OwnChart(); chart.IsStored() {
			tgz, err := in.archiveOf(ctx, source)
			if err != nil {
				return nil, err
			}
			for _, secret := range store.ChartSecrets(in.Platform.Group, pkg.Name, tgz) {
				add(corev1.SchemeGroupVersion, "Secret", secret)
			}
		}
		// These are the settings of the cluster that was imagined.
		delete(pkg.Annotations, api.AnnotationSettings)
		add(ours, "PackageSource", source)
		add(ours, "Package", pkg)
	}
	for _, obj := range objects {
		text, err := yamlfile.Marshal(obj)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&out, "---\n%s", text)
	}
	return out.Bytes(), nil
}

func (in Input) archiveOf(ctx context.Context, source *api.PackageSource) ([]byte, error) {
	client, err := in.Platform.Fetcher(ctx, source)
	if err != nil {
		return nil, err
	}
	tgz, _, err := client.Chart(ctx, artifact.ChartRef(*source.OwnChart()))
	return tgz, err
}
