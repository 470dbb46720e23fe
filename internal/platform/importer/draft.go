// Package importer writes a platform file for releases that another tool has.
//
// A cluster's Helm records or a helmfile go in, and become a Draft. Out of that comes a folder, in which no secret is in the clear,
// and a note for all that could not be carried over. Nothing is written to a cluster.
package importer

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

// Draft is a platform before it is laid out in files.
type Draft struct {
	repositories map[string]file.Repository
	environments []*environment
	// pins are those of the default environment, or nil if no lock is written.
	pins  file.Pins
	notes []Note
}

type environment struct {
	name, context string
	packages      map[string]*entry
}

// entry is one release. Its Package lacks the fields that name files.
type entry struct {
	file.Package
	Ref               release.Ref
	layers, encrypted []layer
	// secret are the values that must not be written in the clear, and secretName names the Secret that apply --adopt makes of them.
	secret     map[string]any
	secretName string
	// needsSops says that an adoption would not know some of them for secret, and so would leave them out of that Secret.
	needsSops bool
	// content, if set, is a local chart's folder or archive, to be written at Package.Path.
	content artifact.Files
	// outside, if set, is the absolute path of local content that stays where it is.
	outside string
}

// layer is one file of values, or values that have no file yet.
type layer struct {
	// path is where the file had best lie, or "". text, if set, is its content as its author wrote it.
	path  string
	text  []byte
	table map[string]any
}

// Note says what was not carried over.
type Note struct {
	// About names a release, or else what the note is about.
	About, Text string
	// fillIn is the package whose line the user must complete, or "".
	fillIn string
}

func (n Note) String() string { return n.About + ": " + n.Text }

func (d *Draft) notef(about string, format string, args ...any) {
	if note := (Note{About: about, Text: fmt.Sprintf(format, args...)}); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

// switchOff keeps apply from changing a release that the file does not describe in full.
func (d *Draft) switchOff(e *entry, format string, args ...any) {
	e.Enabled = new(false)
	d.notef(e.Ref.String(), format+"; its package has `enabled: false` until then", args...)
}

// leaveOpen gives a package a chart to fill in.
func (d *Draft) leaveOpen(name string, e *entry, chart, why string) {
	e.Chart, e.Enabled = "REPOSITORY/"+chart, new(false)
	if note := (Note{About: e.Ref.String(), Text: why, fillIn: name}); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

// NameOf makes a name of any text.
func NameOf(text string) string {
	return strings.TrimSuffix(fmt.Sprintf("%.50s", platform.AsName(text)), "-")
}

// addRepository returns the name under which the file has a repository of charts.
func (d *Draft) addRepository(name, address string, plainHTTP bool) string {
	r := file.Repository{URL: strings.TrimRight(artifact.Redact(address), "/"), Type: file.TypeHelm, Trust: file.Trust{AllowUnsigned: new(true)}}
	if plainHTTP {
		r.PlainHTTP = new(true)
	}
	for known, other := range d.repositories {
		if other.URL == r.URL {
			if plainHTTP {
				d.repositories[known] = r
			}
			return known
		}
	}
	name = strings.ReplaceAll(cmp.Or(name, aliasOf(r.URL)), "/", "-")
	for base, n := name, 2; d.repositories[name].URL != ""; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	d.repositories[name] = r
	return name
}

// aliasOf is the word of an address that most likely names its publisher.
func aliasOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "charts"
	}
	words := strings.Split(u.Hostname(), ".")
	common := []string{"", "www", "charts", "chart", "helm", "helm-charts", "registry", "registry-1", "github", "ghcr", "docker", "quay", "stable"}
	for _, word := range slices.Concat(words[:len(words)-1], strings.Split(u.Path, "/")) {
		if !slices.Contains(common, word) && strings.Trim(word, "0123456789") != "" {
			return NameOf(word)
		}
	}
	return "charts"
}

// packageNames gives each release its own name or, where several have that, one with its namespace.
func packageNames(groups ...[]release.Ref) func(release.Ref) string {
	shared := map[string]bool{}
	for _, refs := range groups {
		seen := map[string]bool{}
		for _, ref := range refs {
			shared[ref.Name], seen[ref.Name] = shared[ref.Name] || seen[ref.Name], true
		}
	}
	return func(ref release.Ref) string {
		if shared[ref.Name] {
			return NameOf(ref.Name + "-" + ref.Namespace)
		}
		return ref.Name
	}
}

// newEntry places a package where its release is.
func newEntry(name string, ref release.Ref) *entry {
	e := &entry{Ref: ref}
	if ref.Namespace != metav1.NamespaceDefault {
		e.Namespace = ref.Namespace
	}
	if name != ref.Name {
		e.ReleaseName = ref.Name
	}
	return e
}
