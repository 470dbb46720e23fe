package sandbox

import (
	"context"
	"errors"
	"time"
)

// Every rendering starts in the quick lane. One that takes longer than slowAfter moves to the slow lane,
// so charts that loop never keep the others waiting. The lanes together bound the workers, and so their memory.
var (
	quickLane = make(chan struct{}, 2)
	slowLane  = make(chan struct{}, 2)
)

const slowAfter = time.Second

// errGaveWay says that a rendering was stopped because the slow lane is full. It starts again there.
var errGaveWay = errors.New("the rendering was stopped to let other charts render")

// seat is a rendering's place in a lane.
type seat struct{ lane chan struct{} }

func (s *seat) take(ctx context.Context, lane chan struct{}) error {
	s.leave()
	select {
	case lane <- struct{}{}:
		s.lane = lane
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// moveAside reports whether the seat is in the slow lane now.
func (s *seat) moveAside() bool {
	if s.lane == slowLane {
		return true
	}
	select {
	case slowLane <- struct{}{}:
		s.leave()
		s.lane = slowLane
		return true
	default:
		return false
	}
}

func (s *seat) leave() {
	if s.lane != nil {
		<-s.lane
		s.lane = nil
	}
}
