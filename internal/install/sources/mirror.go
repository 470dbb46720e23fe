package sources

import (
	"context"
	"slices"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// NotInMirror picks the choices that have a chart which the mirror says that it lacks. Any other trouble is left to the fetch.
func (s *Set) NotInMirror(ctx context.Context, choices []resolve.Choice) []resolve.Choice {
	if s.options.Artifacts.Mirror() == "" || s.IsBundle() {
		return nil
	}
	lacking := make([]resolve.Choice, len(choices))
	_ = kube.Each(choices, func(i int, choice resolve.Choice) error {
		if choice.Repository != "" && s.mirrorLacks(ctx, choice) {
			lacking[i] = choice
		}
		return nil
	})
	return slices.DeleteFunc(lacking, func(choice resolve.Choice) bool { return choice.Name == "" })
}

func (s *Set) mirrorLacks(ctx context.Context, choice resolve.Choice) bool {
	source, err := s.Source(ctx, choice.Candidate)
	if err != nil {
		return false
	}
	variant := source.Spec.Variant(choice.Variant)
	client, err := s.Fetcher(ctx, source)
	if err != nil || variant == nil {
		return false
	}
	for _, component := range variant.Components {
		switch {
		case component.Install == nil:
		case component.Chart != nil && client.MirrorLacksChart(ctx, artifact.ChartRef(*component.Chart)):
			return true
		case component.Chart == nil && client.MirrorLacksTree(ctx, source.Spec.SourceRef.URL):
			return true
		}
	}
	return false
}
