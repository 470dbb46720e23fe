package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// ImportOptions say where a bundle goes.
type ImportOptions struct {
	VerifyOptions
	// Mirror is an oci:// prefix. The Client must not have a mirror of its own.
	Mirror string
	// Site and NodeConfig are directories, or "".
	Site, NodeConfig    string
	AllowUnpinnedImages bool
}

// Imported is what an import has done.
type Imported struct {
	Report
	// UploadedBytes and UploadedBlobs count what the mirror lacked, and SkippedBlobs what it had.
	UploadedBytes int64 `json:"uploadedBytes"`
	UploadedBlobs int64 `json:"uploadedBlobs"`
	SkippedBlobs  int64 `json:"skippedBlobs"`
}

// Import verifies a bundle and copies it into a mirror. Tags and files appear only after all has passed.
func (b *Bundle) Import(ctx context.Context, o ImportOptions) (*Imported, error) {
	imported, err := b.importAll(ctx, o)
	if refusal, ok := errors.AsType[*artifact.Refusal](err); ok && refusal.NeedsRepository() {
		err = hint.With(err, "`kubepkg bundle inspect %s --repositories --mirror %s` lists the repositories that the import needs", b.Path, o.Mirror)
	}
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", b.Path, err)
	}
	return imported, nil
}

func (b *Bundle) importAll(ctx context.Context, o ImportOptions) (*Imported, error) {
	c, err := b.authenticate(ctx, o.VerifyOptions, func(r trusted) (*repo.Loaded, error) { return o.loadForward(ctx, r.name, r.Request) })
	if err != nil {
		return nil, err
	}
	if unpinned := c.Unauthenticated.Images; len(unpinned) > 0 && !o.AllowUnpinnedImages {
		return nil, hint.With(fmt.Errorf("no signed package pins these images, so anyone could have put them there: %s", strings.Join(unpinned, ", ")),
			"pass --allow-unpinned-images to import them anyway, or make the bundle with --pinned-only")
	}
	// Local content has no place in a registry. apply stores it in the cluster.
	c.charts = slices.DeleteFunc(c.charts, func(chart api.Chart) bool { return chart.IsStored() })
	m := &mirror{Bundle: b, contents: c, client: o.Client, prefix: o.Mirror, meter: o.Meter}
	for _, step := range []func(context.Context) error{m.checkTags, m.survey, m.pushBlobs, m.pushManifests, m.pushCharts, m.pushTags} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if o.NodeConfig != "" {
		if err := writeNodeConfig(ctx, o, c.registries()); err != nil {
			return nil, err
		}
	}
	if o.Site != "" {
		for _, r := range c.Repositories {
			if err := writeSite(filepath.Join(o.Site, r.Name), c.loaded[r.Name]); err != nil {
				return nil, err
			}
		}
	}
	return &Imported{Report: c.Report, UploadedBytes: m.uploadedBytes.Load(), UploadedBlobs: m.uploaded.Load(), SkippedBlobs: m.skipped.Load()}, nil
}

// loadForward refuses an index that is older than the site's, or than the last that this machine put into the mirror.
func (o ImportOptions) loadForward(ctx context.Context, name string, request repo.Request) (*repo.Loaded, error) {
	const forEver = 100 * 365 * 24 * time.Hour
	if dir := filepath.Join(o.Site, name); o.Site != "" {
		there := request
		there.Site, there.Cluster, there.Policy.AllowExpired = artifact.FSSite{FS: os.DirFS(dir)}, &repo.ClusterMemory{}, forEver
		// A site that is half written, or signed with other keys, still has a date to hold the bundle against.
		accepted := trust.Accepted{Generated: repo.GeneratedOf(filepath.Join(dir, filepath.FromSlash(request.Index)))}
		if current, err := repo.Load(ctx, there); err == nil {
			accepted = current.Trust.Accepted
			_ = current.Close()
		}
		if accepted != (trust.Accepted{}) {
			against := request
			against.Cluster = &repo.ClusterMemory{Accepted: accepted}
			loaded, err := repo.Load(ctx, against)
			if err != nil {
				return nil, err
			}
			_ = loaded.Close()
		}
	}
	request.Location += "/into/" + artifact.MirrorPath(o.Mirror)
	return repo.Load(ctx, request)
}

// writeSite writes the files that were verified, and last those that lead to the others.
func writeSite(dir string, loaded *repo.Loaded) error {
	rank := func(name string) int {
		return slices.Index([]string{trust.LatestRootName, loaded.Index, loaded.Index + trust.SignatureSuffix, trust.TUFTimestampName}, path.Base(name))
	}
	for _, name := range slices.SortedFunc(maps.Keys(loaded.Trust.Files), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }) {
		data, err := loaded.Trust.Files[name].Read()
		if err != nil {
			return err
		}
		if err := atomicfile.Write(filepath.Join(dir, filepath.FromSlash(name)), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
