package diagnosis

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// shortestInReason exempts a Secret's short entries, such as "true" or a port, which a reason has by coincidence.
const shortestInReason = 6

// Blanker blanks a release's secrets in what controllers say of its objects, which goes into progress, errors and statuses.
// It reads nothing from the cluster. The zero value is ready, and safe for concurrent use.
type Blanker struct {
	mu sync.Mutex
	// unread are the objects whose secrets are not in found yet. Most waits end without a word, and never need them.
	unread []*unstructured.Unstructured
	found  values.Redactor
}

// BlankerOf knows the objects and the hooks of a release.
func BlankerOf(rel *release.Release) *Blanker {
	return &Blanker{unread: slices.Concat(rel.Objects, release.ObjectsOf(rel.Hooks))}
}

// Add notes objects of the release.
func (b *Blanker) Add(objects ...*unstructured.Unstructured) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unread = append(b.unread, objects...)
}

// Text blanks the data of the release's Secrets, and whatever looks like a credential.
func (b *Blanker) Text(text string) string { return blank(text, nil, b.secrets()) }

// Data blanks only the data of the release's Secrets. It suits a chart's notes, which speak of passwords without giving them.
func (b *Blanker) Data(text string) string {
	if text == "" {
		return ""
	}
	return b.secrets().Text(text)
}

// secrets leaves out an entry that is part of an object's name, such as the user postgres, since anyone can see that.
func (b *Blanker) secrets() *values.Redactor {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, obj := range b.unread {
		if object.IsSecret(obj) {
			b.found.Add(slices.DeleteFunc(dataOf(obj), func(entry string) bool {
				return len(entry) < shortestInReason || slices.ContainsFunc(b.unread, func(named *unstructured.Unstructured) bool { return strings.Contains(named.GetName(), entry) })
			})...)
		}
	}
	b.unread = nil
	return &b.found
}
