package artifact

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// DockerHub is the registry of images that name none.
const DockerHub = "docker.io"

var (
	hostPattern     = regexp.MustCompile(`^(\[[0-9a-fA-F:]+\]|[A-Za-z0-9.-]+)(:[0-9]+)?$`)
	unsafeInSegment = regexp.MustCompile(`[^a-z0-9._-]+`)
)

// Reference names a manifest in a registry, by tag, digest or both.
type Reference struct{ Registry, Path, Tag, Digest string }

// CheckRegistryHost refuses what is not a host with an optional port.
func CheckRegistryHost(host string) error {
	if !hostPattern.MatchString(host) {
		return hint.With(fmt.Errorf("%q is not a registry's host", Redact(host)), "write HOST or HOST:PORT, with no scheme or path")
	}
	return nil
}

// ParseOCI reads oci://HOST/PATH[:TAG][@DIGEST].
func ParseOCI(location string) (Reference, error) {
	rest, isOCI := strings.CutPrefix(location, "oci://")
	host, path, _ := strings.Cut(strings.TrimRight(rest, "/"), "/")
	ref, ok := parseReference(host, path)
	if !isOCI || !ok {
		return Reference{}, hint.With(fmt.Errorf("%q is not a registry address", Redact(location)), "write oci://HOST[:PORT]/PATH[:TAG][@sha256:DIGEST], with the path in lower case")
	}
	return ref, nil
}

// ParseImage reads a container image's name as Docker does: nginx is docker.io/library/nginx.
func ParseImage(image string) (Reference, error) {
	host, path, hasHost := strings.Cut(image, "/")
	if !hasHost || !strings.ContainsAny(host, ".:") && host != "localhost" && host == strings.ToLower(host) {
		host, path = DockerHub, image
	}
	if host = canonicalRegistry(host); host == DockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	ref, ok := parseReference(host, path)
	if !ok {
		return Reference{}, fmt.Errorf("%q is not an image reference", image)
	}
	return ref, nil
}

func parseReference(host, path string) (Reference, bool) {
	ref := Reference{Registry: host}
	path, digest, pinned := strings.Cut(path, "@")
	path, tag, tagged := strings.Cut(path, ":")
	ref.Path, ref.Tag, ref.Digest = path, tag, digest
	check := registry.Reference{Registry: host, Repository: path, Reference: tag}
	return ref, hostPattern.MatchString(host) && !strings.HasPrefix(host, ".") && check.ValidateRepository() == nil &&
		(!tagged || check.ValidateReferenceAsTag() == nil) && (!pinned || IsDigest(digest))
}

func canonicalRegistry(host string) string {
	if slices.Contains(dockerHubNames, host) {
		return DockerHub
	}
	return host
}

// Name is the reference without tag and digest.
func (r Reference) Name() string { return r.Registry + "/" + r.Path }

func (r Reference) String() string {
	text := r.Name()
	if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest
	}
	return text
}

// URL is the reference with oci:// before it.
func (r Reference) URL() string { return "oci://" + r.String() }

// Selector is what a registry is asked for: the digest if there is one, else the tag.
func (r Reference) Selector() string { return cmp.Or(r.Digest, r.Tag, "latest") }

// MirrorPath is where a location without tag or digest lies below a mirror.
func MirrorPath(location string) string {
	if _, rest, ok := strings.Cut(Redact(location), "://"); ok {
		location = rest
	}
	var segments []string
	for segment := range strings.SplitSeq(strings.ToLower(location), "/") {
		if segment = strings.Trim(unsafeInSegment.ReplaceAllString(segment, "-"), "._-"); segment != "" {
			segments = append(segments, segment)
		}
	}
	return strings.Join(segments, "/")
}

// InMirror is the reference's place below an oci:// mirror.
func (r Reference) InMirror(mirror string) Reference {
	r.Registry, r.Path, _ = strings.Cut(strings.TrimPrefix(strings.TrimRight(mirror, "/"), "oci://")+"/"+MirrorPath(r.Name()), "/")
	return r
}

// Redact returns a URL without the parts that may be secret: its user, password and query.
func Redact(location string) string {
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL {
		return location
	}
	if _, err := url.Parse(location); err != nil {
		// A password with a slash or a question mark in it ends nowhere certain.
		rest = rest[strings.LastIndex(rest, "@")+1:]
	}
	rest, _, _ = strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + rest[strings.LastIndex(authority, "@")+1:]
}
