// Package backendtest is the suite that every backend must pass.
//
// A way to open the backend and a real API server go in. The suite drives the backend only through
// its interface, and where backends may differ it expects what their Traits declare. Each test has
// its own namespace, API group and loopback registry, so all run in parallel.
package backendtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// Suite describes the backend under test.
type Suite struct {
	// Cluster needs no controllers, but must serve whatever the backend writes.
	Cluster *cluster.Cluster
	Open    func(cluster *kube.Cluster, group string) backend.Backend
	// StartController runs, until the test ends, the controller that the backend delegates to.
	// A backend that does not delegate leaves it nil.
	StartController func(t *testing.T, cluster *kube.Cluster, namespace string)
}

// Run runs each test of the suite as a subtest.
func (s Suite) Run(t *testing.T) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(s.newSubject(t))
		})
	}
}

// subject is the release "app" in one test's namespace.
type subject struct {
	backend.Backend
	t          *testing.T
	suite      Suite
	corner     *Corner
	ref        release.Ref
	supervisor *Supervisor
	repository *fixture.Repository
	fetcher    *artifact.Client
	// seen holds every object that any request so far would make.
	seen map[object.Key]*unstructured.Unstructured
}

func (s Suite) newSubject(t *testing.T) *subject {
	corner := CornerIn(t, s.Cluster)
	repository, err := fixture.NewRepository(t.TempDir())
	Must(t, err)
	t.Cleanup(repository.Close)
	fetcher, err := artifact.New(artifact.Options{CacheDir: t.TempDir(), PlainHTTP: []string{fixture.Host(repository.Registry)}})
	Must(t, err)
	opened := s.Open(corner.Cluster, corner.Namespace+".test")
	if opened.Traits().Delegates {
		s.StartController(t, corner.Cluster, corner.Namespace)
	}
	return &subject{
		Backend: opened, t: t, suite: s, corner: corner, ref: release.Ref{Namespace: corner.Namespace, Name: "app"},
		supervisor: NewSupervisor(t, corner.Cluster), repository: repository, fetcher: fetcher,
		seen: map[object.Key]*unstructured.Unstructured{},
	}
}

// request publishes version N.0.0 of a chart, and asks for it with the value note: note-N.
// The chart has the ConfigMaps "always", which holds the note, and "only-in-N".
func (s *subject) request(n int) *backend.Request {
	s.t.Helper()
	archive, err := artifact.Pack(artifact.Files{
		"Chart.yaml":            fmt.Appendf(nil, "{apiVersion: v2, name: app, version: %d.0.0}", n),
		"templates/always.yaml": []byte(ConfigMap("always", "note: '{{ .Values.note }}'")),
		"templates/only.yaml":   []byte(ConfigMap(fmt.Sprint("only-in-", n), "")),
		"templates/NOTES.txt":   []byte("Hello, {{ .Release.Name }}"),
	}, "app")
	Must(s.t, err)
	published, err := s.repository.PushChart(s.t.Context(), "charts", archive.Data)
	Must(s.t, err)

	request := &backend.Request{}
	request.Spec = release.Spec{
		Ref: s.ref, Package: "shop", Digest: fmt.Sprint("digest-", n), Values: map[string]any{"note": fmt.Sprint("note-", n)},
		Component: api.Component{Name: "app", Chart: published, Install: &api.Install{Namespace: s.ref.Namespace}},
	}
	request.Fetcher = s.fetcher
	request.Chart, err = content.Chart(s.t.Context(), s.fetcher, &api.PackageSourceSpec{}, &api.Variant{}, &request.Component)
	Must(s.t, err)
	maps.Copy(s.seen, object.ByKey(s.render(request).Objects))
	return request
}

func (s *subject) render(request *backend.Request) *release.Rendered {
	s.t.Helper()
	rendered, err := s.Render(s.t.Context(), &request.Input, content.Options{})
	Must(s.t, err)
	return rendered
}

func (s *subject) apply(request *backend.Request) backend.Result {
	s.t.Helper()
	result, err := s.Apply(s.t.Context(), request, s.supervisor)
	Must(s.t, err)
	return result
}

func (s *subject) restore(revision int) backend.Result {
	s.t.Helper()
	result, err := s.Restore(s.t.Context(), s.ref, revision, s.supervisor)
	Must(s.t, err)
	return result
}

func (s *subject) get(revision int) *release.Release {
	s.t.Helper()
	found, err := s.Get(s.t.Context(), s.ref, revision)
	Must(s.t, err)
	return found
}

// expectSummary checks that List and Get both describe the release as want does, or as "none".
func (s *subject) expectSummary(want string) {
	s.t.Helper()
	describe := func(summary release.Summary) string {
		Is(s.t, summary.Ref.String()+" "+summary.Package, s.ref.String()+" shop")
		return fmt.Sprintf("revision %d of %v is %s with %s, last good %d", summary.Revision, summary.History, summary.Status, summary.Digest, summary.LastGood)
	}
	got := "none"
	if found := s.get(0); found != nil {
		got = describe(found.Summary)
	}
	Is(s.t, got, want)

	summaries, err := s.List(s.t.Context(), s.ref.Namespace)
	Must(s.t, err)
	listed := []string{"none"}
	if len(summaries) > 0 {
		listed = nil
	}
	for _, summary := range summaries {
		listed = append(listed, describe(summary))
	}
	Is(s.t, strings.Join(listed, "; "), want)
}

// written lists the objects that the backend itself writes for a request. One that delegates
// writes only its description of the release, and leaves the chart's ConfigMaps to its controller.
func (s *subject) written(request *backend.Request) []*unstructured.Unstructured {
	return slices.DeleteFunc(s.render(request).Objects, func(obj *unstructured.Unstructured) bool {
		return s.Traits().Delegates && obj.GetKind() == "ConfigMap"
	})
}

// expectLive checks that the cluster has the objects of one request, with its values, and none
// of any other request. A nil request stands for no objects at all.
func (s *subject) expectLive(request *backend.Request) {
	s.t.Helper()
	var live []*unstructured.Unstructured
	for _, obj := range s.seen {
		found, err := s.corner.Get(s.t.Context(), obj)
		Must(s.t, err)
		if found != nil {
			live = append(live, found)
		}
	}
	if request == nil {
		Is(s.t, keys(live), "")
		return
	}
	Is(s.t, keys(live), keys(s.written(request)))
	Says(s.t, text(live), fmt.Sprint(request.Values["note"]))
	for _, obj := range live {
		Is(s.t, release.HolderOf(obj), s.ref.String())
	}
}

// keys reads "ConfigMap ns/a, ConfigMap ns/b".
func keys(objects []*unstructured.Unstructured) string {
	var names []string
	for _, obj := range objects {
		names = append(names, object.KeyOf(obj).String())
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func text(objects []*unstructured.Unstructured) string {
	var all strings.Builder
	for _, obj := range objects {
		fmt.Fprintln(&all, obj.Object)
	}
	return all.String()
}
