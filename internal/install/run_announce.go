package install

import (
	"context"
	"errors"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// announcement marks the newest revision as Applying, in its own status and in its Package's.
// It runs while a backend records its release as pending, and no object is written before it ends.
type announcement struct {
	done     chan struct{}
	err      error
	revision *api.PackageRevision
	pkg      *api.Package
}

// announce works on copies, so the execution may go on until it calls keepAnnounced.
func (x *execution) announce(ctx context.Context) {
	a, latest := &announcement{done: make(chan struct{})}, x.record.Latest()
	applying := func(r *api.PackageRevision) { r.Status.Phase = api.PhaseApplying }
	record := x.record
	record.Revisions = append(slices.Clone(record.Revisions[:len(record.Revisions)-1]), latest.DeepCopy())
	applying(record.Latest())
	status := Status{Ready: standing(&record), Dependencies: x.dependencies()}
	reported := make(chan error)
	go func() {
		var err error
		a.pkg, err = Report(ctx, x.store, &record, status)
		reported <- err
	}()
	go func() {
		defer close(a.done)
		var err error
		a.revision, err = store.UpdateStatus(ctx, x.store, latest, applying)
		a.err = errors.Join(err, <-reported)
	}()
	x.announcement = a
}

// announced waits for the announcement, if there is one. Any goroutine may call it.
func (x *execution) announced() error {
	if x.announcement == nil {
		return nil
	}
	<-x.announcement.done
	return x.announcement.err
}

// keepAnnounced takes what was written into the record. No step may be under way.
func (x *execution) keepAnnounced() error {
	err := x.announced()
	if a := x.announcement; a != nil {
		x.record.Package, x.record.Revisions[len(x.record.Revisions)-1], x.announcement = a.pkg, a.revision, nil
	}
	return err
}
