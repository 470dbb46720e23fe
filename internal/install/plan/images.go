package plan

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/pullsecret"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// mirrorPatience bounds the look for a change's images, whose result is only a warning.
const mirrorPatience = 15 * time.Second

// relocateRestored has a rollback that was asked for follow today's settings. An automatic one goes back to
// exactly what ran, since those very settings may be what has failed.
func (b *builder) relocateRestored(change *Change) {
	settings, earlier := b.plan.Settings, change.Restores.Annotations[api.AnnotationImageMirror]
	relocation := settings.Relocation(change.Source().Spec.Images)
	if relocation == nil || change.Target.Package.Annotations[api.AnnotationRollbackTo] == "" {
		return
	}
	if b.plan.Backend.Traits().Delegates {
		if earlier != settings.ImageMirror() {
			change.Warnf("revision %d did not use the current mirror, and its images are restored unchanged", change.Restores.Spec.Revision)
		}
		return
	}
	relocation.EarlierMirror, change.RestoredImages = earlier, relocation
}

func (c *Change) rewriteRestored() {
	if c.RestoredImages == nil {
		return
	}
	rewriter := images.NewRewriter(*c.RestoredImages)
	for _, obj := range c.written() {
		rewriter.Rewrite(obj)
	}
}

// wouldRewrite reports whether a relocation changes what a release runs. The rollback reports a release that cannot be read.
func (b *builder) wouldRewrite(ctx context.Context, ref release.Ref, relocation release.Relocation) bool {
	running, _ := b.plan.cluster.Release(ctx, ref)
	rewriter := images.NewRewriter(relocation)
	return running != nil && slices.ContainsFunc(running.Objects, func(obj *unstructured.Unstructured) bool {
		rewritten := obj.DeepCopy()
		rewriter.Rewrite(rewritten)
		return !api.EqualJSON(obj, rewritten)
	})
}

// written lists the objects and the hooks that a change applies or brings back.
func (c *Change) written() (objects []*unstructured.Unstructured) {
	for _, step := range c.AllSteps() {
		if step.Rendered != nil {
			objects = slices.Concat(objects, step.Rendered.Objects, step.Rendered.Hooks)
		}
	}
	if c.Rollback == nil {
		return objects
	}
	for _, restored := range c.Rollback.Restored {
		objects = append(objects, restored.Objects...)
		objects = append(objects, release.ObjectsOf(restored.Hooks)...)
	}
	return objects
}

// checkImages refuses a change whose pods would lack their login, and warns of the images that the mirror lacks.
func (b *builder) checkImages(ctx context.Context, change *Change) {
	settings := b.plan.Settings
	if settings.Relocation(nil) == nil || len(change.Problems) > 0 {
		return
	}
	named := images.Of(change.written())
	if len(named) == 0 {
		return
	}
	var login artifact.Access
	switch secret, err := pullsecret.Read(ctx, b.store.Cluster, settings.ImagePullSecret); {
	case err != nil && b.review == nil:
		change.fail(err)
		return
	case secret != nil:
		login.DockerConfigs = [][]byte{secret.Data[corev1.DockerConfigJsonKey]}
	}
	if !settings.RewriteImages || change.Rollback != nil && change.RestoredImages == nil {
		return
	}
	switch lacking, err := b.lackingImages(ctx, change.Source(), login, named); {
	case len(lacking) > 0:
		change.Warnf("the mirror lacks %s; import a bundle that has %s", strings.Join(lacking, ", "), map[bool]string{true: "it", false: "them"}[len(lacking) == 1])
	case err != nil:
		change.Warnf("could not tell whether the mirror has its images: %v", err)
	}
}

func (b *builder) lackingImages(ctx context.Context, source *api.PackageSource, login artifact.Access, named []string) ([]string, error) {
	if source.OwnChart().IsStored() {
		// The client of local content reaches no registry.
		source = &api.PackageSource{}
	}
	client, err := b.fetchers.Fetcher(ctx, source)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, mirrorPatience)
	defer cancel()
	client, lacking := client.With(login), make([]string, len(named))
	err = kube.Each(named, func(i int, image string) error {
		ref, err := artifact.ParseImage(image)
		if err == nil {
			_, err = client.Resolve(ctx, ref)
		}
		if errors.Is(err, fs.ErrNotExist) {
			lacking[i], err = image, nil
		}
		return err
	})
	return slices.DeleteFunc(lacking, func(image string) bool { return image == "" }), err
}

// PrePulled lists the workloads and the hooks whose images are pulled before the change begins, and the objects that run until then.
func (p *Plan) PrePulled(ctx context.Context, change *Change) (next, current []*unstructured.Unstructured, err error) {
	if !change.PrePulls() {
		return nil, nil, nil
	}
	for _, step := range change.Steps {
		if step.Current == nil {
			continue
		}
		rel, err := p.cluster.Release(ctx, step.Spec.Ref)
		if err != nil {
			return nil, nil, err
		}
		if rel != nil && rel.Status == release.Deployed {
			current = append(current, rel.Objects...)
		} else if rel != nil {
			current = append(current, rel.Settled...)
		}
	}
	return change.written(), current, nil
}

// PrePulls reports whether the change is an upgrade that begins by pulling its images.
func (c *Change) PrePulls() bool {
	return c.Applies() && c.Target.Package.Spec.PrePulls() && c.Record.LastGood() != nil && !c.Resumes()
}
