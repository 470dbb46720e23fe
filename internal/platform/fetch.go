package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// fetch is one thing that a run fetches, for the package whose keys it must have.
type fetch struct {
	Reference
	pkg string
}

const relock = "if you trust the new content, run `kubepkg lock --upgrade %s`"

func isRemote(origin string) bool { return strings.Contains(origin, "://") }

// clientFor reaches a package's repository.
func (c *Charts) clientFor(ctx context.Context, o *own) (*artifact.Client, error) {
	return c.sources.Fetcher(ctx, o.source(pinned{origin: o.repository}))
}

// list returns the versions in a package's repository, newest first. None has a digest.
func (c *Charts) list(ctx context.Context, o *own) ([]pinned, error) {
	key := api.Chart{Repository: o.repository, Name: o.chart}
	listed, known := c.listings.Load(key)
	if !known {
		client, err := c.clientFor(ctx, o)
		if err != nil {
			return nil, err
		}
		if listed, err = client.ChartVersions(ctx, o.repository, o.chart); err != nil {
			return nil, err
		}
		c.listings.Store(key, listed)
	}
	var versions []pinned
	for _, version := range listed.([]string) {
		versions = append(versions, pinned{chart: api.Chart{Repository: o.repository, Name: o.chart, Version: version}, version: packageVersion(version), origin: o.repository})
	}
	return slices.CompactFunc(versions, func(a, b pinned) bool { return a.version == b.version }), nil
}

// pin fetches a version as its repository serves it now.
func (c *Charts) pin(ctx context.Context, o *own, version pinned) (pinned, error) {
	ref := artifact.ChartRef{Repository: version.chart.Repository, Name: version.chart.Name, Version: version.chart.Version}
	key := fetch{Reference{Repository: ref.Repository, Name: ref.Name, Constraint: ref.Version}, o.name}
	if known, fetched := c.fetched.Load(key); fetched {
		return known.(pinned), nil
	}
	client, err := c.clientFor(ctx, o)
	if err != nil {
		return version, err
	}
	if o.declared {
		// So the cache can answer, and a chart that was published again does no harm for as long as it does.
		ref.Digest = o.digest
	}
	tgz, trust, err := c.admit(ctx, o, candidate{
		what: ref.String(), origin: ref.Repository,
		fetch: func() ([]byte, error) {
			tgz, _, err := client.Chart(ctx, ref)
			if _, differs := errors.AsType[*artifact.MismatchError](err); differs && ref.Digest != "" {
				err = hint.With(err, relock, o.name)
			}
			return tgz, err
		},
		provenance: func([]byte) ([]byte, error) { return client.Provenance(ctx, ref) },
		cosign: func(tgz []byte) (string, []artifact.CosignSignature, error) {
			signed := ref
			signed.Digest = api.Digest(tgz)
			return client.CosignSignatures(ctx, signed)
		},
	})
	if err != nil {
		return version, err
	}
	loaded, err := chart.FromArchive(tgz)
	if err != nil {
		return version, fmt.Errorf("%s: %w", ref, err)
	}
	version.chart.Digest, version.trust, version.description, version.home = loaded.Digest, trust, loaded.Description(), loaded.Home()
	if err := c.checkUnchanged(o, version); err != nil {
		return version, err
	}
	c.fetched.Store(key, version)
	return version, nil
}

// checkUnchanged refuses a remote chart whose version the package has run with other content, unless --digest names the new one.
func (c *Charts) checkUnchanged(o *own, version pinned) error {
	what := fmt.Sprintf("version %s of %s from %s", version.chart.Version, version.chart.Name, version.origin)
	switch {
	case o.digest == "":
	case o.digest == version.chart.Digest:
		return nil
	case o.declared:
		return hint.With(fmt.Errorf("%s has the digest %s, and the lock has %s", what, version.chart.Digest, o.digest), relock, o.name)
	default:
		return fmt.Errorf("%s has the digest %s, and --digest says %s", what, version.chart.Digest, o.digest)
	}
	advice := "ask its publisher; if you trust the new content, name the chart with --digest " + version.chart.Digest
	if o.declared {
		advice = fmt.Sprintf(relock, o.name)
	}
	for _, name := range slices.Sorted(maps.Keys(version.trust.Dependencies)) {
		if was := o.installed; was != nil && cmp.Or(was.trust.Dependencies[name], version.trust.Dependencies[name]) != version.trust.Dependencies[name] {
			return hint.With(fmt.Errorf("the dependency %s has changed since %s was installed", name, o.name), "%s", advice)
		}
	}
	for _, revision := range slices.Backward(o.record.Revisions) {
		source := o.record.SourceOf(revision)
		if source.OwnChart() == nil || !isRemote(version.origin) {
			continue
		}
		if _, was := partsOf(source); was.origin == version.origin && was.chart.Name == version.chart.Name && was.version == version.version {
			if was.chart.Digest == version.chart.Digest {
				return nil
			}
			return hint.With(fmt.Errorf("%s has changed since it was installed: its digest is %s, and was %s", what, version.chart.Digest, was.chart.Digest),
				"%s", advice)
		}
	}
	return nil
}

