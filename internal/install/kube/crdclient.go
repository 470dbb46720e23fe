package kube

import (
	"context"
	"encoding/json"
	"maps"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const acceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// CRDResource is the resource of CustomResourceDefinitions.
var CRDResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// crdClient keeps the server from sending schemas back as JSON. They run to megabytes, and
// encoding and decoding them would take a third of a large install.
type crdClient struct {
	dynamic.ResourceInterface
	typed crdclient.ApiextensionsV1Interface
}

// Create returns the given CRD with the server's metadata. It shares the spec, which lacks the server's defaults.
func (c crdClient) Create(ctx context.Context, crd *unstructured.Unstructured, options metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	body, err := json.Marshal(crd.Object)
	if err != nil {
		return nil, err
	}
	result := c.typed.RESTClient().Post().Resource(CRDResource.Resource).VersionedParams(&options, metav1.ParameterCodec).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", acceptMetadata).Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	reply, _ := result.Raw()
	var stored map[string]any
	if err := utiljson.Unmarshal(reply, &stored); err != nil {
		return nil, err
	}
	created := maps.Clone(crd.Object)
	created["metadata"] = stored["metadata"]
	delete(created, "status")
	return &unstructured.Unstructured{Object: created}, nil
}

// Watch gives CRDs without their schemas.
func (c crdClient) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	stream, err := c.typed.CustomResourceDefinitions().Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	// Unlike watch.Filter, a proxy lets the goroutine end when the reader stops in mid-stream.
	proxy := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer stream.Stop()
		for {
			select {
			case event, open := <-stream.ResultChan():
				if !open {
					return
				}
				select {
				case events <- withoutSchemas(event):
				case <-proxy.StopChan():
					return
				}
			case <-proxy.StopChan():
				return
			}
		}
	}()
	return proxy, nil
}

func withoutSchemas(event watch.Event) watch.Event {
	crd, isCRD := event.Object.(*apiextensionsv1.CustomResourceDefinition)
	if !isCRD {
		return event
	}
	for i := range crd.Spec.Versions {
		crd.Spec.Versions[i].Schema = nil
	}
	crd.APIVersion, crd.Kind = CRDResource.GroupVersion().String(), "CustomResourceDefinition"
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
	if err != nil {
		return watch.Event{Type: watch.Error, Object: &metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}}
	}
	return watch.Event{Type: event.Type, Object: &unstructured.Unstructured{Object: content}}
}
