// Package vitals tells which packages a change in the cluster concerns.
//
// Each package's objects go in, and the name of a package comes out whenever one of them is written or deleted.
// There is one watch for each kind that any package has. It keeps no objects, so those of others cost no memory.
package vitals

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// Watch is safe for concurrent use, except that a package has one caller at a time.
type Watch struct {
	life    context.Context
	cluster *kube.Cluster
	notify  func(pkg string)

	// starting is held while a stream begins, which takes a request.
	starting sync.Mutex

	mu       sync.Mutex
	streams  map[schema.GroupKind]*stream
	packages map[string]*watched
}

type stream struct {
	stop context.CancelFunc
	// owners names the packages of each object.
	owners map[types.NamespacedName][]string
}

type watched struct {
	keys []object.Key
	Changes
}

// Changes are a package's objects that may be other than when it was last asked.
type Changes struct {
	All  bool
	keys map[object.Key]bool
}

// Has reports whether an object is among them.
func (c Changes) Has(key object.Key) bool { return c.All || c.keys[key] }

// New watches until life ends. notify must not block.
func New(life context.Context, cluster *kube.Cluster, notify func(pkg string)) *Watch {
	return &Watch{life: life, cluster: cluster, notify: notify, streams: map[schema.GroupKind]*stream{}, packages: map[string]*watched{}}
}

// Follow replaces a package's objects, which then all count as changed. It reports false if some cannot be watched,
// because their kind is not served or the operator lacks the right.
func (w *Watch) Follow(ctx context.Context, pkg string, objects []*unstructured.Unstructured) (complete bool) {
	w.starting.Lock()
	defer w.starting.Unlock()
	complete = true
	var keys []object.Key
	refused := map[schema.GroupKind]bool{}
	for _, obj := range objects {
		key := object.KeyOf(obj)
		mapping, err := w.cluster.NearestMapping(ctx, obj.GroupVersionKind())
		if err != nil || refused[key.GroupKind()] || w.start(key.GroupKind(), mapping.Resource) != nil {
			complete, refused[key.GroupKind()] = false, true
			continue
		}
		if !kube.Namespaced(mapping) {
			key.Namespace = ""
		}
		keys = append(keys, key)
	}
	w.replace(pkg, &watched{keys: keys, Changes: Changes{All: true}})
	return complete
}

// Forget ends the watches that only this package needs.
func (w *Watch) Forget(pkg string) {
	w.starting.Lock()
	defer w.starting.Unlock()
	w.replace(pkg, nil)
}

// Take returns what has changed of a package, and starts afresh.
func (w *Watch) Take(pkg string) (changes Changes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.packages[pkg]; p != nil {
		changes, p.Changes = p.Changes, Changes{}
	}
	return changes
}

func (w *Watch) start(kind schema.GroupKind, resource schema.GroupVersionResource) error {
	w.mu.Lock()
	started := w.streams[kind] != nil
	w.mu.Unlock()
	if started {
		return nil
	}
	ctx, stop := context.WithCancel(w.life)
	s := &stream{stop: stop, owners: map[types.NamespacedName][]string{}}
	err := w.cluster.Notify(ctx, kube.Notices{
		Resource: resource,
		Changed:  func(name types.NamespacedName) { w.note(kind, s, &name) },
		Missed:   func() { w.note(kind, s, nil) },
	})
	if err != nil {
		stop()
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.streams[kind] = s
	return nil
}

// note marks one object of a stream as changed, or with nil all of them.
func (w *Watch) note(kind schema.GroupKind, s *stream, only *types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	mark := func(name types.NamespacedName) {
		for _, pkg := range s.owners[name] {
			p := w.packages[pkg]
			if p.Changes.keys == nil {
				p.Changes.keys = map[object.Key]bool{}
			}
			p.Changes.keys[object.Key{Group: kind.Group, Kind: kind.Kind, Namespace: name.Namespace, Name: name.Name}] = true
			w.notify(pkg)
		}
	}
	if only != nil {
		mark(*only)
		return
	}
	for name := range s.owners {
		mark(name)
	}
}

func (w *Watch) replace(pkg string, next *watched) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.packages[pkg]; last != nil {
		for _, key := range last.keys {
			owners, name := w.streams[key.GroupKind()].owners, nameOf(key)
			if owners[name] = slices.DeleteFunc(owners[name], func(owner string) bool { return owner == pkg }); len(owners[name]) == 0 {
				delete(owners, name)
			}
		}
		delete(w.packages, pkg)
	}
	if next != nil {
		w.packages[pkg] = next
		for _, key := range next.keys {
			owners := w.streams[key.GroupKind()].owners
			owners[nameOf(key)] = append(owners[nameOf(key)], pkg)
		}
	}
	for kind, s := range w.streams {
		if len(s.owners) == 0 {
			s.stop()
			delete(w.streams, kind)
		}
	}
}

func nameOf(key object.Key) types.NamespacedName {
	return types.NamespacedName{Namespace: key.Namespace, Name: key.Name}
}
