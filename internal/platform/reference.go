package platform

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// Reference says where a chart is. One of Repository, Archive and Path is set.
type Reference struct {
	// Repository is a Helm repository's URL or the oci:// path above the chart, and Name the chart's name there.
	Repository, Name string
	// Manifest is the digest of a manifest in a registry, or "".
	Manifest string
	// Archive is the URL of a packed chart.
	Archive string
	// Path is a packed chart, a chart's folder, a kustomization, a folder of manifests, or one file of them.
	Path string
	// Constraint is "" if none was given.
	Constraint string
}

// IsReference tells a request for a chart from one for a package, whose name has no slash.
func IsReference(request string) bool {
	name, _, _ := strings.Cut(request, "@")
	return strings.ContainsAny(name, `/\`) || name == "." || name == ".." || artifact.IsArchive(name) && exists(name)
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// ParseReference reads a request for a chart. As in Helm, a path that exists wins over a repository's name.
func ParseReference(request string, known []artifact.HelmRepository) (Reference, error) {
	if exists(request) {
		return Reference{Path: request}, nil
	}
	location, suffix := request, ""
	if at := strings.LastIndex(request, "@"); at > strings.LastIndex(request, "/") {
		location, suffix = request[:at], request[at+1:]
		if suffix == "" {
			return Reference{}, fmt.Errorf("%s ends in @, and a version must follow that", artifact.Redact(request))
		}
	}
	ref, err := parseLocation(location, known)
	switch {
	case err != nil || suffix == "":
		return ref, err
	case ref.Repository == "":
		return ref, hint.With(fmt.Errorf("%s has only one version, so it takes no @%s", artifact.Redact(location), suffix), "leave that out; --digest checks an archive's content")
	case strings.HasPrefix(suffix, "sha256:") && strings.HasPrefix(location, "oci://") && artifact.IsDigest(suffix):
		ref.Manifest = suffix
		return ref, nil
	case strings.HasPrefix(suffix, "sha256:"):
		return ref, hint.With(fmt.Errorf("@%s is not the digest of a manifest in a registry", suffix), "write all 64 digits after an oci:// address; --digest checks an archive's content")
	case ref.Constraint != "":
		return ref, hint.With(fmt.Errorf("%s has both a tag and a constraint", request), "leave one of them out")
	}
	if _, err := semver.NewConstraint(suffix); err != nil || strings.TrimSpace(suffix) == "" {
		return ref, hint.With(fmt.Errorf("%q is not a version constraint", suffix), "write one such as @1.2.3, @~1.2 or '@>=1.2 <2'")
	}
	ref.Constraint = suffix
	return ref, nil
}

func parseLocation(location string, known []artifact.HelmRepository) (Reference, error) {
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case scheme == "oci":
		return parseRegistry(location)
	case scheme == "http" || scheme == "https":
		return parseURL(location)
	case isURL:
		return Reference{}, hint.With(fmt.Errorf("kubepkg fetches no chart by %s://", scheme), "use https://, oci:// or a path")
	case exists(location):
		return Reference{Path: location}, nil
	}
	alias, name, _ := strings.Cut(location, "/")
	var aliases []string
	for _, repository := range known {
		if repository.Name == alias && name != "" {
			return Reference{Repository: strings.TrimRight(repository.URL, "/"), Name: name}, nil
		}
		aliases = append(aliases, repository.Name)
	}
	switch {
	case slices.Contains([]string{"", ".", "..", "~"}, alias), exists(alias), artifact.IsArchive(location):
		return Reference{}, hint.With(fmt.Errorf("there is no file or folder %s", location), "check the path; a relative one starts at the current directory")
	case strings.ContainsAny(alias, ".:"):
		return Reference{}, hint.With(fmt.Errorf("%s has no scheme", location), "write oci://%s for a registry, or https://%[1]s for a Helm repository", location)
	}
	err := hint.With(fmt.Errorf("%s is neither a folder nor one of your Helm repositories", alias), "add it with `helm repo add %s URL`, or write URL/%s", alias, name)
	return Reference{}, hint.With(err, "%s", hint.DidYouMean(alias, aliases))
}

func parseRegistry(location string) (Reference, error) {
	parsed, err := artifact.ParseOCI(strings.ReplaceAll(location, "+", "_"))
	if err != nil {
		return Reference{}, err
	}
	above, name := path.Split(parsed.Name())
	ref := Reference{Repository: "oci://" + strings.TrimSuffix(above, "/"), Name: name, Constraint: strings.ReplaceAll(parsed.Tag, "_", "+")}
	if _, err := semver.NewVersion(ref.Constraint); err != nil && parsed.Tag != "" {
		return ref, hint.With(fmt.Errorf("the tag %s is not a version", parsed.Tag), "leave it out for the newest version, or write @VERSION")
	}
	return ref, nil
}

func parseURL(location string) (Reference, error) {
	u, err := url.Parse(location)
	switch {
	case err != nil || u.Host == "":
		return Reference{}, fmt.Errorf("%s is not a valid URL", artifact.Redact(location))
	case artifact.IsArchive(u.Path):
		return Reference{Archive: location}, nil
	case u.User != nil || u.RawQuery != "":
		// The address is stored in the cluster, where more people can read it than may know the login.
		return Reference{}, hint.With(errors.New("the address of a Helm repository may hold no login and no query"), "store the login with `helm repo add NAME URL --username USER`")
	}
	above, name := path.Split(strings.TrimRight(u.Path, "/"))
	if name == "" || path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" {
		return Reference{}, hint.With(fmt.Errorf("%s names no chart", location), "write the repository's URL, a slash and the chart's name; download a manifest first, and give its path")
	}
	u.Path, u.RawPath = strings.TrimRight(above, "/"), ""
	return Reference{Repository: u.String(), Name: name}, nil
}
