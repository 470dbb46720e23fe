package app

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/utils/ptr"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/bundle"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/sources"
)

// RegistryFlags say how registries are reached.
type RegistryFlags struct {
	PlainHTTP      []string
	RegistryConfig string
	// Mirror is nil unless --mirror was given.
	Mirror *string

	allPlainHTTP bool
}

// Add declares the flags but for --mirror.
func (f *RegistryFlags) Add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.PlainHTTP, "plain-http-registry", nil, "reach the registry at `HOST[:PORT]` without TLS (repeatable)")
	flags.StringVar(&f.RegistryConfig, "registry-config", "", "a Docker config `file` with registry logins (default Helm's, then Docker's)")
	flags.BoolVar(&f.allPlainHTTP, "plain-http", false, "reach every registry without TLS")
}

// AddMirror declares --mirror.
func (f *RegistryFlags) AddMirror(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(mirrorValue{f}, "mirror", usage)
}

// mirrorValue tells an empty --mirror from none. Unlike a Func flag it can be read back, as hints need.
type mirrorValue struct{ flags *RegistryFlags }

func (v mirrorValue) Set(text string) error {
	v.flags.Mirror = &text
	return nil
}

func (v mirrorValue) String() string { return ptr.Deref(v.flags.Mirror, "") }

func (mirrorValue) Type() string { return "string" }

// Artifacts returns a client that follows the flags. Mirror is used unless a flag names one.
func (e *Env) Artifacts(flags *RegistryFlags, mirror string) (*artifact.Client, error) {
	options := artifact.Options{CacheDir: e.CacheDir, RegistryConfig: flags.RegistryConfig, PlainHTTP: flags.PlainHTTP, Mirror: mirror, Warn: e.Warn}
	if flags.allPlainHTTP {
		options.PlainHTTP = append([]string{"*"}, options.PlainHTTP...)
	}
	if flags.Mirror != nil {
		options.Mirror = *flags.Mirror
	}
	client, err := artifact.New(options)
	if err != nil {
		return nil, &UsageError{Err: err}
	}
	return client, nil
}

// SourceFlags say where packages are looked up.
type SourceFlags struct {
	RegistryFlags
	Trust  NamedTrustFlags
	Repos  []string
	Bundle string
	// TakesCharts says that --allow-unsigned may be meant for a chart, and so needs no --repo.
	TakesCharts bool
	// OnlyCharts says that no repository is needed, and so no cluster to find them in.
	OnlyCharts bool
}

var errIdleTrust = Usagef("the trust flags are for --repo and --bundle; a cluster's repository is trusted as `kubepkg repo add` set it up")

// Add declares --repo, the trust flags and the registry flags.
func (f *SourceFlags) Add(cmd *cobra.Command) {
	others := map[*pflag.Flag]bool{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { others[flag] = true })
	cmd.Flags().StringArrayVar(&f.Repos, "repo", nil,
		"use the index or the directory of PackageSources at this `location`, a URL or a path with an optional NAME= before it, not the cluster's repositories (repeatable, highest priority first)")
	cmd.Flags().StringVar(&f.Bundle, "bundle", "", "take the index and the charts from this bundle `file`, not from the cluster's repositories")
	cmd.MarkFlagsMutuallyExclusive("repo", "bundle")
	f.Trust.Add(cmd)
	f.RegistryFlags.Add(cmd)
	f.AddMirror(cmd, "fetch all charts from below `oci://HOST/PATH`; saved in the cluster when the plan is applied, and \"\" clears it")
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !others[flag] {
			_ = cmd.Flags().SetAnnotation(flag.Name, sourceFlagMark, []string{"true"}) // It fails only for an unknown name.
		}
	})
}

const sourceFlagMark = "kubepkg.dev/source-flag"

// IsSourceFlag reports whether SourceFlags declared a flag.
func IsSourceFlag(flag *pflag.Flag) bool { return flag.Annotations[sourceFlagMark] != nil }

// AdHoc reports whether the flags name repositories of their own.
func (f *SourceFlags) AdHoc() bool { return len(f.Repos) > 0 || f.Bundle != "" }

// Sources opens the repositories that the flags name, or else the cluster's. Without withCluster,
// the cluster is not touched if the flags name any. Each of amend may change the options first.
func (e *Env) Sources(ctx context.Context, flags *SourceFlags, withCluster bool, amend ...func(*sources.Options)) (*sources.Set, error) {
	options := sources.Options{Group: e.Group, Warn: e.Warn}
	var err error
	if options.AdHoc, err = flags.adHoc(); err != nil {
		return nil, err
	}
	mirror := ""
	if withCluster || !flags.AdHoc() && !flags.OnlyCharts {
		if options.Store, err = e.Store(); err != nil {
			return nil, err
		}
		if flags.Mirror == nil {
			settings, err := options.Store.Settings(ctx)
			if err != nil {
				return nil, err
			}
			mirror = settings.Mirror
		}
	}
	if options.Artifacts, err = e.Artifacts(&flags.RegistryFlags, mirror); err != nil {
		return nil, err
	}
	options.AllowExpired = flags.Trust.AllowExpired.Value
	for _, change := range amend {
		change(&options)
	}
	return sources.Open(options)
}

func (f *SourceFlags) adHoc() ([]sources.AdHoc, error) {
	if !f.AdHoc() {
		others := f.Trust
		others.allowUnsigned = others.allowUnsigned && !f.TakesCharts
		if others.Given() || others.rootThreshold > 1 {
			return nil, errIdleTrust
		}
		return nil, nil
	}
	policies, err := f.Trust.Policies()
	if err != nil {
		return nil, err
	}
	if f.Bundle != "" {
		// The file stays open for as long as the program runs.
		opened, err := bundle.Open(f.Bundle)
		if err != nil {
			return nil, err
		}
		return opened.Sources(policies)
	}
	return adHocRepos(f.Repos, policies)
}

// CompletePackages completes the names of the packages on offer.
func (e *Env) CompletePackages(flags *SourceFlags) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), CompletionTimeout)
		defer cancel()
		if e.Prepare() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		set, err := e.Sources(ctx, flags, false, func(o *sources.Options) { o.Cached, o.Warn = !flags.AdHoc(), nil })
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer set.Close()
		names, _ := set.Names(ctx) // A shell has no place for an error.
		var matches []cobra.Completion
		for _, name := range names {
			if strings.HasPrefix(name, typed) && api.ValidateName(name) == nil {
				matches = append(matches, name)
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

// CompletionTimeout keeps a stalled server from freezing the shell.
const CompletionTimeout = 3 * time.Second

// RepositoriesOf makes the catalog what it will be once the manifests are applied.
func (e *Env) RepositoriesOf(ctx context.Context, manifests *intent.Manifests) (func(*sources.Options), error) {
	var pruned []*api.Repository
	if manifests.Prune {
		from, err := e.Store()
		if err != nil {
			return nil, err
		}
		stored, err := from.Repositories(ctx)
		if err != nil {
			return nil, err
		}
		if _, pruned, err = manifests.CompareRepositories(stored); err != nil {
			return nil, err
		}
	}
	return func(options *sources.Options) {
		for _, repository := range manifests.Repositories {
			options.Repositories = append(options.Repositories, *repository)
		}
		for _, repository := range pruned {
			options.Without = append(options.Without, repository.Name)
		}
	}, nil
}
