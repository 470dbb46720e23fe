// Package charttest runs the test hooks of a package's charts, as `helm test` does.
//
// An installed package goes in, and a Result for each test that ran comes out, with its logs and without its
// secrets. It makes no revision, and deletes only what a test's delete policy names.
package charttest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/diagnosis"
	"github.com/kubepkg/kubepkg/internal/install/gate"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// readTime is how long the logs of a test may be read after its deadline.
const readTime = 20 * time.Second

// Result is how one Pod or Job of a test has ended. Its JSON keys are a contract.
type Result struct {
	Component string `json:"component"`
	Object    string `json:"object"`
	Passed    bool   `json:"passed"`
	Message   string `json:"message,omitempty"`
	Logs      []Log  `json:"logs,omitempty"`
}

// Log is what one container has written.
type Log struct {
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Text      string `json:"text"`
}

// Run tests each release of a package, and tells onResult of each test as it ends. A release's tests stop at the first that fails.
func Run(ctx context.Context, on *store.Store, settings state.Settings, record *state.Record, onResult func(Result)) error {
	if record.Latest() == nil || record.Latest().Unfinished() || record.Terminating() {
		return hint.With(fmt.Errorf("%s is being changed, so it cannot be tested yet", record.Name), "see `kubepkg status %s`", record.Name)
	}
	releases, err := observe.Backend(on, settings)
	if err != nil {
		return err
	}
	watcher, redactor := health.NewWatcher(on.Cluster), observe.Redactor(ctx, on, settings, record)
	defer watcher.Close()
	var failures []error
	for _, component := range record.Latest().Spec.Components {
		ref := state.RefOf(component)
		failures = append(failures, releases.Test(ctx, ref, &supervisor{
			Gate: gate.New(on.Cluster, nil, nil), cluster: on.Cluster, watcher: watcher, redactor: redactor, component: component.Name, onResult: onResult,
			release: func(ctx context.Context) (*release.Release, error) { return releases.Get(ctx, ref, 0) },
		}))
	}
	return redactor.Error(errors.Join(failures...))
}

// supervisor deletes through a gate with an empty list, which lets only the objects of hooks pass.
type supervisor struct {
	*gate.Gate
	cluster   *kube.Cluster
	watcher   *health.Watcher
	redactor  *values.Redactor
	release   func(context.Context) (*release.Release, error)
	component string
	onResult  func(Result)
}

// Policy lets a test replace what an earlier run of it has left, since running it again is the purpose.
func (*supervisor) Policy() backend.Policy { return backend.Policy{Replace: true} }

func (s *supervisor) AwaitGone(ctx context.Context, objects []*unstructured.Unstructured) error {
	return s.watcher.AwaitGone(ctx, objects, func(string) {})
}

// AwaitHook reads the logs at once, since a delete policy may take the pod next.
func (s *supervisor) AwaitHook(ctx context.Context, hook *unstructured.Unstructured) error {
	var secrets diagnosis.Blanker
	if rel, _ := s.release(ctx); rel != nil { // The run has just read it.
		secrets.Add(rel.Objects...)
	}
	failure := s.watcher.With(health.Options{Blank: secrets.Text}).AwaitHook(ctx, hook, func(string) {})
	if !object.RunsOnce(hook) || errors.Is(ctx.Err(), context.Canceled) {
		return failure
	}
	result := Result{Component: s.component, Object: object.KeyOf(hook).String(), Passed: failure == nil}
	if failure != nil {
		result.Message = s.redactor.Text(failure.Error())
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTime)
	defer cancel()
	for _, found := range health.LogsOf(ctx, s.cluster, hook) {
		text := diagnosis.WholeLog(ctx, s.cluster, diagnosis.Input{Evidence: &found, Known: s.redactor, Release: s.release})
		result.Logs = append(result.Logs, Log{Pod: found.Pod.Name, Container: found.Container, Text: text})
	}
	s.onResult(result)
	return failure
}