// pinOnly fetches or reads what has only one version. That is stored in the cluster, unless a registry has it under that version too.
func (c *Charts) pinOnly(ctx context.Context, ref Reference, o *own) (pinned, error) {
	key := fetch{ref, o.name}
	if known, fetched := c.fetched.Load(key); fetched {
		return known.(pinned), nil
	}
	client, err := c.clientFor(ctx, o)
	if err != nil {
		return pinned{}, err
	}
	reader := &localReader{charts: c, client: client, own: o}
	only, err := onlyVersion(ctx, client, reader, ref)
	if err != nil {
		return pinned{}, err
	}
	tgz, trust, err := c.admit(ctx, o, only)
	if err != nil {
		return pinned{}, err
	}
	loaded, err := chart.FromArchive(tgz)
	if err != nil {
		return pinned{}, fmt.Errorf("%s: %w", only.what, err)
	}
	trust.Dependencies = reader.fetched
	trust.Unsigned = slices.Compact(slices.Sorted(slices.Values(append(trust.Unsigned, reader.origins...))))
	version := pinned{
		chart:   api.Chart{Repository: api.StoredRepository, Name: loaded.Name(), Version: loaded.Version(), Digest: loaded.Digest},
		version: packageVersion(loaded.Version()), origin: only.what, trust: trust, description: loaded.Description(), home: loaded.Home(),
		encrypted: loaded.Encrypted(),
	}
	if loaded.IsManifests() {
		version.version = ""
	}
	if tagged := (api.Chart{Repository: ref.Repository, Name: ref.Name, Version: loaded.Version(), Digest: loaded.Digest}); ref.Manifest != "" {
		if serves, _ := client.Serves(ctx, artifact.ChartRef(tagged)); serves {
			version.chart, version.origin = tagged, ref.Repository
		}
	}
	if version.chart.IsStored() && len(tgz) > store.MaxChartSize {
		return version, hint.With(fmt.Errorf("%s packs to %d MiB, and at most %d are stored in a cluster", only.what, len(tgz)>>20, store.MaxChartSize>>20),
			"leave files out with .helmignore, or publish the chart with `helm push`")
	}
	c.sources.AddLocal(tgz)
	c.fetched.Store(key, version)
	return version, nil
}

func onlyVersion(ctx context.Context, client *artifact.Client, reader *localReader, ref Reference) (candidate, error) {
	switch {
	case ref.Manifest != "":
		return manifestVersion(ctx, client, ref)
	case ref.Archive != "":
		location := artifact.Redact(ref.Archive)
		return candidate{
			what: location, origin: location[:strings.LastIndex(location, "/")],
			fetch:      func() ([]byte, error) { return client.Download(ctx, ref.Archive, "", artifact.MaxArchiveSize) },
			provenance: func([]byte) ([]byte, error) { return client.ProvenanceAt(ctx, ref.Archive) },
		}, nil
	}
	absolute, err := filepath.Abs(ref.Path)
	return candidate{
		what:       absolute,
		fetch:      func() ([]byte, error) { return reader.read(ctx, ref.Path) },
		provenance: func([]byte) ([]byte, error) { return os.ReadFile(absolute + ".prov") },
	}, err
}

// manifestVersion looks for signatures under the chart's version, since that is where its publisher has put them.
func manifestVersion(ctx context.Context, client *artifact.Client, ref Reference) (candidate, error) {
	place, err := artifact.ParseOCI(ref.Repository + "/" + ref.Name + "@" + ref.Manifest)
	tagged := func(tgz []byte) (artifact.ChartRef, error) {
		loaded, err := chart.FromArchive(tgz)
		if err != nil {
			return artifact.ChartRef{}, err
		}
		return artifact.ChartRef{Repository: ref.Repository, Name: ref.Name, Version: loaded.Version(), Digest: loaded.Digest}, nil
	}
	return candidate{
		what: place.URL(), origin: ref.Repository,
		fetch: func() ([]byte, error) { return client.ChartAt(ctx, place) },
		provenance: func(tgz []byte) ([]byte, error) {
			signed, err := tagged(tgz)
			if err != nil {
				return nil, err
			}
			return client.Provenance(ctx, signed)
		},
		cosign: func(tgz []byte) (string, []artifact.CosignSignature, error) {
			signed, err := tagged(tgz)
			if err != nil {
				return "", nil, err
			}
			return client.CosignSignatures(ctx, signed)
		},
	}, err
}

// Reread reads the local content of a saved plan again, since the file holds only its digest. The cache or the cluster may
// still have what has changed or gone.
func (c *Charts) Reread(ctx context.Context, source *api.PackageSource) error {
	if !source.OwnChart().IsStored() || isRemote(source.ChartLocation()) {
		return nil
	}
	trust, _ := source.ChartTrust()
	for _, origin := range trust.Unsigned {
		c.agreed[origin] = true
	}
	reader := &localReader{charts: c, client: c.sources.Artifacts(), own: &own{trust: c.options.Trust}}
	if tgz, err := reader.read(ctx, source.ChartLocation()); err == nil {
		c.sources.AddLocal(tgz)
	}
	client, err := c.sources.Fetcher(ctx, source)
	if err == nil {
		_, _, err = client.Chart(ctx, artifact.ChartRef(*source.OwnChart()))
	}
	if errors.Is(err, store.ErrChartNotStored) {
		return hint.With(fmt.Errorf("%s has changed or gone since the plan was saved", source.ChartLocation()), "restore it, or make the plan again")
	}
	return nil
}
