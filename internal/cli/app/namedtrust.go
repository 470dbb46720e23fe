package app

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// NamedTrustFlags say how several repositories are trusted: all alike, or each in its own way.
type NamedTrustFlags struct {
	TrustFlags
	named []string
}

// Add declares the trust flags and --trust.
func (f *NamedTrustFlags) Add(cmd *cobra.Command) {
	f.TrustFlags.Add(cmd)
	cmd.Flags().StringArrayVar(&f.named, "trust", nil,
		"give one repository a trust flag of its own, as `NAME:FLAG`: public-key=FILE, root-key=FILE, root-threshold=N or tuf (repeatable, highest priority first)")
}

// Given reports whether any way to trust was named.
func (f *NamedTrustFlags) Given() bool { return f.TrustFlags.Given() || len(f.named) > 0 }

// Policies reads the keys.
func (f *NamedTrustFlags) Policies() (policies trust.Policies, err error) {
	if len(f.named) == 0 {
		policies.Common, err = f.Policy()
		return policies, err
	}
	// A bundle names its own repositories, and could rename one to get it under the common flags.
	if f.TrustFlags.Given() || f.rootThreshold != 1 {
		return policies, Usagef("with --trust, every repository gets its keys from --trust; only --allow-expired holds for all")
	}
	var names []string
	settings := map[string][]string{}
	for _, text := range f.named {
		name, setting, _ := strings.Cut(text, ":")
		flag, _, hasValue := strings.Cut(setting, "=")
		if name == "" || setting != "tuf" && !(hasValue && slices.Contains([]string{"public-key", "root-key", "root-threshold"}, flag)) {
			return policies, hint.With(Usagef("--trust %q is not NAME:FLAG", text), "write NAME:public-key=FILE, NAME:root-key=FILE, NAME:root-threshold=N or NAME:tuf")
		}
		if settings[name] == nil {
			names = append(names, name)
		}
		settings[name] = append(settings[name], "--"+setting)
	}
	for _, name := range names {
		policy, err := policyOf(settings[name])
		if err != nil {
			return policies, fmt.Errorf("--trust %s: %w", name, err)
		}
		policy.AllowExpired = f.AllowExpired.Value
		policies.Named = append(policies.Named, trust.NamedPolicy{Name: name, Policy: policy})
	}
	return policies, nil
}

func policyOf(args []string) (trust.Policy, error) {
	var flags TrustFlags
	var holder cobra.Command
	flags.Add(&holder)
	if err := holder.Flags().Parse(args); err != nil {
		return trust.Policy{}, &UsageError{Err: err}
	}
	if len(flags.publicKeys) > 0 && len(flags.rootKeys) > 0 {
		return trust.Policy{}, Usagef("a repository is trusted by public-key or by root-key, not by both")
	}
	return flags.Policy()
}

// adHocRepos reads the values of --repo, each [NAME=]LOCATION.
func adHocRepos(repos []string, policies trust.Policies) ([]sources.AdHoc, error) {
	var all []sources.AdHoc
	var names []string
	for _, text := range repos {
		given := sources.AdHoc{Location: text}
		if name, location, named := strings.Cut(text, "="); named && api.ValidateName(name) == nil {
			if _, err := os.Stat(text); err != nil { // A path may hold "=" too.
				given.Name, given.Location = name, location
			}
		}
		switch {
		case given.Location == "":
			return nil, Usagef("--repo needs a URL or a path")
		case given.Name == "" && len(policies.Named) > 0:
			return nil, Usagef("with --trust, each repository needs a name: write --repo NAME=LOCATION")
		case given.Name != "" && slices.Contains(names, given.Name):
			return nil, Usagef("--repo names %s twice", given.Name)
		}
		all, names = append(all, given), append(names, given.Name)
	}
	assigned, err := policies.Assign(names)
	if err != nil {
		return nil, &UsageError{Err: err}
	}
	for i, named := range assigned {
		if named.Name != names[i] {
			return nil, Usagef("--trust and --repo must list the repositories in the same order, but one has %s where the other has %s", named.Name, names[i])
		}
		all[i].Policy = named.Policy
	}
	return all, nil
}
