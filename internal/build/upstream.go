package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
)

// ErrNoUpstream says that a recipe gives no way to list the versions of its upstream.
var ErrNoUpstream = errors.New("cannot determine its upstream")

// forgeFile matches the URL of a release's file, an archive or a raw file on GitHub, GitLab or Gitea, and gives its repository.
var forgeFile = regexp.MustCompile(`^(https?://[^/]+/[^/]+/.+?)/(?:-|releases/download|archive|raw)/`)

var rawGitHubFile = regexp.MustCompile(`^https://raw\.githubusercontent\.com/([^/]+/[^/]+)/`)

// bare is a version without its v.
func bare(version string) string { return strings.TrimPrefix(version, "v") }

// mentionOf matches a version in a text, but not as a part of a longer one. Its groups are what stands on either side.
func mentionOf(version string) *regexp.Regexp {
	return regexp.MustCompile(`(^|[^0-9.])` + regexp.QuoteMeta(bare(version)) + `($|[^0-9.]|\.[^0-9])`)
}

// withVersion replaces each mention of a version. Two mentions may share the character between them, so each search resumes before that.
func withVersion(text, from, to string) string {
	at := mentionOf(from).FindStringSubmatchIndex(text)
	if at == nil {
		return text
	}
	return text[:at[3]] + bare(to) + withVersion(text[at[4]:], from, to)
}

// followingCharts are the published charts that have the recipe's version, and so move with it.
func followingCharts(r *recipe.Recipe) (charts []*api.Chart) {
	for _, name := range slices.Sorted(maps.Keys(r.Spec.Sources)) {
		charts = append(charts, r.Spec.Sources[name].Chart)
	}
	for _, variant := range r.Spec.Package.Variants {
		for _, component := range variant.Components {
			charts = append(charts, component.Chart)
		}
	}
	return slices.DeleteFunc(charts, func(c *api.Chart) bool { return c == nil || bare(c.Version) != bare(r.Spec.Version) })
}

// gitOrigin gives the repository that a URL is a file of, and what its tags have before the version.
func gitOrigin(location, version string) (repository, tagPrefix string, found bool) {
	var rest string
	if match := rawGitHubFile.FindStringSubmatch(location); match != nil {
		repository, rest = "https://github.com/"+match[1], location[len(match[0]):]
	} else if match := forgeFile.FindStringSubmatch(location); match != nil {
		repository, rest = match[1], location[len(match[0]):]
	}
	at := mentionOf(version).FindStringSubmatchIndex(rest)
	if at == nil {
		return "", "", false
	}
	before := rest[:at[3]]
	return repository, before[strings.LastIndex(before, "/")+1:], true
}

// Newest is the newest release of a recipe's upstream, or the recipe's own version if there is no later one.
// Only a recipe that is at a prerelease is offered one.
func (b *Builder) Newest(ctx context.Context, r *recipe.Recipe) (string, error) {
	versions, err := b.upstreamVersions(ctx, r)
	if err != nil {
		return "", err
	}
	current, err := api.ParseVersion(r.Spec.Version)
	if err != nil {
		return "", err
	}
	newest := current
	for _, text := range versions {
		if v, err := semver.StrictNewVersion(bare(text)); err == nil && v.GreaterThan(newest) && (v.Prerelease() == "" || current.Prerelease() != "") {
			newest = v
		}
	}
	return spelledAs(r.Spec.Version, newest.Original()), nil
}

// spelledAs gives a version a v if the model has one.
func spelledAs(model, version string) string {
	return strings.TrimSuffix(model, bare(model)) + bare(version)
}

func (b *Builder) upstreamVersions(ctx context.Context, r *recipe.Recipe) (versions []string, err error) {
	if charts := followingCharts(r); len(charts) > 0 {
		return b.Client.ChartVersions(ctx, charts[0].Repository, charts[0].Name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Spec.Sources)) {
		repository, prefix, found := gitOrigin(r.Spec.Sources[name].URL, r.Spec.Version)
		if !found {
			continue
		}
		tags, err := b.Client.GitTags(ctx, repository)
		for _, tag := range tags {
			if version, fits := strings.CutPrefix(tag, prefix); fits {
				versions = append(versions, version)
			}
		}
		if err == nil && !slices.Contains(versions, bare(r.Spec.Version)) {
			err = fmt.Errorf("%w: %s has no tag %s%s", ErrNoUpstream, artifact.Redact(repository), prefix, bare(r.Spec.Version))
		}
		return versions, err
	}
	return nil, fmt.Errorf("%w: no source is a chart of version %s, or a file of that release in a Git repository", ErrNoUpstream, r.Spec.Version)
}
