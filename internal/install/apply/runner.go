// Package apply carries out a plan.
//
// A plan goes in, with one Task for each change, once its intents are stored. One Job for each comes out,
// which ends in an Outcome. A job starts as soon as those that it waits for have succeeded, and gives up
// its worker slot whenever it waits.
//
// The caller holds the apply Lease. Every step looks before it acts, so running a plan again after a
// crash takes the usual path. A job has no write under way once it has ended.
package apply

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/status"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// DefaultConcurrency is how many components are worked on at a time.
const DefaultConcurrency = 16

// Options say how changes are applied.
type Options struct {
	// PrepareNamespace, if set, may add labels and annotations to a namespace that is made for a source.
	PrepareNamespace func(*metav1.ObjectMeta, *api.PackageSource)
	// Concurrency bounds the work. A component that waits does not count.
	Concurrency int
	// Events is called from many goroutines.
	Events func(status.Event)
	// Backoff is nil for a writer that does not try again.
	Backoff status.Backoff
	// Unattended says that nobody watches this process, as with the operator. A Package's status then also
	// says what its change waits for, why it is held back, and how far a CLI's request is.
	Unattended bool
}

// Task is a change that is ready to start.
type Task struct {
	Change *plan.Change
	// Package is as it is stored, with the change's intent.
	Package *api.Package
	// Timeout, if set, replaces the Package's.
	Timeout time.Duration
	// Independent says that the change waits for nothing, whatever its After says.
	Independent bool
	// Unready are the packages in After that are not ready, although the change need not wait for them.
	Unready []string
}

// Request is the ID of the CLI's request that the task answers, or "".
func (t *Task) Request() string {
	if request := t.Package.OpenRequest(); request != nil {
		return request.ID
	}
	return ""
}

// Runner starts tasks. Its caller starts none for a package that has a job under way.
type Runner struct {
	store   *store.Store
	options Options
	watcher *health.Watcher
	slots   chan struct{}
}

// NewRunner returns a Runner that must be closed.
func NewRunner(to *store.Store, options Options) *Runner {
	return &Runner{
		store: to, options: options, watcher: health.NewWatcher(to.Cluster),
		slots: make(chan struct{}, cmp.Or(options.Concurrency, DefaultConcurrency)),
	}
}

// Close ends the Runner's watches.
func (r *Runner) Close() { r.watcher.Close() }

// Start begins the tasks of a plan, which are in its order. They may also wait for the jobs in inFlight, by package.
func (r *Runner) Start(ctx context.Context, p *plan.Plan, tasks []Task, inFlight map[string]*Job) []*Job {
	started := map[string]*Job{}
	jobs := make([]*Job, len(tasks))
	for i, task := range tasks {
		var awaited []*Job
		for _, name := range task.Change.After {
			if earlier := cmp.Or(started[name], inFlight[name]); earlier != nil && !task.Independent {
				awaited = append(awaited, earlier)
			}
		}
		ctx, stop := context.WithCancel(ctx)
		job := &Job{Task: task, Stop: stop, done: make(chan struct{}), usable: make(chan struct{})}
		jobs[i], started[task.Change.Package] = job, job
		go func() {
			defer stop()
			job.outcome = newExecution(r, p, job).run(ctx, awaited)
			close(job.done)
		}()
	}
	return jobs
}
