package sandbox

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// session follows one rendering in a worker.
type session struct {
	worker *worker
	job    Job
	place  *seat

	// reusable says that the worker has finished, and is as good as new.
	reusable bool
	lookups  int
	// failedLookup is the last error that a template got from the cluster.
	failedLookup error
}

func (s *session) run(ctx context.Context, first *order) (map[string]string, error) {
	if s.worker.orders.Encode(first) != nil {
		return nil, s.died()
	}
	// The time of the lookups is not the chart's, so it moves the start.
	started, slow := time.Now(), false
	for tick := time.Tick(watchInterval); ; {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-tick:
			switch spent := time.Since(started); {
			case s.worker.resident() > s.job.Limits.Memory:
				return nil, s.outOfMemory()
			case s.job.Timeout > 0 && spent > s.job.Timeout:
				return nil, overLimit("they still ran at the timeout of %s", s.job.Timeout)
			case slow || spent < slowAfter:
			case !s.place.moveAside():
				return nil, errGaveWay
			default:
				slow = true
				lowerPriority(s.worker.cmd.Process)
			}
		case next, alive := <-s.worker.reports:
			switch {
			case !alive:
				return nil, s.died()
			case next.Lookup == nil:
				s.reusable = !slow
				return next.Files, s.failure(next)
			}
			asked := time.Now()
			if err := s.answer(*next.Lookup); err != nil {
				return nil, err
			}
			started = started.Add(time.Since(asked))
		}
	}
}

func (s *session) outOfMemory() error {
	return overLimit("they took more than %d MiB of memory", s.job.Limits.Memory>>20)
}

func (s *session) answer(asked question) error {
	if s.lookups++; s.lookups > s.job.Limits.Lookups {
		return overLimit("they made more than %d lookups", s.job.Limits.Lookups)
	}
	var reply order
	found, err := s.job.Lookup(asked.APIVersion, asked.Kind, asked.Namespace, asked.Name)
	if err != nil {
		s.failedLookup, reply.Error = err, err.Error()
	} else if found != nil {
		reply.Found = new(newPacker().pack(found))
	}
	if s.worker.orders.Encode(reply) != nil {
		return s.died()
	}
	return nil
}

func (s *session) failure(last report) error {
	switch limits := s.job.Limits; {
	case last.Output > limits.Output:
		return overLimit("they wrote more than %d MiB", limits.Output>>20)
	case last.Documents > limits.Documents:
		return overLimit("they wrote more than %d documents", limits.Documents)
	case last.Error != "":
		return &templateError{text: abridged(last.Error), cause: s.failedLookup}
	}
	return nil
}

// died says why a worker has ended before its rendering did.
func (s *session) died() error {
	s.worker.kill()
	state, said := s.worker.cmd.ProcessState, s.worker.stderr.String()
	switch {
	case state.ExitCode() == exitTime:
		return overLimit("they took more than %s of processor time", s.job.Limits.Time)
	case state.ExitCode() == exitMemory, strings.Contains(said, "out of memory"), strings.Contains(said, "cannot allocate memory"):
		return s.outOfMemory()
	}
	line, _, _ := strings.Cut(said, "\n")
	return fmt.Errorf("the process that renders ended with %s", strings.TrimSuffix(state.String()+": "+line, ": "))
}

// templateError keeps the error of a lookup in its chain, which tells an outage from a fault of the chart.
type templateError struct {
	text  string
	cause error
}

func (e *templateError) Error() string { return e.text }
func (e *templateError) Unwrap() error { return e.cause }

// abridged shortens the error of a template that calls itself, which names each of a thousand calls.
// It cuts between calls, so that no secret is cut in two and then not recognised.
func abridged(text string) string {
	const call, kept = ": template: ", 3
	calls := strings.Split(text, call)
	if len(calls) <= 3*kept {
		return text
	}
	return fmt.Sprintf("%s: (%d more calls)%s%s", strings.Join(calls[:kept-1], call), len(calls)-kept, call, calls[len(calls)-1])
}
