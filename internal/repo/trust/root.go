package trust

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
)

// The roles of a root.
const (
	RoleRoot  = "root"
	RoleIndex = "index"
)

// LatestRootName is the copy of the newest root beside the index. Other readers need it; ours never believes it.
const LatestRootName = "root.yaml"

// RootName is where a root version lies, from the index's directory.
func RootName(version int64) string { return fmt.Sprintf("root/%d.yaml", version) }

// RootFile is one version of a repository's root, with its signatures.
type RootFile struct {
	Signed     Root        `json:"signed"`
	Signatures []Signature `json:"signatures"`
}

// Root names the keys that sign the index and the next root. Its JSON is signed: keep the field order.
type Root struct {
	Version     int64             `json:"version"`
	Expires     time.Time         `json:"expires"`
	Keys        map[string]string `json:"keys"`
	Roles       map[string]Role   `json:"roles"`
	Delegations []Delegation      `json:"delegations,omitempty"`
}

// Role is a set of keys by id, and how many must sign.
type Role struct {
	KeyIDs    []string `json:"keyids"`
	Threshold int      `json:"threshold"`
}

// Delegation gives the packages that match its patterns to keys of their own.
type Delegation struct {
	Name     string   `json:"name"`
	Packages []string `json:"packages"`
	Role
}

// ParseRoot reads a root file and checks that it is well formed. It does not check signatures.
func ParseRoot(data []byte) (*RootFile, error) {
	var file RootFile
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		return nil, fmt.Errorf("not a root file: %w", err)
	}
	file.Signed.Expires = file.Signed.Expires.UTC().Truncate(time.Second)
	if len(file.Signatures) > maxSignatures {
		return nil, fmt.Errorf("it has %d signatures, over the limit of %d", len(file.Signatures), maxSignatures)
	}
	if err := file.Signed.validate(); err != nil {
		return nil, err
	}
	return &file, nil
}

// Marshal returns the file as it is published.
func (f *RootFile) Marshal() ([]byte, error) {
	out := *f
	out.Signatures = append([]Signature{}, f.Signatures...)
	return yaml.Marshal(out)
}

// Sign adds key's signature, in place of an earlier one.
func (f *RootFile) Sign(key PrivateKey) {
	f.Signatures = WithSignature(f.Signatures, key.Sign(f.Signed.bytes()))
}

// SignedBy returns how many of signers have signed the root, up to their threshold.
func (f *RootFile) SignedBy(signers Signers) int {
	return signers.count(f.Signed.bytes(), f.Signatures)
}

func (r Root) bytes() []byte {
	data, _ := json.Marshal(r) // Only a year past 9999 fails, which validate refuses.
	return data
}

// Digest identifies the root's content, whoever has signed it.
func (r Root) Digest() string { return api.Digest(r.bytes()) }

// Signers returns the keys of RoleRoot or RoleIndex.
func (r Root) Signers(role string) Signers { return r.resolve(r.Roles[role]) }

func (r Root) resolve(role Role) Signers {
	signers := Signers{Threshold: role.Threshold}
	for _, id := range role.KeyIDs {
		if key, err := ParsePublicKey([]byte(r.Keys[id])); err == nil {
			signers.Keys = append(signers.Keys, key)
		}
	}
	return signers
}

func (r Root) validate() error {
	if r.Version < 1 {
		return fmt.Errorf("its version is %d; versions start at 1", r.Version)
	}
	if year := r.Expires.Year(); year <= 1 || year > 9999 {
		return errors.New("it has no valid expiry date")
	}
	for _, id := range slices.Sorted(maps.Keys(r.Keys)) {
		key, err := ParsePublicKey([]byte(r.Keys[id]))
		if err != nil {
			return fmt.Errorf("key %q: %w", id, err)
		}
		if key.ID() != id {
			return fmt.Errorf("key %s is listed under the wrong id %q", key.ID(), id)
		}
	}
	for _, name := range []string{RoleRoot, RoleIndex} {
		role, ok := r.Roles[name]
		if !ok {
			return fmt.Errorf("it has no %s role", name)
		}
		if err := r.validateRole("the "+name+" role", role); err != nil {
			return err
		}
	}
	for name := range r.Roles {
		if name != RoleRoot && name != RoleIndex {
			return fmt.Errorf("it has the unknown role %q", name)
		}
	}
	return r.validateDelegations()
}

func (r Root) validateDelegations() error {
	seen := map[string]bool{}
	for _, d := range r.Delegations {
		what := fmt.Sprintf("delegation %q", d.Name)
		switch {
		case d.Name == "":
			return errors.New("a delegation has no name")
		case seen[d.Name]:
			return fmt.Errorf("%s is listed twice", what)
		case len(d.Packages) == 0:
			return fmt.Errorf("%s has no package pattern", what)
		}
		seen[d.Name] = true
		for _, pattern := range d.Packages {
			if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
				return fmt.Errorf("%s has the invalid pattern %q", what, pattern)
			}
		}
		if err := r.validateRole(what, d.Role); err != nil {
			return err
		}
	}
	return nil
}

func (r Root) validateRole(what string, role Role) error {
	for _, id := range role.KeyIDs {
		if _, ok := r.Keys[id]; !ok {
			return fmt.Errorf("%s names the key %q, which the root does not list", what, id)
		}
	}
	return r.resolve(role).check(what)
}

// RootSpec is the content of a root, by keys rather than ids.
type RootSpec struct {
	Version     int64
	Expires     time.Time
	Root, Index Signers
	Delegations Delegations
}

// Spec returns the root in the form that NewRoot takes.
func (r Root) Spec() RootSpec {
	spec := RootSpec{Version: r.Version, Expires: r.Expires, Root: r.Signers(RoleRoot), Index: r.Signers(RoleIndex)}
	for _, d := range r.Delegations {
		spec.Delegations = append(spec.Delegations, Delegate{Name: d.Name, Packages: d.Packages, Signers: r.resolve(d.Role)})
	}
	return spec
}

// NewRoot returns a root that no one has signed yet.
func NewRoot(spec RootSpec) (*RootFile, error) {
	root := Root{Version: spec.Version, Expires: spec.Expires.UTC().Truncate(time.Second), Keys: map[string]string{}}
	enrol := func(signers Signers) Role {
		role := Role{Threshold: signers.Threshold}
		for _, key := range distinct(signers.Keys) {
			root.Keys[key.ID()] = string(key.PEM())
			role.KeyIDs = append(role.KeyIDs, key.ID())
		}
		return role
	}
	root.Roles = map[string]Role{RoleRoot: enrol(spec.Root), RoleIndex: enrol(spec.Index)}
	for _, d := range spec.Delegations {
		root.Delegations = append(root.Delegations, Delegation{Name: d.Name, Packages: d.Packages, Role: enrol(d.Signers)})
	}
	if err := root.validate(); err != nil {
		return nil, err
	}
	return &RootFile{Signed: root}, nil
}

// IsLaterRoot reports whether name is that of a root after the first, in a chain or in TUF.
// Such a file is asked for without knowing that it exists.
func IsLaterRoot(name string) bool { return laterRoot.MatchString(name) }

var laterRoot = regexp.MustCompile(`^root/([2-9]|\d\d+)\.yaml$|(^|/)([2-9]|\d\d+)\.root\.json$`)

// IsRoot reports whether a file's name is that of a root, in a chain or in TUF.
func IsRoot(name string) bool {
	return name == RootName(1) || name == TUFName(RoleRoot, 1) || IsLaterRoot(name)
}
