package artifact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/kubepkg/kubepkg/internal/bigyaml"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// maxTags stops a registry whose list of tags has no end.
const maxTags = 200_000

// ChartVersions lists the versions of a chart, newest first, and spelt as its repository spells them. If there is a mirror, it is asked instead.
func (c *Client) ChartVersions(ctx context.Context, repository, name string) (versions []string, err error) {
	chart := ChartRef{Repository: repository, Name: name, Version: "0"}
	where := Redact(repository)
	if c.options.Mirror != "" {
		where += ", in the mirror " + c.options.Mirror
	}
	if c.options.Mirror != "" || strings.HasPrefix(repository, "oci://") {
		versions, err = c.taggedVersions(ctx, chart)
	} else {
		versions, err = c.indexedVersions(ctx, chart)
	}
	if versions = newestFirst(versions); err == nil && len(versions) == 0 {
		err = errors.New("it has no version that is a semantic version")
	}
	if err != nil {
		return nil, fmt.Errorf("chart %s from %s: %w", name, where, err)
	}
	return versions, nil
}

func (c *Client) indexedVersions(ctx context.Context, chart ChartRef) (versions []string, err error) {
	_, err = c.withHelmIndex(ctx, chart.Repository, func(text []byte) error {
		entries, err := entriesOf(text, chart.Name, func(helmEntry) bool { return false })
		versions = nil
		for _, entry := range entries {
			versions = append(versions, entry.version())
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.With(fmt.Errorf("there is no Helm repository at that address: %w", err), "write the repository's URL, a slash and the chart's name")
	}
	return versions, err
}

// taggedVersions takes only whole versions, as Helm does, since a tag such as 1 or 1.2 most often moves.
func (c *Client) taggedVersions(ctx context.Context, chart ChartRef) (versions []string, err error) {
	ref, err := chart.reference(c.options.Mirror)
	if err != nil {
		return nil, err
	}
	count := 0
	err = c.Repository(ref).Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			version := strings.ReplaceAll(tag, "_", "+")
			if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err == nil {
				versions = append(versions, version)
			}
		}
		if count += len(tags) + 1; count > maxTags {
			return fmt.Errorf("the registry lists more than %d tags", maxTags)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.With(errors.New("the registry has no such chart"), "check its path: it is oci://HOST/PATH/CHART")
	}
	return versions, err
}

// newestFirst drops repeats, and what is no version.
func newestFirst(versions []string) []string {
	parsed := map[string]*semver.Version{}
	for _, text := range versions {
		if version, err := semver.NewVersion(text); err == nil {
			parsed[text] = version
		}
	}
	sorted := slices.Sorted(maps.Keys(parsed))
	slices.SortStableFunc(sorted, func(a, b string) int { return parsed[b].Compare(parsed[a]) })
	return sorted
}

// ChartSummary is a chart of a Helm repository, at its newest release.
type ChartSummary struct{ Name, Version, Description string }

// HelmCharts lists the charts of a Helm repository, by name. It relies on the order in which Helm writes an index, newest first.
func (c *Client) HelmCharts(ctx context.Context, repository string) ([]ChartSummary, error) {
	isRelease := func(entry helmEntry) bool {
		version, err := semver.NewVersion(entry.version())
		return err == nil && version.Prerelease() == ""
	}
	charts := map[string]ChartSummary{}
	_, err := c.withHelmIndex(ctx, repository, func(text []byte) error {
		return eachChart(text, func(name string, piece bigyaml.Piece) error {
			entries, err := decodeEntries(piece, isRelease)
			if len(entries) > 0 {
				entry := entries[max(0, slices.IndexFunc(entries, isRelease))]
				summary := ChartSummary{Name: name, Version: entry.version()}
				_ = json.Unmarshal(entry.Description, &summary.Description) // One that is no text is left out.
				charts[name] = summary
			}
			return err
		})
	})
	return slices.SortedFunc(maps.Values(charts), func(a, b ChartSummary) int { return strings.Compare(a.Name, b.Name) }), err
}
