// Package state is what a cluster has installed, as read at one moment.
//
// Lists of Packages, PackageSources, revisions and releases go in. One Record for each package comes
// out, and Record.Classify names its standing. Nothing here reads a cluster, and only
// AssumeRecorded changes a State once it is made, so all stages can share one.
package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// State is a cluster's packages and settings. The zero value is an empty cluster.
type State struct {
	Settings Settings
	// SettingsStored says that the cluster has the ConfigMap of the settings. LostSettings names that
	// ConfigMap if it is gone although packages were applied with it. Settings are then as those remember them.
	SettingsStored bool
	LostSettings   string

	Schema   Schema
	Releases map[release.Ref]release.Summary
	// ServedAPIs holds each "group/version", without those that only leftover CRDs serve.
	ServedAPIs map[string]bool
	// CRDDeleted says that the CRD of Packages is being deleted, and waits for their finalizers.
	CRDDeleted bool

	records map[string]*Record
	// assumed is the result of AssumeRecorded.
	assumed map[release.Ref]*Record
}

// Objects are the lists that a State is made of.
type Objects struct {
	Packages  []api.Package
	Sources   []api.PackageSource
	Revisions []api.PackageRevision
	Releases  []release.Summary
	// Unread are the namespaces whose releases the user may not read.
	Unread []string
	// CRDDeleted says that the CRD of Packages is being deleted.
	CRDDeleted bool
}

// New sorts objects by package.
func New(objects Objects) *State {
	s := &State{Releases: map[release.Ref]release.Summary{}, records: objects.byPackage(), CRDDeleted: objects.CRDDeleted}
	for _, r := range s.records {
		slices.SortFunc(r.Revisions, func(a, b *api.PackageRevision) int { return cmp.Compare(a.Spec.Revision, b.Spec.Revision) })
		slices.SortFunc(r.Releases, func(a, b release.Summary) int { return cmp.Compare(a.String(), b.String()) })
		r.CRDDeleted = objects.CRDDeleted
		r.recoverStatuses()
		r.noteUnread(objects.Unread)
		r.rebuildLastGood()
		r.setStraysApart()
		for _, rel := range r.Releases {
			s.Releases[rel.Ref] = rel
		}
	}
	return s
}

func (o Objects) byPackage() map[string]*Record {
	records := map[string]*Record{}
	record := func(name string) *Record {
		if records[name] == nil {
			records[name] = &Record{Name: name}
		}
		return records[name]
	}
	for i := range o.Packages {
		record(o.Packages[i].Name).Package = &o.Packages[i]
	}
	for i := range o.Sources {
		record(o.Sources[i].Name).Source = &o.Sources[i]
	}
	for i := range o.Revisions {
		if r := record(o.Revisions[i].Spec.Package); r.Package != nil {
			r.Revisions = append(r.Revisions, &o.Revisions[i])
		}
	}
	for _, rel := range o.Releases {
		r := record(rel.Package)
		r.Releases = append(r.Releases, rel)
	}
	return records
}

// Record is never nil: a package that the cluster knows nothing of has an empty one.
func (s *State) Record(name string) *Record {
	if record := s.records[name]; record != nil {
		return record
	}
	return &Record{Name: name}
}

// Records lists, by name, everything that has a Package, a PackageSource or a release.
func (s *State) Records() []*Record {
	return slices.SortedFunc(maps.Values(s.records), func(a, b *Record) int { return cmp.Compare(a.Name, b.Name) })
}

// Installed lists the records that have a Package, by name.
func (s *State) Installed() []*Record {
	return slices.DeleteFunc(s.Records(), func(r *Record) bool { return r.Package == nil })
}

// Names lists the installed packages.
func (s *State) Names() []string {
	var names []string
	for _, record := range s.Installed() {
		names = append(names, record.Name)
	}
	return names
}

// Find returns the record of an installed package, or an error with suggestions.
func (s *State) Find(name string) (*Record, error) {
	if record := s.Record(name); record.Package != nil {
		return record, nil
	}
	return nil, hint.With(fmt.Errorf("%s is not installed", name), "%s", cmp.Or(hint.DidYouMean(name, s.Names()), "`kubepkg list` shows what is installed; a release that Helm installed must be adopted first"))
}
