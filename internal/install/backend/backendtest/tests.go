package backendtest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

var tests = map[string]func(*subject){
	"a missing release is no error":            missingRelease,
	"render writes nothing":                    renderWritesNothing,
	"render follows the traits":                renderFollowsTraits,
	"install and upgrade":                      installAndUpgrade,
	"objects wait for BeforeObjects":           objectsWaitForBeforeObjects,
	"restore":                                  restore,
	"uninstall with and without history":       uninstall,
	"prune spares what is named":               pruneHistory,
	"a disowned release keeps running":         disown,
	"another group does not list the release":  otherGroup,
	"a failed revision's objects go next time": failedRevision,
	"a stopped revision is resumed":            stoppedRevision,
	"every write can be the last":              everyWriteCanBeTheLast,
}

func missingRelease(s *subject) {
	s.expectSummary("none")
	Must(s.t, s.Uninstall(s.t.Context(), s.ref, false, s.supervisor))
	Must(s.t, s.Prune(s.t.Context(), s.ref, nil))
}

func renderWritesNothing(s *subject) {
	readOnly := kube.WithFence(s.t.Context(), func(context.Context) error { return errors.New("a write was attempted") })
	rendered, err := s.Render(readOnly, &s.request(1).Input, content.Options{})
	Must(s.t, err)
	Says(s.t, keys(rendered.Objects), s.corner.Expand("ConfigMap $NS/always, ConfigMap $NS/only-in-1"))
	Is(s.t, rendered.Notes, "Hello, app")
	s.expectSummary("none")
	s.expectLive(nil)
}

func renderFollowsTraits(s *subject) {
	traits, request := s.Traits(), s.request(1)
	const chartObjects = 2
	before := s.render(request).Objects
	Is(s.t, len(before) > chartObjects, fmt.Sprint(traits.Delegates))

	request.Component.Install.WaitStrategy = "poller"
	Is(s.t, text(s.render(request).Objects) != text(before), fmt.Sprint(traits.StoresComponent))

	request.Chart, request.Component.Chart, request.Component.Path = nil, nil, "app"
	request.SourceRef = &api.SourceRef{Kind: api.SourceGitRepository, Namespace: s.ref.Namespace, Name: "platform"}
	_, err := s.Render(s.t.Context(), &request.Input, content.Options{})
	if traits.FetchesSources {
		Must(s.t, err)
	} else {
		Says(s.t, err, "is in a Flux source")
	}
}

func installAndUpgrade(s *subject) {
	first, second := s.request(1), s.request(2)
	first.Planned = s.render(first)
	result := s.apply(first)
	Is(s.t, result.Revision, "1")
	if !s.Traits().Delegates {
		Is(s.t, result.Notes, "Hello, app")
	}
	s.expectSummary("revision 1 of [1] is deployed with digest-1, last good 1")
	s.expectLive(first)

	Is(s.t, s.apply(second).Revision, "2")
	s.expectSummary("revision 2 of [1 2] is deployed with digest-2, last good 2")
	s.expectLive(second)

	for revision, request := range map[int]*backend.Request{0: second, 1: first, 2: second} {
		found := s.get(revision)
		Is(s.t, found.Digest, request.Digest)
		Is(s.t, found.ChartName+" "+found.ChartVersion, "app "+request.Chart.Version())
		Is(s.t, found.Values, fmt.Sprint(request.Values))
		Is(s.t, keys(found.Objects), keys(s.written(request)))
	}
	Is(s.t, s.get(3) == nil, "true")
}

func objectsWaitForBeforeObjects(s *subject) {
	request := s.request(1)
	request.BeforeObjects = func() error { return errors.New("not now") }
	_, err := s.Apply(s.t.Context(), request, s.supervisor)
	Is(s.t, err, "not now")
	s.expectLive(nil)
}

func restore(s *subject) {
	first := s.request(1)
	s.apply(first)
	s.apply(s.request(2))
	Is(s.t, s.restore(1).Revision, "3")
	s.expectSummary("revision 3 of [1 2 3] is deployed with digest-1, last good 3")
	s.expectLive(first)

	_, err := s.Restore(s.t.Context(), s.ref, 9, s.supervisor)
	Says(s.t, err, "no longer has revision 9")
}

func uninstall(s *subject) {
	request := s.request(1)
	s.apply(request)
	for range 2 {
		Must(s.t, s.Uninstall(s.t.Context(), s.ref, true, s.supervisor))
		s.expectSummary("revision 1 of [1] is uninstalled with digest-1, last good 0")
		s.expectLive(nil)
	}

	s.restore(1)
	s.expectSummary("revision 2 of [1 2] is deployed with digest-1, last good 2")
	s.expectLive(request)

	Must(s.t, s.Uninstall(s.t.Context(), s.ref, false, s.supervisor))
	s.expectSummary("none")
	s.expectLive(nil)
}

