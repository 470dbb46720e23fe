// Package kube is one connection to a cluster, shared by everything in a process.
//
// A rest.Config goes in, and out come clients, cached discovery and watches. All requests pass through a
// transport that retries transient failures and checks the context's fences before each write.
//
// Writes are retried too. If a write succeeded but its reply was lost, the retry gets AlreadyExists,
// Conflict or NotFound, and callers must handle those. So no caller leaves an object's name to the server.
package kube

import (
	"context"
	"fmt"
	"net/http"

	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// The names under which the API server records our writes.
const (
	FieldManager = "kubepkg"
	// ChartFieldManager is for the objects of charts. Helm 4 refuses to change a field that has any other manager.
	ChartFieldManager = "helm"
)

// IsOwnManager reports whether kubepkg writes under a field manager's name.
func IsOwnManager(name string) bool { return name == FieldManager || name == ChartFieldManager }

// Cluster is safe for concurrent use.
type Cluster struct {
	// Config makes further clients that retry, obey fences and report warnings as these do.
	Config   *rest.Config
	HTTP     *http.Client
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	Typed    kubernetes.Interface
	// CRDs is for CustomResourceDefinitions. Its Watch gives no schemas, and its Create no defaults and no status.
	CRDs dynamic.ResourceInterface

	warnings warnings
	version  shared[version.Info]
	apis     shared[APIs]
}

// Connect prepares the clients. It makes no request.
func Connect(config *rest.Config) (*Cluster, error) {
	c := &Cluster{Config: rest.CopyConfig(config)}
	// The server has its own flow control, and the transport obeys its 429s.
	c.Config.QPS, c.Config.RateLimiter = -1, nil
	c.Config.WarningHandler, c.Config.WarningHandlerWithContext = nil, &c.warnings
	if c.Config.UserAgent == "" {
		// The server names the field manager after the user agent, whatever the binary is called.
		c.Config.UserAgent = FieldManager
	}
	quiet := &silence{}
	c.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return impatient{quiet, next} })
	c.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &retrier{next: next} })
	c.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &escaper{next: next} })
	if err := c.makeClients(); err != nil {
		return nil, fmt.Errorf("set up the connection to %s: %w", config.Host, err)
	}
	return c, nil
}

func (c *Cluster) makeClients() (err error) {
	if c.HTTP, err = rest.HTTPClientFor(c.Config); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfigAndClient(c.Config, c.HTTP); err != nil {
		return err
	}
	if c.Metadata, err = metadata.NewForConfigAndClient(c.Config, c.HTTP); err != nil {
		return err
	}
	inProtobuf := rest.CopyConfig(c.Config)
	inProtobuf.ContentType, inProtobuf.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	crds, err := crdclient.NewForConfigAndClient(inProtobuf, c.HTTP)
	if err != nil {
		return err
	}
	c.CRDs = crdClient{c.Dynamic.Resource(CRDResource), crds}
	c.Typed, err = kubernetes.NewForConfigAndClient(c.Config, c.HTTP)
	return err
}

// Resource returns the client for a kind. The namespace is ignored for a cluster-scoped kind;
// for any other, "" means all namespaces.
func (c *Cluster) Resource(ctx context.Context, gvk schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	mapping, err := c.Mapping(ctx, gvk)
	if err != nil {
		return nil, err
	}
	if mapping.Resource == CRDResource {
		return c.CRDs, nil
	}
	if !Namespaced(mapping) {
		namespace = ""
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(namespace), nil
}

// Get returns the live form of obj, or nil if there is none. If obj's version is not served but
// another version of its kind is, the result has that version.
func (c *Cluster) Get(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	mapping, err := c.NearestMapping(ctx, obj.GroupVersionKind())
	if IsNotServed(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	resource, err := c.Resource(ctx, mapping.GroupVersionKind, obj.GetNamespace())
	if err != nil {
		return nil, err
	}
	live, err := resource.Get(ctx, obj.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", object.KeyOf(obj), err)
	}
	return live, nil
}

// Namespaced reports whether objects of the mapped kind live in namespaces.
func Namespaced(mapping *meta.RESTMapping) bool {
	return mapping.Scope.Name() == meta.RESTScopeNameNamespace
}
