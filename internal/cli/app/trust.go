package app

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// TrustFlags say how a repository is trusted.
type TrustFlags struct {
	AllowExpired Span

	publicKeys, rootKeys []string
	rootThreshold        int
	tuf, allowUnsigned   bool
}

// Add declares the flags.
func (f *TrustFlags) Add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.publicKeys, "public-key", nil, "trust an index that the key in this `file` has signed (repeatable)")
	flags.StringArrayVar(&f.rootKeys, "root-key", nil, "trust the repository whose first root has the key in this `file` (repeatable)")
	flags.IntVar(&f.rootThreshold, "root-threshold", 1, "how many of the root keys must have signed the first root")
	flags.BoolVar(&f.tuf, "tuf", false, "read a standard TUF repository, pinned by the root keys")
	flags.BoolVar(&f.allowUnsigned, "allow-unsigned", false, "accept a chart, a directory or, if no key is given, an index that nobody signed")
	flags.Var(&f.AllowExpired, "allow-expired", "accept signed metadata for this long past its expiry, such as 7d")
}

// Given reports whether any way to trust was named.
func (f *TrustFlags) Given() bool {
	return len(f.publicKeys)+len(f.rootKeys) > 0 || f.tuf || f.allowUnsigned
}

// Policy reads the keys. One way to trust must have been named.
func (f *TrustFlags) Policy() (trust.Policy, error) {
	policy := trust.Policy{TUF: f.tuf, AllowUnsigned: f.allowUnsigned, AllowExpired: f.AllowExpired.Value}
	switch {
	case !f.Given():
		return policy, hint.With(errors.New("no key is given to verify the repository with, and an unsigned one is refused"),
			"give --public-key FILE or --root-key FILE, or --allow-unsigned for a directory or a local test; a Helm repository is added with `helm repo add`")
	case len(f.rootKeys) == 0 && (f.tuf || f.rootThreshold != 1):
		return policy, Usagef("--tuf and --root-threshold need --root-key")
	case f.rootThreshold < 1:
		return policy, Usagef("--root-threshold must be at least 1")
	case len(f.rootKeys) > 0:
		policy.RootThreshold = f.rootThreshold
	}
	for files, texts := range map[*[]string]*[]string{&f.publicKeys: &policy.PublicKeys, &f.rootKeys: &policy.RootKeys} {
		keys, err := ReadPublicKeys(*files)
		if err != nil {
			return policy, err
		}
		for _, key := range keys {
			*texts = append(*texts, string(key.PEM()))
		}
	}
	return policy, policy.Validate()
}