func disown(s *subject) {
	request := s.request(1)
	s.apply(request)
	for range 2 {
		Must(s.t, s.Disown(s.t.Context(), s.ref))
	}
	listed, err := s.List(s.t.Context(), "")
	Must(s.t, err)
	Is(s.t, len(listed), "0")
	for _, obj := range s.written(request) {
		live, err := s.corner.Get(s.t.Context(), obj)
		Must(s.t, err)
		Is(s.t, live != nil && live.GetLabels()[api.LabelPackage] == "", "true")
	}
}

func pruneHistory(s *subject) {
	request := s.request(1)
	for range backend.MaxHistory + 3 {
		s.apply(request)
	}
	Must(s.t, s.Prune(s.t.Context(), s.ref, []int{2}))
	history := s.get(0).History
	Is(s.t, history[:2], "[2 4]")
	Is(s.t, len(history), fmt.Sprint(backend.MaxHistory+1))
	s.expectLive(request)

	Must(s.t, s.Uninstall(s.t.Context(), s.ref, true, s.supervisor))
	Must(s.t, s.Prune(s.t.Context(), s.ref, []int{2}))
	Is(s.t, s.get(0).Status, "uninstalled")
	Must(s.t, s.Prune(s.t.Context(), s.ref, nil))
	s.expectSummary("none")
}

func otherGroup(s *subject) {
	s.apply(s.request(1))
	other := s.suite.Open(s.corner.Cluster, "other."+s.ref.Namespace+".test")
	listed, err := other.List(s.t.Context(), "")
	Must(s.t, err)
	Is(s.t, len(listed), "0")
	found, err := other.Get(s.t.Context(), s.ref, 0)
	Must(s.t, err)
	Is(s.t, fmt.Sprintf("revision %d of package %q", found.Revision, found.Package), `revision 1 of package ""`)
}

func failedRevision(s *subject) {
	s.apply(s.request(1))
	s.supervisor.Conditions = func() error { return errors.New("never ready") }
	_, err := s.Apply(s.t.Context(), s.request(2), s.supervisor)
	Says(s.t, err, "never ready")
	s.expectSummary("revision 2 of [1 2] is failed with digest-2, last good 1")

	s.supervisor.Conditions = nil
	third := s.request(3)
	s.apply(third)
	s.expectSummary("revision 3 of [1 2 3] is deployed with digest-3, last good 3")
	s.expectLive(third)
}

func stoppedRevision(s *subject) {
	stop := func(request *backend.Request) {
		ctx, cancel := context.WithCancel(s.t.Context())
		defer cancel()
		s.supervisor.Conditions = func() error {
			cancel()
			return ctx.Err()
		}
		_, err := s.Apply(ctx, request, s.supervisor)
		Is(s.t, errors.Is(err, context.Canceled), "true")
		s.supervisor.Conditions = nil
	}
	first, third := s.request(1), s.request(3)
	stop(first)
	s.expectSummary("revision 1 of [1] is pending with digest-1, last good 0")
	s.apply(first)
	s.expectSummary("revision 1 of [1] is deployed with digest-1, last good 1")

	// Another request does not resume the stopped revision, but marks it as failed.
	stop(s.request(2))
	s.apply(third)
	s.expectSummary("revision 3 of [1 2 3] is deployed with digest-3, last good 3")
	Is(s.t, s.get(2).Status, "failed")
	s.expectLive(third)
}

// everyWriteCanBeTheLast kills each call after one write, then after two, and so on. The same
// call, made again, must end as if nothing had happened.
func everyWriteCanBeTheLast(s *subject) {
	first, second := s.request(1), s.request(2)
	apply := func(request *backend.Request) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := s.Apply(ctx, request, s.supervisor)
			return err
		}
	}
	restoreFirst := func(ctx context.Context) error {
		_, err := s.Restore(ctx, s.ref, 1, s.supervisor)
		return err
	}
	steps := []struct {
		call    func(context.Context) error
		summary string
		live    *backend.Request
	}{
		{apply(first), "revision 1 of [1] is deployed with digest-1, last good 1", first},
		{apply(second), "revision 2 of [1 2] is deployed with digest-2, last good 2", second},
		{restoreFirst, "revision 3 of [1 2 3] is deployed with digest-1, last good 3", first},
		{func(ctx context.Context) error { return s.Uninstall(ctx, s.ref, false, s.supervisor) }, "none", nil},
	}
	for writes, killed := 1, true; killed && !s.t.Failed(); writes++ {
		killed = false
		for _, step := range steps {
			killed = KillAndRepeat(s.t, writes, step.call) || killed
			s.expectSummary(step.summary)
			s.expectLive(step.live)
		}
	}
}

// KillAndRepeat makes a call that may write only so many times. If it tried to write more, the call
// is made again with no limit, and killed is true. Any other error ends the test.
func KillAndRepeat(t testing.TB, writes int, call func(context.Context) error) (killed bool) {
	t.Helper()
	errKilled := errors.New("killed")
	var attempts atomic.Int64
	err := call(kube.WithFence(t.Context(), func(context.Context) error {
		if attempts.Add(1) > int64(writes) {
			return errKilled
		}
		return nil
	}))
	if killed = errors.Is(err, errKilled); killed {
		err = call(t.Context())
	}
	Must(t, err)
	return killed
}
