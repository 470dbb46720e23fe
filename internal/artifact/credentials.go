package artifact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/helmpath"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
)

// dockerHubNames are the keys under which tools store a Docker Hub login.
var dockerHubNames = []string{"https://index.docker.io/v1/", "docker.io", "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com"}

func dockerDir() string {
	if dir := os.Getenv("DOCKER_CONFIG"); dir != "" {
		return dir
	}
	home, _ := os.UserHomeDir() // Without a home there is no login to find.
	return filepath.Join(home, ".docker")
}

func helmFile(variable string, elem ...string) string {
	if file := os.Getenv(variable); file != "" {
		return file
	}
	return helmpath.ConfigPath(elem...)
}

// openDockerConfig keeps the parser's own words out of its error: they may quote a credential.
func openDockerConfig(file string, mustExist bool) (credentials.Store, error) {
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !mustExist, err == nil && info.Size() == 0:
		return credentials.NewMemoryStore(), nil
	case err != nil:
		return nil, fmt.Errorf("registry config: %w", err)
	}
	store, err := credentials.NewStore(file, credentials.StoreOptions{})
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read as a Docker config file", file)
	}
	return store, nil
}

// registryCredential is asked when a registry wants a login. Files are read anew each time.
func (c *Client) registryCredential(ctx context.Context, host string) (auth.Credential, error) {
	if credential := c.accessCredential(ctx, &url.URL{Scheme: "oci", Host: host}); credential != auth.EmptyCredential {
		return credential, nil
	}
	files := []string{helmFile("HELM_REGISTRY_CONFIG", "registry", "config.json"), filepath.Join(dockerDir(), "config.json")}
	if c.options.RegistryConfig != "" {
		files = []string{c.options.RegistryConfig}
	}
	for _, file := range files {
		store, err := openDockerConfig(file, false)
		if err != nil {
			c.warn("%v; going on without it", err)
		} else if credential := c.lookUp(ctx, store, file, host); credential != auth.EmptyCredential {
			return credential, nil
		}
	}
	return auth.EmptyCredential, nil
}

// accessCredential finds what the Client's Access has for a server. The scheme "oci" is a registry.
func (c *Client) accessCredential(ctx context.Context, server *url.URL) auth.Credential {
	for _, access := range c.access {
		credential := auth.Credential{Username: access.Username, Password: access.Password, AccessToken: access.Token}
		if home, err := url.Parse(access.Origin); err == nil && credential != auth.EmptyCredential && c.webOrigin(home) == c.webOrigin(server) {
			return credential
		}
		if server.Scheme == "http" && !c.isPlainHTTP(server.Host) {
			continue // A Docker config names no scheme, and its logins were made over TLS.
		}
		for _, config := range access.DockerConfigs {
			store, err := credentials.NewMemoryStoreFromDockerConfig(config)
			if err != nil {
				c.warn("a registry Secret is not a valid Docker config; going on without it")
			} else if credential := c.lookUp(ctx, store, "a registry Secret", server.Host); credential != auth.EmptyCredential {
				return credential
			}
		}
	}
	return auth.EmptyCredential
}

// webOrigin is origin, with a registry's scheme spelled as the one that reaches it.
func (c *Client) webOrigin(u *url.URL) string {
	server := url.URL{Scheme: u.Scheme, Host: u.Host}
	if u.Scheme == "oci" {
		server.Scheme, server.Host = "https", canonicalRegistry(u.Host)
		if c.isPlainHTTP(u.Host) {
			server.Scheme = "http"
		}
	}
	return origin(&server)
}

func (c *Client) lookUp(ctx context.Context, store credentials.Store, where, host string) auth.Credential {
	bare := strings.TrimSuffix(host, ":443")
	names := slices.Compact([]string{host, bare, bare + ":443"})
	if slices.Contains(dockerHubNames, bare) {
		names = dockerHubNames
	}
	for _, name := range names {
		credential, err := store.Get(ctx, name)
		switch {
		case err != nil && strings.Contains(err.Error(), "docker-credential-"):
			c.warn("the credential helper that %s names for %s cannot be run (%v); going on without a login", where, host, err)
			return auth.EmptyCredential
		case err != nil:
			c.warn("the login for %s in %s cannot be read; going on without it", host, where)
			return auth.EmptyCredential
		case credential != auth.EmptyCredential:
			return credential
		}
	}
	return auth.EmptyCredential
}

// authorize gives a plain HTTP request the credentials that belong to its origin.
func (c *Client) authorize(request *http.Request) {
	if request.URL.User != nil {
		return // net/http sends these.
	}
	credential := c.accessCredential(request.Context(), request.URL)
	if credential == auth.EmptyCredential {
		best := -1
		for _, known := range c.shared.helm() {
			u, err := url.Parse(known.URL)
			if err != nil || known.Username == "" || origin(u) != origin(request.URL) {
				continue
			}
			// One server may hold several repositories, each with its own login.
			fit := 0
			if dir := strings.TrimSuffix(u.Path, "/") + "/"; strings.HasPrefix(request.URL.Path, dir) {
				fit = len(dir)
			}
			if fit > best {
				best, credential = fit, auth.Credential{Username: known.Username, Password: known.Password}
			}
		}
	}
	switch {
	case credential.AccessToken != "":
		request.Header.Set("Authorization", "Bearer "+credential.AccessToken)
	case credential.Username != "" || credential.Password != "":
		request.SetBasicAuth(credential.Username, credential.Password)
	}
}
