// Package member is the hub's connection to one cluster of a fleet: it watches the member's
// Packages and Repositories, and writes to them.
package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/rollout"
)

const (
	// requestTimeout is how long a member has to answer before it counts as unreachable.
	requestTimeout = 10 * time.Second
	// sessionLength bounds a watch, so that one that died unnoticed does not last.
	sessionLength = 5 * time.Minute
	firstPause    = 200 * time.Millisecond
	longestPause  = 10 * time.Second
)

// State is what is known of a member.
type State struct {
	rollout.View
	// Version is empty unless the API server answers. The member can be Down all the same.
	Version string
}

// Member is safe for concurrent use.
type Member struct {
	group     string
	http      *http.Client
	dynamic   dynamic.Interface
	discovery *discovery.DiscoveryClient
	changed   func()
	ctx       context.Context
	stop      context.CancelFunc

	mu    sync.Mutex
	state State
	// writing holds the sets that have a write under way, and refusals how their last one failed.
	writing  map[string]bool
	refusals map[string]string
}

// Broken returns a Member that cannot be connected to.
func Broken(problem string) *Member {
	return &Member{state: State{View: rollout.View{Link: rollout.Down, Problem: problem}}}
}

// Connect watches a member until ctx ends or Close is called. It calls changed after each change of State.
func Connect(ctx context.Context, config *rest.Config, group string, changed func()) (*Member, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent, config.WarningHandler = -1, kube.FieldManager, rest.NoWarnings{}
	// With a dialer of its own the transport is not cached, and goes when the member does.
	config.Dial = (&net.Dialer{Timeout: requestTimeout, KeepAlive: requestTimeout}).DialContext
	m := &Member{group: group, changed: changed, writing: map[string]bool{}, refusals: map[string]string{}}
	var err error
	if m.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	if m.dynamic, err = dynamic.NewForConfigAndClient(config, m.http); err != nil {
		return nil, err
	}
	if m.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, m.http); err != nil {
		return nil, err
	}
	m.ctx, m.stop = context.WithCancel(ctx)
	go m.run()
	return m, nil
}

// Close ends the watches and the writes.
func (m *Member) Close() {
	if m.stop != nil {
		m.stop()
	}
}

// State returns the latest state, which the caller must not change.
func (m *Member) State() State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

func (m *Member) update(change func(*State)) {
	m.mu.Lock()
	change(&m.state)
	m.mu.Unlock()
	m.changed()
}

func (m *Member) run() {
	defer utilnet.CloseIdleConnectionsFor(m.http.Transport)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		started := time.Now()
		version, err := m.session()
		if m.ctx.Err() != nil {
			return
		}
		if err != nil {
			m.update(func(s *State) { *s = State{rollout.View{Link: rollout.Down, Problem: explain(err)}, version} })
		} else if time.Since(started) > time.Second {
			pause = firstPause
		}
		if !m.sleep(pause) {
			return
		}
	}
}

func (m *Member) sleep(pause time.Duration) bool {
	select {
	case <-m.ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// explain leaves out what changes from one attempt to the next, so that a status is not rewritten for it.
func explain(err error) string {
	var failed *url.Error
	var network *net.OpError
	switch {
	case apierrors.IsNotFound(err):
		return "kubepkg is not installed there; run `kubepkg operator install` against it"
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("no answer within %s", requestTimeout)
	case errors.As(err, &network):
		return fmt.Sprintf("%s %s: %v", network.Op, network.Addr, network.Err)
	case errors.As(err, &failed):
		return "the connection failed: " + streamID.ReplaceAllString(failed.Err.Error(), "")
	}
	return err.Error()
}

var streamID = regexp.MustCompile(`stream ID \d+; `)

// session lists both kinds and follows them until a watch ends. It fails only if the member
// cannot be listed or refuses the watch: the next session finds out whether it is still there.
func (m *Member) session() (version string, err error) {
	brief, cancel := context.WithTimeout(m.ctx, requestTimeout)
	defer cancel()
	info, err := m.discovery.ServerVersionWithContext(brief)
	if err != nil {
		return "", err
	}
	packages, packagesAt, err := list[api.Package](brief, m.resource(store.Packages))
	if err != nil {
		return info.GitVersion, err
	}
	repositories, repositoriesAt, err := list[api.Repository](brief, m.resource(store.Repositories))
	if err != nil {
		return info.GitVersion, err
	}
	ctx, end := context.WithTimeout(m.ctx, sessionLength)
	defer end()
	// A watch is only started within the time limit, and then runs beyond it.
	stopLimit := context.AfterFunc(brief, end)
	packageWatch, err := m.resource(store.Packages).Watch(ctx, metav1.ListOptions{ResourceVersion: packagesAt})
	if err != nil {
		return info.GitVersion, err
	}
	defer packageWatch.Stop()
	repositoryWatch, err := m.resource(store.Repositories).Watch(ctx, metav1.ListOptions{ResourceVersion: repositoriesAt})
	if err != nil {
		return info.GitVersion, err
	}
	defer repositoryWatch.Stop()
	stopLimit()
	m.update(func(s *State) {
		*s = State{rollout.View{Link: rollout.Up, Packages: packages, Repositories: repositories}, info.GitVersion}
	})
	for open := true; open; {
		select {
		case event := <-packageWatch.ResultChan():
			open = follow(m, event, func(s *State) *map[string]*api.Package { return &s.Packages })
		case event := <-repositoryWatch.ResultChan():
			open = follow(m, event, func(s *State) *map[string]*api.Repository { return &s.Repositories })
		}
	}
	return info.GitVersion, nil
}

func (m *Member) resource(plural string) dynamic.ResourceInterface {
	return m.dynamic.Resource(api.GroupVersion(m.group).WithResource(plural))
}

func typed[T any](obj *unstructured.Unstructured) (*T, error) {
	obj.SetManagedFields(nil)
	result := new(T)
	return result, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, result)
}

func list[T any](ctx context.Context, resource dynamic.ResourceInterface) (objects map[string]*T, at string, err error) {
	listed, err := resource.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	objects = make(map[string]*T, len(listed.Items))
	for _, item := range listed.Items {
		if objects[item.GetName()], err = typed[T](&item); err != nil {
			return nil, "", fmt.Errorf("read %s %s: %w", item.GetKind(), item.GetName(), err)
		}
	}
	return objects, listed.GetResourceVersion(), nil
}

// follow takes in an event, and reports whether the watch goes on.
func follow[T any](m *Member, event watch.Event, field func(*State) *map[string]*T) bool {
	obj, ok := event.Object.(*unstructured.Unstructured)
	if !ok || event.Type == watch.Error {
		return false
	}
	value, err := typed[T](obj)
	if err != nil {
		return false
	}
	m.update(func(s *State) {
		objects := maps.Clone(*field(s))
		if objects[obj.GetName()] = value; event.Type == watch.Deleted {
			delete(objects, obj.GetName())
		}
		*field(s) = objects
	})
	return true
}
