package indexer

import (
	"context"
	"errors"
	"net"
	"net/url"

	"github.com/kubepkg/kubepkg/internal/artifact"
)

// chartDigest reaches a registry on this machine without TLS if it has none, since no network lies between.
func chartDigest(ctx context.Context, client *artifact.Client, ref artifact.ChartRef) (string, error) {
	_, digest, err := client.Chart(ctx, ref)
	if !errors.Is(err, artifact.ErrNoTLS) {
		return digest, err
	}
	if at, bad := url.Parse(ref.Repository); bad == nil && (at.Hostname() == "localhost" || net.ParseIP(at.Hostname()).IsLoopback()) {
		_, digest, err = client.With(artifact.Access{PlainHTTP: []string{at.Host}}).Chart(ctx, ref)
	}
	return digest, err
}
