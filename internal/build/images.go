package build

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubepkg/kubepkg/internal/artifact"
)

const concurrentResolves = 8

// PinImages gives each image as NAME:TAG@DIGEST, sorted. A tag that one of them pins already is not resolved again.
func (b *Builder) PinImages(ctx context.Context, images []string) ([]string, error) {
	refs := make([]artifact.Reference, len(images))
	known := map[string]string{}
	for i, image := range images {
		var err error
		if refs[i], err = artifact.ParseImage(image); err != nil {
			return nil, err
		}
		if ref := refs[i]; ref.Digest != "" {
			known[ref.Name()+":"+ref.Tag] = ref.Digest
		}
	}
	pinned, failures := make([]string, len(refs)), make([]error, len(refs))
	var group errgroup.Group
	group.SetLimit(concurrentResolves)
	for i, ref := range refs {
		group.Go(func() error {
			if ref.Digest == "" {
				ref.Tag = ref.Selector()
				if ref.Digest = known[ref.Name()+":"+ref.Tag]; ref.Digest == "" {
					ref.Digest, failures[i] = b.Client.Resolve(ctx, ref)
				}
			}
			pinned[i] = ref.String()
			return nil
		})
	}
	_ = group.Wait() // The errors are in failures.
	slices.Sort(pinned)
	return slices.Compact(pinned), errors.Join(failures...)
}

// RunningImages lists the images of pods, each with the digest that its node reports, if it does.
func RunningImages(pods []corev1.Pod) []string {
	var images []string
	for _, pod := range pods {
		running := map[string]string{}
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if _, digest, _ := strings.Cut(status.ImageID, "@"); artifact.IsDigest(digest) {
				running[status.Name] = digest
			}
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if ref, err := artifact.ParseImage(container.Image); err == nil {
				if ref.Digest == "" {
					ref.Tag = ref.Selector()
				}
				ref.Digest = cmp.Or(ref.Digest, running[container.Name])
				images = append(images, ref.String())
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}
