package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// packChart adds to a chart the dependencies that its charts/ lacks. It writes nothing into the folder.
func (r *localReader) packChart(ctx context.Context, dir string) ([]byte, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if slices.Contains(r.reading, absolute) {
		return nil, fmt.Errorf("the chart in %s depends on itself", dir)
	}
	r.reading = append(r.reading, absolute)
	defer func() { r.reading = r.reading[:len(r.reading)-1] }()
	read, err := chart.ReadDirectory(dir)
	if err != nil {
		return nil, hint.With(fmt.Errorf("read the chart in %s: %w", dir, err), "check the chart with `helm lint`")
	}
	// Helm would pack these, and each commit would make a new revision.
	maps.DeleteFunc(read.Files, func(name string, _ []byte) bool { return strings.HasPrefix(name+"/", ".git/") })
	missing, stale, err := settleDependencies(read)
	if err != nil {
		return nil, fmt.Errorf("the chart in %s: %w", dir, err)
	}
	for _, file := range stale {
		delete(read.Files, file)
	}
	for _, dependency := range missing {
		tgz, err := r.fetchDependency(ctx, dir, dependency)
		var loaded *chart.Chart
		if err == nil {
			loaded, err = chart.FromArchive(tgz)
		}
		if err == nil && !resolve.Admits(dependency.Version, loaded.Version()) {
			err = hint.With(fmt.Errorf("it has the version %s, and %s is asked for", loaded.Version(), dependency.Version), "run `helm dependency update %s`", hint.Word(dir))
		}
		if err != nil {
			return nil, fmt.Errorf("the dependency %s of the chart in %s: %w", dependency.Name, dir, err)
		}
		read.Files[archiveOf(loaded.Name(), loaded.Version())] = tgz
	}
	archive, err := artifact.Pack(read.Files, read.Name)
	return archive.Data, err
}

func archiveOf(name, version string) string { return fmt.Sprintf("charts/%s-%s.tgz", name, version) }

// settleDependencies finds the dependencies to fetch, at their locked versions, and the archives in charts/ that those replace.
// A subchart that is a folder there is the user's own work, and always stays.
func settleDependencies(read *chart.Directory) (missing []chart.Dependency, stale []string, err error) {
	used := map[chart.Dependency]bool{}
	for _, dependency := range read.Dependencies {
		if dependency, err = locked(dependency, read.Locked); err != nil {
			return nil, nil, err
		}
		i := slices.IndexFunc(read.Vendored, func(has chart.Dependency) bool {
			isOwn := dependency.Repository == "" || read.Files[archiveOf(has.Name, has.Version)] == nil
			return has.Name == dependency.Name && (isOwn || resolve.Admits(dependency.Version, has.Version))
		})
		if i >= 0 {
			used[read.Vendored[i]] = true
		} else if !slices.Contains(missing, dependency) {
			missing = append(missing, dependency)
		}
	}
	for _, has := range read.Vendored {
		if !used[has] && slices.ContainsFunc(missing, func(d chart.Dependency) bool { return d.Name == has.Name }) {
			stale = append(stale, archiveOf(has.Name, has.Version))
		}
	}
	return missing, stale, nil
}

func locked(dependency chart.Dependency, lock []chart.Dependency) (chart.Dependency, error) {
	if len(lock) == 0 || dependency.Repository == "" {
		return dependency, nil
	}
	for _, entry := range lock {
		// Helm writes a repository's URL into the lock, where Chart.yaml may have its name.
		sameRepository := entry.Repository == dependency.Repository || !isRemote(dependency.Repository)
		if entry.Name == dependency.Name && sameRepository && resolve.Admits(dependency.Version, entry.Version) {
			return entry, nil
		}
	}
	return dependency, hint.With(fmt.Errorf("its Chart.lock has no %s %s from %s, as its Chart.yaml asks", dependency.Name, dependency.Version, artifact.Redact(dependency.Repository)),
		"run `helm dependency update` there, or delete Chart.lock")
}

func (r *localReader) fetchDependency(ctx context.Context, dir string, dependency chart.Dependency) ([]byte, error) {
	if path, isLocal := strings.CutPrefix(dependency.Repository, "file://"); isLocal {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		return r.packChart(ctx, path)
	}
	repository, err := r.repositoryOf(dependency)
	if err != nil {
		return nil, err
	}
	origin := artifact.Redact(repository)
	if err := r.charts.consent(ctx, r.own, origin, "it", "; no signature of a dependency is checked"); err != nil {
		return nil, err
	}
	r.origins = append(r.origins, origin)
	versions, err := r.client.ChartVersions(ctx, repository, dependency.Name)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(versions, func(version string) bool { return resolve.Admits(cmp.Or(dependency.Version, "*"), version) })
	if i < 0 {
		return nil, fmt.Errorf("%s has no version of it that matches %s", origin, dependency.Version)
	}
	tgz, _, err := r.client.Chart(ctx, artifact.ChartRef{Repository: repository, Name: dependency.Name, Version: versions[i]})
	r.fetched = labels.Merge(r.fetched, labels.Set{fmt.Sprintf("%s/%s %s", origin, dependency.Name, versions[i]): api.Digest(tgz)})
	return tgz, err
}

// repositoryOf also reads @NAME and alias:NAME, which stand for one of the user's Helm repositories.
func (r *localReader) repositoryOf(dependency chart.Dependency) (string, error) {
	if dependency.Repository == "" {
		return "", hint.With(errors.New("it is not in charts/, and has no repository"), "give it one in Chart.yaml")
	}
	if isRemote(dependency.Repository) {
		return strings.TrimRight(dependency.Repository, "/"), nil
	}
	alias := strings.TrimPrefix(strings.TrimPrefix(dependency.Repository, "@"), "alias:")
	for _, known := range r.client.HelmRepositories() {
		if known.Name == alias {
			return strings.TrimRight(known.URL, "/"), nil
		}
	}
	return "", hint.With(fmt.Errorf("you have no Helm repository %s", alias), "add it with `helm repo add %s URL`", alias)
}
