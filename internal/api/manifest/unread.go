package manifest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
)

const moveAway = "if it is not a manifest, move it out of the directory"

// unread notes what is passed over although it may hold one of our objects.
func (l *loader) unread(at yamlfile.Position, remedy, format string, args ...any) {
	l.set.Unread = append(l.set.Unread, &yamlfile.Error{Position: at, Message: fmt.Sprintf(format, args...), Remedy: remedy})
}

// standIn recognises a file that another tool has put in place of the real content, or returns nil.
func standIn(name string, data []byte) *yamlfile.Error {
	for _, known := range []struct{ start, what, remedy string }{
		{"\x00GITCRYPT", "is locked by git-crypt", "run `git-crypt unlock`"},
		{"version https://git-lfs.", "is a Git LFS pointer", "run `git lfs pull`"},
		{"$ANSIBLE_VAULT", "is encrypted with Ansible Vault", "decrypt it first"},
	} {
		if bytes.HasPrefix(data, []byte(known.start)) {
			return &yamlfile.Error{Position: yamlfile.Position{File: name}, Message: "the file " + known.what, Remedy: known.remedy}
		}
	}
	return nil
}

// isOpaque reports whether a file cannot even be searched for the names of our kinds.
func isOpaque(data []byte) bool {
	return len(data) > yamlfile.MaxSize || standIn("", data) != nil || !utf8.Valid(yamlfile.Text(data))
}

// passOver notes a document that is not of our API group.
func (l *loader) passOver(d yamlfile.Document, group, kind string) {
	apiVersion := d.Field("apiVersion")
	want := "write apiVersion: " + api.GroupVersion(l.Group).String()
	switch {
	case !d.IsMap():
		l.unread(d.Position, moveAway, "this is no Kubernetes object")
	case strings.HasPrefix(kind, "ENC["):
		l.unread(d.Position, "decrypt it first, with `sops decrypt`", "the object is encrypted")
	case slices.Contains(l.Kinds, kind) && (l.resemblesOurs(group) || fitsKind(d, kind)):
		l.unread(d.Locate("apiVersion"), want+", or choose its group with --api-group", "the %s has the apiVersion %s", kind, apiVersion)
	case kind != "" && apiVersion != "":
		l.set.Foreign = append(l.set.Foreign, Item[metav1.TypeMeta]{d.Position, &metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}})
	case d.Field("metadata", "name") != "":
		l.unread(d.Position, "check how those two keys are spelt; "+moveAway, "the object lacks an apiVersion or a kind")
	}
}

func (l *loader) resemblesOurs(group string) bool {
	return group == api.DefaultGroup || len(hint.Similar(group, []string{l.Group})) > 0
}

// fitsKind tells an object of ours with a mistyped group from another project's kind of the same name.
func fitsKind(d yamlfile.Document, kind string) bool {
	var err error
	switch kind {
	case KindSource:
		_, err = d.Decode(&api.PackageSource{})
	case KindPackage:
		_, err = d.Decode(&api.Package{})
	default:
		_, err = d.Decode(&api.Repository{})
	}
	return err == nil
}
