package indexer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// complete gives the sources of a distribution what their files leave open: a version, and the tree as it was pushed.
func complete(ctx context.Context, options Options) error {
	tree, err := pinTree(ctx, options)
	if err != nil {
		return fmt.Errorf("--tree: %w", err)
	}
	for _, item := range options.Sources {
		spec := &item.Object.Spec
		spec.Version = cmp.Or(spec.Version, options.Version)
		if tree == "" || spec.SourceRef == nil {
			continue
		}
		spec.SourceRef = &api.SourceRef{Kind: api.SourceOCIArtifact, URL: tree, Path: spec.SourceRef.Path}
		if err := options.CheckTree(ctx, options.Client, spec); err != nil {
			return hint.With(fmt.Errorf("%s: %w", item.Position, err), "push the directory that sourceRef.path and the components' paths start in")
		}
	}
	return nil
}

func pinTree(ctx context.Context, options Options) (string, error) {
	if options.Tree == "" {
		return "", nil
	}
	ref, err := artifact.ParseOCI(options.Tree)
	if err == nil && ref.Digest == "" {
		ref.Digest, err = options.Client.Resolve(ctx, ref)
	}
	ref.Tag = ""
	return ref.URL(), err
}
