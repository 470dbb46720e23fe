package state

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// AskForRights is the next step for a user whom RBAC has refused.
const AskForRights = "ask the cluster's administrator for the roles on the manual's page Rights, or use another --context"

// packagesNamed is how many unread packages a warning names.
const packagesNamed = 5

// Namespaces lists those in which the packages may have releases.
func (o Objects) Namespaces() []string {
	var refs []release.Ref
	for _, record := range o.byPackage() {
		refs = append(refs, record.named(record.Revisions)...)
	}
	return namespacesOf(refs)
}

// Namespaces lists those in which the package may have releases.
func (r *Record) Namespaces() []string { return namespacesOf(r.named(r.Revisions)) }

func namespacesOf(refs []release.Ref) []string {
	var namespaces []string
	for _, ref := range refs {
		namespaces = append(namespaces, ref.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// noteUnread finds the package's namespaces among those that could not be read. One that it had left
// before its last good revision does not count.
func (r *Record) noteUnread(unread []string) {
	if len(unread) == 0 {
		return
	}
	inEffect := r.Revisions[max(0, slices.Index(r.Revisions, r.LastGood())):]
	r.Unread = slices.DeleteFunc(namespacesOf(r.named(inEffect)), func(namespace string) bool { return !slices.Contains(unread, namespace) })
}

// CheckRead returns an error if some of the package's releases could not be read.
func (r *Record) CheckRead() error {
	if len(r.Unread) == 0 {
		return nil
	}
	return hint.With(fmt.Errorf("you may not read its releases in %s", strings.Join(r.Unread, ", ")),
		AskForRights)
}

// UnreadWarnings has one line about those of some packages whose releases could not be read, or is empty.
func UnreadWarnings(records ...*Record) []string {
	var names []string
	for _, record := range records {
		if len(record.Unread) > 0 {
			names = append(names, fmt.Sprintf("%s (in %s)", record.Name, strings.Join(record.Unread, ", ")))
		}
	}
	if len(names) == 0 {
		return nil
	}
	if more := len(names) - packagesNamed; more > 0 {
		names = append(names[:packagesNamed], fmt.Sprintf("and %d more", more))
	}
	return []string{"you may not read the releases of " + strings.Join(names, ", ") + "; they are left alone, and assumed to be as last recorded"}
}

// AssumeRecorded takes the releases that could not be read to be as their packages' last good revisions have left them. It is for
// a plan that is only shown, and returns the package of each. It changes the State, and a second call returns the same.
func (s *State) AssumeRecorded() map[release.Ref]*Record {
	if s.assumed == nil {
		s.assumed = map[release.Ref]*Record{}
	}
	for _, record := range s.Installed() {
		if good := record.LastGood(); good != nil {
			for _, component := range good.Spec.Components {
				ref, revision := RefOf(component), max(1, good.BackendRevision(component.Name))
				if !slices.Contains(record.Unread, ref.Namespace) {
					continue
				}
				// No Spec has this digest.
				rel := release.Summary{Ref: ref, Package: record.Name, Status: release.Deployed, Digest: "unread", Revision: revision, LastGood: revision, History: []int{revision}}
				s.Releases[ref], record.Releases, s.assumed[ref] = rel, append(record.Releases, rel), record
			}
		}
		record.Unread = nil
	}
	return s.assumed
}
