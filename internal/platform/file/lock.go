package file

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

const (
	lockKind   = "PlatformLock"
	lockAgain  = "restore it from version control, or delete it and run `kubepkg lock`"
	lockHeader = "# Written by kubepkg. Commit it, and change it with `kubepkg lock`.\n"
)

// Lock has the exact versions of each environment.
type Lock struct {
	APIVersion   string          `json:"apiVersion"`
	Kind         string          `json:"kind"`
	Environments map[string]Pins `json:"environments"`
}

// Pins are the packages of one environment, by name.
type Pins map[string]Pin

// Pin is one version of a package.
type Pin struct {
	// Chart and Path are the entry's.
	Chart   string `json:"chart,omitempty"`
	Path    string `json:"path,omitempty"`
	Version string `json:"version,omitempty"`
	Build   int32  `json:"build,omitempty"`
	Variant string `json:"variant,omitempty"`
	// Digest is that of the chart's archive or, for an index's package, of its spec.
	Digest string `json:"digest"`
	// Charts has the digests of the charts of an index's package, by component.
	Charts map[string]string `json:"charts,omitempty"`
	// Dependency says that the file does not have the package, and that another one needs it.
	Dependency bool `json:"dependency,omitempty"`
}

// LockPath is where the lock of a platform file lies.
func LockPath(platform string) string {
	return strings.TrimSuffix(platform, filepath.Ext(platform)) + ".lock"
}

// NewLock locks nothing.
func NewLock() *Lock {
	return &Lock{APIVersion: api.FileVersion, Kind: lockKind, Environments: map[string]Pins{}}
}

// IsLock tells a platform's lock from other files.
func IsLock(data []byte) bool {
	document, err := yamlfile.Only("", data)
	return err == nil && document.Field("kind") == lockKind
}

// ParseLock reads a lock, which errors call name.
func ParseLock(name string, data []byte) (*Lock, error) {
	document, err := yamlfile.Only(name, data)
	if err != nil {
		return nil, hint.With(err, lockAgain)
	}
	if err := (api.FileHeader{APIVersion: document.Field("apiVersion"), Kind: document.Field("kind")}).Check(name, lockKind, "kubepkg lock"); err != nil {
		return nil, err
	}
	lock := NewLock()
	if _, err := document.Decode(lock); err != nil {
		return nil, hint.With(err, lockAgain)
	}
	lock.Environments = mapOr(lock.Environments, map[string]Pins{})
	for _, environment := range sortedKeys(lock.Environments) {
		for _, pkg := range sortedKeys(lock.Environments[environment]) {
			if !artifact.IsDigest(lock.Environments[environment][pkg].Digest) {
				return nil, place{document, []string{"environments", environment, pkg, "digest"}}.fail(lockAgain, "must be sha256: and 64 hex digits")
			}
		}
	}
	return lock, nil
}

// Marshal sorts every key, and gives each a line.
func (l *Lock) Marshal() ([]byte, error) {
	text, err := yamlfile.Tidy(l, nil)
	return append([]byte(lockHeader), text...), err
}

// Fits reports whether the pin is still one of what an entry asks for.
func (p Pin) Fits(e *Entry) bool {
	spec := &e.Object.Spec
	return p.Digest != "" && p.Chart == artifact.Redact(e.Chart) && p.Path == e.Path && resolve.Admits(spec.Version, p.Version) &&
		(spec.Variant == "" || spec.Variant == cmp.Or(p.Variant, api.DefaultVariant)) && (spec.Build == nil || *spec.Build == p.Build)
}

// Label names the pin's version for people.
func (p Pin) Label() string {
	if p.Version == "" {
		return fmt.Sprintf("%.19s", p.Digest)
	}
	return api.VersionLabel(p.Version, p.Build)
}

// Widened is a constraint in the manner of an earlier one that admits a version.
func Widened(constraint, version string) string {
	parsed, err := api.ParseVersion(version)
	bare := strings.TrimLeft(constraint, "~^=v ")
	prefix, parts := strings.TrimSuffix(constraint, bare), strings.Split(bare, ".")
	if err != nil || parsed.Prerelease() != "" || strings.Trim(bare, "0123456789.xX*") != "" || len(parts) > 3 {
		if _, exact := api.ParseVersion(constraint); exact == nil {
			return version
		}
		return resolve.Pin(version)
	}
	for i, number := range []uint64{parsed.Major(), parsed.Minor(), parsed.Patch()}[:len(parts)] {
		if !strings.ContainsAny(parts[i], "xX*") {
			parts[i] = fmt.Sprint(number)
		}
	}
	return prefix + strings.Join(parts, ".")
}
