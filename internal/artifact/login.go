package artifact

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
)

// PassLogins gives another program the Client's logins for some registries, which may be in files that it does not
// read. The caller calls done once the program has ended.
func (c *Client) PassLogins(ctx context.Context, program *exec.Cmd, hosts ...string) (done func(), err error) {
	dir, err := os.MkdirTemp("", "kubepkg-logins-")
	if err != nil {
		return nil, err
	}
	done = func() { _ = os.RemoveAll(dir) }
	written, err := c.writeLogins(ctx, filepath.Join(dir, "config.json"), hosts)
	if err != nil {
		done()
		return nil, fmt.Errorf("pass the registry's login to %s: %w", filepath.Base(program.Path), err)
	}
	if written {
		program.Env = append(program.Environ(), "DOCKER_CONFIG="+dir)
	}
	return done, nil
}

func (c *Client) writeLogins(ctx context.Context, file string, hosts []string) (written bool, err error) {
	store, err := credentials.NewFileStore(file)
	if err != nil {
		return false, err
	}
	for _, host := range hosts {
		login, err := c.registryCredential(ctx, host)
		if err == nil && login != auth.EmptyCredential {
			written, err = true, store.Put(ctx, credentials.ServerAddressFromRegistry(host), login)
		}
		if err != nil {
			return false, err
		}
	}
	return written, nil
}

// Handover is what a program in a cluster needs to reach a server as the Client does.
type Handover struct {
	// Login and CA come from the Client's Access. What this machine's own files hold is never handed over.
	Login auth.Credential
	CA    []byte
	// OwnLogin says that there is no such Login, and that this machine has one.
	OwnLogin bool
}

// Handover takes the URL of a Helm repository, or oci:// and a registry.
func (c *Client) Handover(ctx context.Context, server *url.URL) Handover {
	h := Handover{Login: c.accessCredential(ctx, server)}
	for _, access := range c.access {
		h.CA = append(h.CA, access.CA...)
	}
	switch {
	case h.Login != auth.EmptyCredential:
	case server.Scheme == "oci":
		login, _ := c.registryCredential(ctx, server.Host) // It only warns.
		h.OwnLogin = login != auth.EmptyCredential
	default:
		probe := (&http.Request{URL: server, Header: http.Header{}}).WithContext(ctx)
		c.authorize(probe)
		h.OwnLogin = len(probe.Header) > 0
	}
	return h
}
