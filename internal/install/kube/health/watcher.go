package health

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/kube"
)

// watchPatience is how long a watch is out of reach before the waits hear of it and say so.
const watchPatience = 2 * time.Second

// Watcher waits for objects. Waits for the same objects share a watch, which ends when the last of them does.
type Watcher struct {
	*watches
	options Options
}

// Options say what a wait may do besides waiting. Both functions may be nil, and are called from many goroutines.
type Options struct {
	// Warn hears what the user should know, although the wait goes on or succeeds.
	Warn func(string)
	// Blank, if set, hides the secrets in what the cluster says of an object.
	Blank func(string) string
	// DeletePod is given a stuck pod that its controller would make again, and reports whether it deleted it.
	DeletePod func(context.Context, *corev1.Pod) (bool, error)
}

// watches are what the Watchers of one NewWatcher share.
type watches struct {
	cluster *kube.Cluster
	life    context.Context
	close   context.CancelFunc

	mu    sync.Mutex
	feeds map[scope]*feed
}

// scope is what one watch covers. Without a name it is all of a kind in a namespace.
type scope struct {
	resource        schema.GroupVersionResource
	namespace, name string
	// uid keeps a watch from being shared with the waits for other objects of that name.
	uid types.UID
}

// feed is one watch. The Watcher's mutex guards its fields.
type feed struct {
	users int
	stop  context.CancelFunc
	view  *view
}

// view is a snapshot of a watch's objects.
type view struct {
	// objects is nil until the watch has delivered its first result.
	objects map[string]*unstructured.Unstructured
	err     error
	// outdated is closed when there is a newer view.
	outdated chan struct{}
}

// NewWatcher makes no request until something has to be waited for.
func NewWatcher(cluster *kube.Cluster) *Watcher {
	life, cancel := context.WithCancel(kube.WithPatience(kube.WithoutWarnings(context.Background()), watchPatience))
	return &Watcher{watches: &watches{cluster: cluster, life: life, close: cancel, feeds: map[scope]*feed{}}}
}

// With returns a Watcher that has other options and the same watches.
func (w *Watcher) With(options Options) *Watcher { return &Watcher{w.watches, options} }

func (w *Watcher) warn(message string) {
	if w.options.Warn != nil {
		w.options.Warn(message)
	}
}

// Close ends all watches, and fails the waits that depend on them.
func (w *Watcher) Close() { w.close() }

// subscribe returns a function that gives the scope's latest view, and one to call when done.
// A scope with a name starts from known, that object's last known state, and its view stays at the first state that has ended.
func (w *Watcher) subscribe(s scope, known *unstructured.Unstructured, ended func(*unstructured.Unstructured) bool) (latest func() *view, done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := w.feeds[s]
	if f == nil || f.view.err != nil {
		ctx, stop := context.WithCancel(w.life)
		f = &feed{stop: stop, view: &view{outdated: make(chan struct{})}}
		w.feeds[s] = f
		go w.follow(ctx, s, f, known, ended)
	}
	f.users++
	latest = func() *view {
		w.mu.Lock()
		defer w.mu.Unlock()
		return f.view
	}
	done = func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if f.users--; f.users > 0 {
			return
		}
		f.stop()
		if w.feeds[s] == f {
			delete(w.feeds, s)
		}
	}
	return latest, done
}

func (w *Watcher) follow(ctx context.Context, s scope, f *feed, known *unstructured.Unstructured, ended func(*unstructured.Unstructured) bool) {
	publish := func(objects map[string]*unstructured.Unstructured, err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		close(f.view.outdated)
		f.view = &view{objects: objects, err: err, outdated: make(chan struct{})}
	}
	resource := w.cluster.Dynamic.Resource(s.resource).Namespace(s.namespace)
	if s.name != "" {
		err := kube.FollowObject(ctx, resource, known, func(live *unstructured.Unstructured) bool {
			publish(map[string]*unstructured.Unstructured{s.name: live}, nil)
			return ended(live)
		})
		if err != nil {
			publish(nil, err)
		}
		return
	}
	publish(nil, kube.Follow(ctx, resource, metav1.ListOptions{}, func(objects []*unstructured.Unstructured) bool {
		byName := make(map[string]*unstructured.Unstructured, len(objects))
		for _, obj := range objects {
			byName[obj.GetName()] = obj
		}
		publish(byName, nil)
		return false
	}))
}
