// Package cluster runs throwaway Kubernetes clusters on loopback: a real etcd,
// API server, controller manager and scheduler, and one node whose pods KWOK
// simulates.
//
// Pods run no container. They turn Ready at once, and a Job's pods succeed,
// unless the pod template carries ReadyAfterAnnotation or FailAnnotation.
// Nothing answers at a pod's address, so webhooks have no server, and volume
// claims stay Pending. The garbage collector learns of a new custom kind only
// every 30 seconds.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	// ReadyAfterAnnotation delays a pod's readiness by a duration such as "3s".
	ReadyAfterAnnotation = "sim.test/ready-after"
	// FailAnnotation, when "true", keeps a pod unready and fails a Job's pod.
	FailAnnotation = "sim.test/fail"
)

// Options shape a cluster. The zero value gives a whole one.
type Options struct {
	// APIServerOnly starts etcd and the API server alone. No pod is made, no
	// garbage is collected, and a deleted namespace stays Terminating.
	APIServerOnly bool
	// Address and Services are for a cluster whose node, a real one, the caller brings: the address at
	// which pods reach the API server, and the range of Services. The server then listens on every
	// interface, so this is only for a network namespace with no way out.
	Address  string
	Services netip.Prefix
}

// Cluster is a running cluster, with an administrator's access to it.
type Cluster struct {
	// Kubeconfig is the path of a self-contained kubeconfig file.
	Kubeconfig string

	config *rest.Config
	plane  *controlPlane // nil for a cluster that someone else started
}

// Start starts a cluster, getting its programs first if need be. The context
// bounds the start only: the cluster runs until Stop, or until this process dies.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	for attempt := 1; ; attempt++ {
		plane, err := startControlPlane(ctx, opts)
		// Another process can take a port between our choosing it and its use.
		if errors.Is(err, errPortTaken) && attempt < 4 {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("start a test cluster: %w", err)
		}
		return &Cluster{Kubeconfig: plane.path("kubeconfig"), config: plane.config, plane: plane}, nil
	}
}

// Attach uses a running cluster. Tests are destructive, so it must be on loopback
// and carry the context name that Start gives: kind and minikube are on loopback too.
func Attach(kubeconfig string) (*Cluster, error) {
	path, err := filepath.Abs(kubeconfig)
	if err != nil {
		return nil, err
	}
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	server, err := url.Parse(config.Host)
	if err != nil || !net.ParseIP(server.Hostname()).IsLoopback() || file.CurrentContext != contextName {
		return nil, fmt.Errorf("%s is not a throwaway cluster (context %q on loopback): start one with `make cluster`", path, contextName)
	}
	config.QPS = -1
	return &Cluster{Kubeconfig: path, config: config}, nil
}

// RESTConfig returns a fresh, unthrottled client configuration.
func (c *Cluster) RESTConfig() *rest.Config { return rest.CopyConfig(c.config) }

// Attached reports whether someone else started the cluster, so that it outlives this process.
func (c *Cluster) Attached() bool { return c.plane == nil }

// Stop kills the cluster and removes its files. It leaves an attached cluster running.
func (c *Cluster) Stop() {
	if c.plane != nil {
		c.plane.stop()
	}
}

// WriteKubeconfig writes a self-contained kubeconfig with config's host, CA and token.
func WriteKubeconfig(path string, config *rest.Config) error {
	content, err := KubeconfigFor(config)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
