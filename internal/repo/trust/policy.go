package trust

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// Mode is how an index is trusted. It comes from the Policy alone, never from what a server offers.
type Mode string

// The modes of trust.
const (
	ModeUnsigned Mode = "unsigned"
	ModeKeys     Mode = "keys"
	ModeChain    Mode = "root-chain"
	ModeTUF      Mode = "tuf"
)

// Policy is what the user trusts a repository by. Keys are PEM text.
// RootKeys override PublicKeys, and either overrides AllowUnsigned.
type Policy struct {
	PublicKeys    []string
	RootKeys      []string
	RootThreshold int // 0 means 1
	TUF           bool
	AllowUnsigned bool
	// AllowExpired is how long past its date an index, a root or TUF metadata is still accepted.
	AllowExpired time.Duration
}

// Policies trust several repositories: each by the policy of its name or, if none is Named, all by Common.
type Policies struct {
	Common Policy
	// Named is in order of priority, highest first.
	Named []NamedPolicy
}

// NamedPolicy is the policy of one repository.
type NamedPolicy struct {
	Name string
	Policy
}

// Assign gives each repository its policy, in order of priority. The names may come from anyone: where
// the policies have names they must be the very same, so none is renamed, dropped or moved to gain a weaker one.
func (p Policies) Assign(names []string) ([]NamedPolicy, error) {
	if len(p.Named) == 0 {
		var all []NamedPolicy
		for _, name := range names {
			all = append(all, NamedPolicy{Name: name, Policy: p.Common})
		}
		return all, nil
	}
	for _, name := range names {
		if !slices.ContainsFunc(p.Named, func(n NamedPolicy) bool { return n.Name == name }) {
			return nil, hint.With(fmt.Errorf("no key is given for the repository %q", name), "name each repository in --trust: %s", strings.Join(names, ", "))
		}
	}
	for _, named := range p.Named {
		if !slices.Contains(names, named.Name) {
			return nil, hint.With(fmt.Errorf("--trust names the repository %q, which is not there", named.Name),
				"if none of the packages should come from it, leave out its --trust; there are %s", strings.Join(names, ", "))
		}
	}
	return p.Named, nil
}

// Mode returns the policy's mode, or "" if it trusts nothing.
func (p Policy) Mode() Mode {
	switch {
	case p.TUF:
		return ModeTUF
	case len(p.RootKeys) > 0:
		return ModeChain
	case len(p.PublicKeys) > 0:
		return ModeKeys
	case p.AllowUnsigned:
		return ModeUnsigned
	}
	return ""
}

// Validate reports a policy that no repository could meet.
func (p Policy) Validate() error {
	_, err := p.pinned()
	return err
}

// MemoryKey tells apart policies that must not share an Accepted for one URL:
// an unsigned run has no say over a signed one, nor one root chain over another.
func (p Policy) MemoryKey() string {
	key := string(p.Mode())
	if pinned, err := p.pinned(); err == nil && len(p.RootKeys) > 0 {
		for _, root := range distinct(pinned.Keys) {
			key += "-" + root.ShortID()
		}
	}
	return key
}

// pinned returns the keys from which trust starts.
func (p Policy) pinned() (Signers, error) {
	if p.AllowExpired < 0 {
		return Signers{}, fmt.Errorf("allowExpired is %s; it cannot be negative", p.AllowExpired)
	}
	texts, noun, signers := p.RootKeys, "root key", Signers{Threshold: cmp.Or(p.RootThreshold, 1)}
	switch p.Mode() {
	case "":
		return Signers{}, hint.With(errors.New("no keys are given to verify the index with"),
			"give --public-key FILE or --root-key FILE (publicKeys or trust in a Repository), or --allow-unsigned for a local test")
	case ModeUnsigned:
		return Signers{}, nil
	case ModeKeys:
		texts, noun, signers.Threshold = p.PublicKeys, "public key", 1
	}
	for i, text := range texts {
		key, err := ParsePublicKey([]byte(text))
		if err != nil {
			return Signers{}, fmt.Errorf("%s %d: %w", noun, i+1, err)
		}
		signers.Keys = append(signers.Keys, key)
	}
	return signers, hint.With(signers.check("the pinned root"), "give --root-key once for each key of the repository's first root")
}

// Accepted is the memory of what a repository served last. Nothing older is accepted after it.
type Accepted struct {
	IndexDigest string    `json:"indexDigest,omitempty"`
	Generated   time.Time `json:"generated,omitzero"`
	RootVersion int64     `json:"rootVersion,omitempty"`
	RootDigest  string    `json:"rootDigest,omitempty"`
	// TUF says that the root is a TUF root. The versions are of the roles below it.
	TUF              bool  `json:"tuf,omitempty"`
	TimestampVersion int64 `json:"timestampVersion,omitempty"`
	SnapshotVersion  int64 `json:"snapshotVersion,omitempty"`
	TargetsVersion   int64 `json:"targetsVersion,omitempty"`
}

// under drops what was remembered in another mode, whose roots are numbered on their own.
func (a Accepted) under(mode Mode) Accepted {
	if mode == ModeTUF && a.TUF || mode == ModeChain && !a.TUF {
		return a
	}
	return Accepted{IndexDigest: a.IndexDigest, Generated: a.Generated}
}
