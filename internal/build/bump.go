package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/images"
)

// BumpOptions say where a recipe goes.
type BumpOptions struct {
	Version string
	// NoImages leaves the pinned images as they are.
	NoImages bool
}

// Bump moves the recipe in a file to another version of its upstream, and returns it as it was and as it is.
// Unless it succeeds, the file stays as it was.
func (b *Builder) Bump(ctx context.Context, file string, o BumpOptions) (before, after *recipe.Recipe, err error) {
	before, errBefore := recipe.Load(file, b.Warn)
	after, errAfter := recipe.Load(file, func(string) {})
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return nil, nil, err
	}
	if err := b.moveSources(ctx, after, spelledAs(before.Spec.Version, o.Version)); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", before.File, err)
	}
	next, err := b.Make(ctx, after)
	if err != nil {
		return nil, nil, err
	}
	// What the old charts bring tells their entries from those that were added by hand.
	quiet := *b
	quiet.Warn = func(string) {}
	previous, err := quiet.Make(ctx, before)
	if err != nil {
		b.Warn(fmt.Sprintf("the old version does not build any more, so nothing is taken out of crds, provides and permissions: %v", err))
		previous = &Package{}
	}
	redeclare(&after.Spec.Package, previous.Survey, next.Survey)
	if !o.NoImages {
		wanted := movedImages(before.Spec.Package.Images, images.Of(previous.Objects), images.Of(next.Objects), before.Spec.Version, o.Version)
		if after.Spec.Package.Images, err = b.PinImages(ctx, wanted); err != nil {
			return nil, nil, hint.With(fmt.Errorf("%s: %w", before.File, err), "--no-images leaves the images for `kubepkg images --write`")
		}
		if err := b.verifyImages(ctx, after); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", before.File, err)
		}
	}
	delete(after.Metadata.Annotations, api.AnnotationReleaseNotes)
	return before, after, recipe.Edit(before.File, func(r *recipe.Recipe) { *r = *after })
}

// moveSources points all that names the recipe's version at another one, with the digests of what is there.
func (b *Builder) moveSources(ctx context.Context, r *recipe.Recipe, version string) error {
	charts, mention := followingCharts(r), mentionOf(r.Spec.Version)
	moved := len(charts) > 0
	for _, c := range charts {
		c.Version, c.Digest = spelledAs(c.Version, version), ""
		var err error
		if _, c.Digest, err = b.Client.Chart(ctx, artifact.ChartRef(*c)); err != nil {
			return err
		}
	}
	move := func(text string) string { return withVersion(text, r.Spec.Version, version) }
	for name, source := range r.Spec.Sources {
		switch {
		case mention.MatchString(source.URL):
			source.URL, source.Path = move(source.URL), move(source.Path)
			data, err := b.Client.Download(ctx, source.URL, "", artifact.MaxArchiveSize)
			if err != nil {
				return fmt.Errorf("source %s: %w", name, err)
			}
			source.SHA256 = strings.TrimPrefix(artifact.Digest(data), "sha256:")
		case source.With != nil && mention.Match(source.With.Raw):
			source.With.Raw = []byte(move(string(source.With.Raw)))
		default:
			continue
		}
		r.Spec.Sources[name], moved = source, true
	}
	if !moved {
		return hint.With(fmt.Errorf("no source names the version %s, so none can be moved", r.Spec.Version), "change the sources and spec.version by hand, and run `kubepkg images --write`")
	}
	r.Spec.Version, r.Spec.Build = version, 1
	return nil
}

// redeclare makes a spec's lists follow its charts, and keeps the entries that the old charts did not account for.
func redeclare(spec *api.PackageSourceSpec, previous, next Survey) {
	spec.CRDs = followed(spec.CRDs, previous.Objects.CRDs(), next.Objects.CRDs())
	spec.Provides = followed(spec.Provides, previous.Objects.Provides(), next.Objects.Provides())
	declared := *cmp.Or(spec.Permissions, &api.Permissions{})
	declared.Rules = followed(declared.Rules, previous.granted.Rules, next.granted.Rules)
	declared.ClusterWide = next.granted.ClusterWide || declared.ClusterWide && !previous.granted.ClusterWide
	if spec.Permissions != nil || !api.EqualJSON(declared, api.Permissions{}) {
		spec.Permissions = &declared
	}
}

// followed is a list without what has gone between two surveys, and with what the later one has.
func followed[T any](declared, previous, next []T) []T {
	has := func(list []T, item T) bool {
		return slices.ContainsFunc(list, func(other T) bool { return equality.Semantic.DeepEqual(item, other) })
	}
	list := slices.DeleteFunc(slices.Clone(declared), func(item T) bool { return has(previous, item) && !has(next, item) })
	for _, item := range next {
		if !has(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// movedImages are those that the new charts render, and the pins that no chart accounts for, such as what an operator deploys.
// Such a pin follows the version if its tag names that.
func movedImages(pinned, previous, next []string, from, to string) []string {
	wanted, mention := slices.Clone(next), mentionOf(from)
	for _, image := range pinned {
		pin := images.PinsOf([]string{image})
		ref, err := artifact.ParseImage(image)
		switch {
		case slices.ContainsFunc(next, pin.Has):
		case slices.ContainsFunc(previous, pin.Has):
			continue
		case err == nil && mention.MatchString(ref.Tag):
			ref.Tag, ref.Digest = withVersion(ref.Tag, from, to), ""
			image = ref.String()
		case len(images.Superseded([]string{image}, next)) > 0:
			continue
		}
		wanted = append(wanted, image)
	}
	return wanted
}
