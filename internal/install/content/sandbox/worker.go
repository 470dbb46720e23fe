package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"log"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// workerEnv makes a process a worker.
const workerEnv = "KUBEPKG_RENDER_WORKER"

// The exit statuses of a worker that has passed a limit.
const (
	exitTime = 70 + iota
	exitMemory
)

const watchInterval = 10 * time.Millisecond

// A worker starts here and not in main, so that every program that can render can be one, tests included.
// It also skips the set-up of the packages that it does not need.
func init() {
	if registerScalars(); os.Getenv(workerEnv) != "" {
		serve()
	}
}

// parent is the worker's end of the pipes.
type parent struct {
	orders  chan order
	reports *gob.Encoder
}

// serve never returns.
func serve() {
	// Helm logs values, which may be secret.
	log.SetOutput(io.Discard)
	p := &parent{orders: make(chan order), reports: gob.NewEncoder(os.Stdout)}
	go func() {
		relay(os.Stdin, p.orders)
		os.Exit(0)
	}()
	for {
		next := <-p.orders
		stop := watch(next.Limits)
		files, err := p.render(next)
		stop()
		p.send(reportOf(files, err, next.Limits))
	}
}

func (p *parent) send(r report) {
	if p.reports.Encode(r) != nil {
		os.Exit(0)
	}
}

func (p *parent) render(o order) (map[string]string, error) {
	c, err := o.Chart.unpack()
	if err != nil {
		return nil, err
	}
	u := unpacker{}
	top := chartutil.Values{"Capabilities": o.Capabilities, "Release": u.unpack(o.Release), "Values": u.unpack(o.Values)}
	if !o.HasCluster {
		return engine.Render(c, top)
	}
	return engine.RenderWithClientProvider(c, top, p)
}

func reportOf(files map[string]string, err error, limits Limits) (r report) {
	if err != nil {
		return report{Error: err.Error()}
	}
	for _, text := range files {
		r.Output, r.Documents = r.Output+len(text), r.Documents+strings.Count(text, "\n---")
	}
	if r.Output <= limits.Output && r.Documents <= limits.Documents {
		r.Files = files
	}
	return r
}

// watch ends the process if it passes a limit before stop is called.
func watch(limits Limits) (stop func()) {
	// The collector works harder near the limit, so that garbage alone does not reach it.
	debug.SetMemoryLimit(int64(limits.Memory) / 4 * 3)
	before := processorTime()
	check := func() {
		memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		if metrics.Read(memory); memory[0].Value.Uint64()-memory[1].Value.Uint64() > uint64(limits.Memory) {
			os.Exit(exitMemory)
		}
		if processorTime()-before > limits.Time {
			os.Exit(exitTime)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for tick := time.Tick(watchInterval); ctx.Err() == nil; <-tick {
			check()
		}
	}()
	return func() {
		cancel()
		check()
	}
}

// GetClientFor calls every kind namespaced. The parent knows better.
func (p *parent) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return remote{parent: p, question: question{APIVersion: apiVersion, Kind: kind}}, true, nil
}

// remote has the three methods that Helm's lookup calls.
type remote struct {
	dynamic.ResourceInterface
	parent   *parent
	question question
}

func (r remote) Namespace(namespace string) dynamic.ResourceInterface {
	r.question.Namespace = namespace
	return r
}

func (r remote) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	r.question.Name = name
	r.parent.send(report{Lookup: &r.question})
	switch answer := <-r.parent.orders; {
	case answer.Error != "":
		return nil, errors.New(answer.Error)
	case answer.Found == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	default:
		return &unstructured.Unstructured{Object: unpacker{}.unpackMap(*answer.Found)}, nil
	}
}

func (r remote) List(ctx context.Context, _ metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	found, err := r.Get(ctx, "", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return found.ToList()
}
