//go:build unix

package walk

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// object is a live object of a chart's or of the user's.
type object struct {
	key  key
	uid  types.UID
	pkg  string
	role role
	// chart is the version of the chart that wrote it last.
	chart string
	// holder is the release whose marks it has.
	holder string
	// data is that of a ConfigMap or a Secret.
	data map[string]string
}

// stored is what kubepkg's own objects say of a package.
type stored struct {
	exists, terminating bool
	// busy says that the operator has work left on it.
	busy                  bool
	dataPolicy, crdPolicy string
	// source is the version of its PackageSource.
	source    string
	revisions []int64
	// undoing says that its newest revision is a rollback that nobody asked for.
	undoing bool
	// returningTo is the version of its newest revision, if that is a rollback that the user asked for.
	// A rollback leaves the PackageSource as it is.
	returningTo string
	// placed are the components that an adoption has given another namespace than their version's.
	placed []string
}

// helmRelease is a release with the number of its newest record.
type helmRelease struct {
	namespace, name string
	revision        int
	uninstalled     bool
}

// snapshot is the cluster at one moment. An object that is being deleted counts as gone.
type snapshot struct {
	objects  map[key]object
	packages map[string]stored
	releases map[key]helmRelease
}

// still reports whether the very same object is there.
func (s *snapshot) still(o object) bool { return s.objects[o.key].uid == o.uid }

// switchedOff reports whether the values of a component keep its chart from rendering the object.
func (s *snapshot) switchedOff(r rendered) bool {
	return r.style == optional && s.objects[keyOf("ConfigMap", r.component.namespace(), r.component.release)].data["slim"] != "false"
}

func (s *snapshot) has(uid types.UID) bool {
	for _, o := range s.objects {
		if o.uid == uid {
			return true
		}
	}
	return false
}

func (c component) releaseKey() key { return keyOf("release", c.namespace(), c.release) }

func resource(group, plural string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}
}

var crds = resource("apiextensions.k8s.io", "customresourcedefinitions")

// query is one list request.
type query struct {
	resource  schema.GroupVersionResource
	namespace string
	options   metav1.ListOptions
}

// read sends the queries at once. A kind that is not served has no objects.
func (w *walker) read(queries []query) (items []unstructured.Unstructured) {
	var mu sync.Mutex
	var group errgroup.Group
	for _, q := range queries {
		group.Go(func() error {
			list, err := w.Kube.Dynamic.Resource(q.resource).Namespace(w.Expand(q.namespace)).List(context.Background(), q.options)
			if apierrors.IsNotFound(err) {
				return nil
			}
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				items = append(items, list.Items...)
			}
			return err
		})
	}
	w.Must(group.Wait())
	return items
}

func (w *walker) ownQueries(plurals ...string) (queries []query) {
	for _, plural := range plurals {
		queries = append(queries, query{resource: resource(w.Group, plural)})
	}
	return queries
}

func (w *walker) chartQueries() (queries []query) {
	labelled := metav1.ListOptions{LabelSelector: labelRole}
	for _, namespace := range []string{home, away} {
		for _, r := range []schema.GroupVersionResource{resource("", "persistentvolumeclaims"), resource("", "secrets"), resource("", "configmaps"), resource("", "pods"), resource("apps", "deployments")} {
			queries = append(queries, query{r, namespace, labelled})
		}
	}
	for _, pkg := range packageNames {
		queries = append(queries, query{resource: resource(w.Expand(groupOf(pkg)), pluralOf(pkg))})
	}
	return queries
}

func text(item unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(item.Object, path...)
	return value
}

func number(item unstructured.Unstructured, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(item.Object, path...)
	return value
}

// general puts the placeholder back in place of the World's ID.
func (w *walker) general(text string) string { return strings.ReplaceAll(text, w.ID, "%ID%") }

func (w *walker) snapshot() *snapshot {
	s := &snapshot{objects: map[key]object{}, packages: w.readPackages(), releases: w.readReleases()}
	queries := w.chartQueries()
	for _, pkg := range packageNames {
		queries = append(queries, query{resource: crds, options: metav1.ListOptions{FieldSelector: w.Expand("metadata.name=" + pluralOf(pkg) + "." + groupOf(pkg))}})
	}
	for _, item := range w.read(queries) {
		if item.GetDeletionTimestamp() != nil {
			continue
		}
		labels := item.GetLabels()
		o := object{uid: item.GetUID(), pkg: labels[labelPackage], role: role(labels[labelRole]), chart: labels[labelChart]}
		o.key = keyOf(item.GetKind(), w.general(item.GetNamespace()), w.general(item.GetName()))
		o.holder = item.GetAnnotations()["meta.helm.sh/release-name"]
		o.data, _, _ = unstructured.NestedStringMap(item.Object, "data")
		s.objects[o.key] = o
	}
	return s
}

func (w *walker) readReleases() map[key]helmRelease {
	releases := map[key]helmRelease{}
	for _, namespace := range []string{home, away} {
		records, err := w.Kube.Metadata.Resource(resource("", "secrets")).Namespace(w.Expand(namespace)).List(context.Background(), metav1.ListOptions{LabelSelector: "owner=helm"})
		w.Must(err)
		for _, record := range records.Items {
			revision, _ := strconv.Atoi(record.Labels["version"])
			if k := keyOf("release", namespace, record.Labels["name"]); revision > releases[k].revision {
				releases[k] = helmRelease{namespace, record.Labels["name"], revision, record.Labels["status"] == "uninstalled"}
			}
		}
	}
	return releases
}

func (w *walker) readPackages() map[string]stored {
	packages := map[string]stored{}
	for _, item := range w.read(w.ownQueries("packages", "packagesources", "packagerevisions")) {
		name := item.GetName()
		if item.GetKind() == "PackageRevision" {
			name = text(item, "spec", "package")
		}
		p := packages[name]
		switch item.GetKind() {
		case "Package":
			p.exists, p.terminating, p.busy = true, item.GetDeletionTimestamp() != nil, isBusy(item)
			p.dataPolicy, p.crdPolicy = text(item, "spec", "dataPolicy"), text(item, "spec", "crdPolicy")
			overrides, _, _ := unstructured.NestedMap(item.Object, "spec", "components")
			for component := range overrides {
				if text(item, "spec", "components", component, "namespace") != "" {
					p.placed = append(p.placed, component)
				}
			}
		case "PackageSource":
			p.source = text(item, "spec", "version")
		default:
			revision := number(item, "spec", "revision")
			if p.revisions = append(p.revisions, revision); revision == slices.Max(p.revisions) {
				restores, requested := number(item, "spec", "restoredFrom") != 0, item.GetAnnotations()["kubepkg.dev/rollback-requested"] != ""
				p.undoing, p.returningTo = restores && !requested, ""
				if restores && requested {
					p.returningTo = text(item, "spec", "version")
				}
			}
		}
		packages[name] = p
	}
	return packages
}

// isBusy reports whether a Package's status has yet to answer its spec or its request.
func isBusy(pkg unstructured.Unstructured) bool {
	request, handled := pkg.GetAnnotations()["kubepkg.dev/request"], text(pkg, "status", "handledRequest")
	if request != "" && !strings.Contains(request, `"`+handled+`"`) {
		return true
	}
	conditions, _, _ := unstructured.NestedSlice(pkg.Object, "status", "conditions")
	for _, entry := range conditions {
		if condition, _ := entry.(map[string]any); condition["type"] == "Ready" {
			return condition["reason"] == "Progressing" || condition["observedGeneration"] != pkg.GetGeneration()
		}
	}
	return true
}
