// Package artifact gets bytes by digest from Helm repositories, OCI registries and web servers,
// through a cache that concurrent runs can share. It also pushes what kubepkg publishes.
package artifact

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// Limits on what is fetched.
const (
	MaxArchiveSize   = 100 << 20
	MaxHelmIndexSize = 256 << 20
	MaxManifestSize  = 4 << 20
	// DefaultStall is how long a server may keep silent, or all but silent.
	DefaultStall = 30 * time.Second
)

// Options configure a Client.
type Options struct {
	// CacheDir is DefaultCacheDir if empty.
	CacheDir string
	// RegistryConfig is a Docker config file to use in place of Docker's and Helm's own.
	RegistryConfig string
	// PlainHTTP lists the registries, as host or host:port, to reach without TLS. "*" stands for all.
	PlainHTTP []string
	// Mirror is an oci:// prefix under which all charts and trees are looked for.
	Mirror string
	// Stall is DefaultStall if zero.
	Stall time.Duration
	// Warn is told each warning once. It may be nil.
	Warn func(string)
}

// Access is what one repository adds to a Client.
type Access struct {
	PlainHTTP []string
	// Origin is a URL. Username, Password and Token go to its scheme, host and port, and nowhere else.
	Origin                    string
	Username, Password, Token string
	// DockerConfigs are the contents of Docker config files. Only their auths are read.
	DockerConfigs [][]byte
	// CA holds PEM certificates to trust besides the system's.
	CA []byte
	// Blobs, if set, stands in for the original hosts of charts and trees.
	Blobs Blobs
	// Stored, if set, has the charts that are stored in a cluster. A Client that has it fetches nothing else.
	Stored Stored
}

// Stored is where local content is kept.
type Stored interface {
	// StoredChart returns an archive. The Client checks its digest.
	StoredChart(ctx context.Context, digest string) ([]byte, error)
}

// Blobs is a local source of content, such as a bundle.
type Blobs interface {
	// OpenBlob's error wraps fs.ErrNotExist for content that is not there. The Client checks the digest.
	OpenBlob(digest string) (io.ReadCloser, error)
}

// Client fetches and pushes. It is safe for concurrent use.
type Client struct {
	options Options
	access  []Access // the most specific first
	shared  *shared

	http     *http.Client
	registry *auth.Client
	flights  singleflight.Group
}

// shared is what a Client has in common with those derived from it.
type shared struct {
	warned  sync.Map
	derived sync.Map // of *Client, by the digest of their Access
	indexes sync.Map // of *helmIndex, by helmIndexKey
	helm    func() []HelmRepository

	mirrored         sync.Map // of each Reference that the mirror was seen to have
	mirrorRestsUntil atomic.Int64
}

// DefaultCacheDir is the cache's place unless the user names another.
func DefaultCacheDir() string {
	if dir := os.Getenv("KUBEPKG_CACHE_DIR"); dir != "" {
		return dir
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "kubepkg")
	}
	return filepath.Join(os.TempDir(), fmt.Sprintf("kubepkg-cache-%d", os.Getuid()))
}

// New returns a Client. It touches neither the network nor the cache.
func New(options Options) (*Client, error) {
	options.CacheDir = cmp.Or(options.CacheDir, DefaultCacheDir())
	options.Stall = cmp.Or(options.Stall, DefaultStall)
	options.Mirror = strings.TrimRight(options.Mirror, "/")
	if options.Mirror != "" {
		if _, err := ParseOCI(options.Mirror + "/a"); err != nil {
			return nil, hint.With(fmt.Errorf("the mirror %q is not a registry path", options.Mirror), "write it as oci://HOST[:PORT][/PATH]")
		}
	}
	for _, host := range options.PlainHTTP {
		if host != "*" {
			if err := CheckRegistryHost(host); err != nil {
				return nil, err
			}
		}
	}
	if options.RegistryConfig != "" {
		if _, err := openDockerConfig(options.RegistryConfig, true); err != nil {
			return nil, err
		}
	}
	c := &Client{options: options, shared: &shared{}}
	c.shared.helm = sync.OnceValue(c.readHelmRepositories)
	return c.connect(), nil
}

// With derives a Client that has access besides this one's. Equal access gives the same Client, so
// connections and tokens are kept, and a rotated credential gives a new one.
func (c *Client) With(access Access) *Client {
	if access.Stored != nil {
		// A store lasts for one run, so a Client that has it is not kept. It reaches no server.
		return &Client{options: c.options, shared: c.shared, access: []Access{access}}
	}
	blobs := access.Blobs
	access.Blobs = nil
	key := Digest(fmt.Appendf(nil, "%p %#v %p", c, access, blobs))
	if known, ok := c.shared.derived.Load(key); ok {
		return known.(*Client)
	}
	access.Blobs = blobs
	derived := &Client{options: c.options, shared: c.shared, access: append([]Access{access}, c.access...)}
	known, _ := c.shared.derived.LoadOrStore(key, derived.connect())
	return known.(*Client)
}

// CacheDir is where the Client keeps what it has fetched.
func (c *Client) CacheDir() string { return c.options.CacheDir }

// Mirror is the prefix that charts and trees are fetched from, or "".
func (c *Client) Mirror() string { return c.options.Mirror }

// Locate is where the Client fetches a reference from: its place in the mirror, if there is one.
func (c *Client) Locate(ref Reference) Reference {
	if c.options.Mirror == "" {
		return ref
	}
	return ref.InMirror(c.options.Mirror)
}

// PlainHTTP lists the registries that the Client reaches without TLS.
func (c *Client) PlainHTTP() []string {
	hosts := slices.Clone(c.options.PlainHTTP)
	for _, access := range c.access {
		hosts = append(hosts, access.PlainHTTP...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (c *Client) connect() *Client {
	c.http = c.newHTTPClient()
	c.registry = &auth.Client{Client: c.http, Cache: auth.NewCache(), Credential: c.registryCredential}
	return c
}

func (c *Client) blobs() Blobs {
	for _, access := range c.access {
		if access.Blobs != nil {
			return access.Blobs
		}
	}
	return nil
}

func (c *Client) warn(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if _, repeated := c.shared.warned.LoadOrStore(message, true); !repeated && c.options.Warn != nil {
		c.options.Warn(message)
	}
}
