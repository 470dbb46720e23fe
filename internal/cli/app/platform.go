package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubepkg/kubepkg/internal/build/inspect"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/adopt"
	"github.com/kubepkg/kubepkg/internal/install/backend/helm"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

// PlatformFlags choose an environment of a platform file and, where no cluster is asked, say what stands in for that.
type PlatformFlags struct {
	Path, Environment string
	Locked            bool

	kubeVersion string
	APIs        []string
}

// AddEnvironment declares --env.
func (f *PlatformFlags) AddEnvironment(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Environment, "env", "", "the `name` of the platform's environment")
}

// AddLocked declares --locked.
func (f *PlatformFlags) AddLocked(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.Locked, "locked", false, "fail if the platform's lock lacks anything")
}

// AddFile declares -f.
func (f *PlatformFlags) AddFile(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.Path, "filename", "f", "", "the platform `file` (default "+file.Name+")")
}

// AddImagined declares the flags that describe the cluster which is not asked.
func (f *PlatformFlags) AddImagined(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kubeVersion, "kube-version", "", "render charts for this `version` of Kubernetes (default "+inspect.KubeVersion+")")
	if cmd.Flags().Lookup("assume-api") == nil {
		cmd.Flags().StringSliceVar(&f.APIs, "assume-api", nil, "assume that the cluster serves this `GROUP/VERSION[/KIND]` (repeatable)")
	}
}

// Imagined is the cluster that those flags describe.
func (f *PlatformFlags) Imagined() (*plan.Imagined, error) {
	kubernetes, err := version.ParseGeneric(cmp.Or(f.kubeVersion, inspect.KubeVersion))
	if err != nil {
		return nil, Usagef("--kube-version %q is not a version such as 1.34", f.kubeVersion)
	}
	served := inspect.BuiltInAPIs()
	for _, name := range f.APIs {
		served = append(served, strings.TrimPrefix(name, "api:"))
	}
	return plan.NewImagined(kube.Imagined(kubernetes, served)), nil
}

// ReadPlatform reads the file that the flags name. If they name none and there is none here, it takes the one in their bundle.
func (e *Env) ReadPlatform(ctx context.Context, flags *PlatformFlags, from *SourceFlags) (*platform.Loaded, error) {
	if flags.Path != "" || from.Bundle == "" {
		return platform.Load(flags.Path, nil, e.Warn)
	}
	fromBundle := func() (*platform.Carried, error) {
		set, err := e.Sources(ctx, from, false)
		if err != nil {
			return nil, err
		}
		defer set.Close()
		return platform.ReadCarried(ctx, set)
	}
	return platform.Load("", fromBundle, e.Warn)
}

// Session is one environment of a platform, ready to be planned. The caller closes its Set.
type Session struct {
	*platform.Platform
	Engine *install.Engine
	Set    *sources.Set
}

// Plan plans the platform, with what a request has besides packages.
func (s *Session) Plan(ctx context.Context, request intent.Request) (*plan.Plan, error) {
	return s.Platform.Plan(ctx, s.Engine, request)
}

// OpenPlatform asks no cluster if it is given an imagined one.
func (e *Env) OpenPlatform(ctx context.Context, f *platform.Loaded, run platform.Run, from *SourceFlags, imagined *plan.Imagined) (_ *Session, err error) {
	run.Group, run.Shown, from.TakesCharts, from.OnlyCharts = e.Group, run.Shown || imagined != nil, true, imagined != nil
	manifests := &intent.Manifests{Owner: run.Name, Prune: run.Prune && imagined == nil, Repositories: run.Repositories}
	s := &Session{Engine: &install.Engine{Imagined: imagined, Review: run.Shown}}
	if imagined == nil {
		if err := e.useContext(f.File, run); err != nil {
			return nil, err
		}
		if s.Engine.Store, err = e.Store(); err != nil {
			return nil, err
		}
	}
	asListed, err := e.RepositoriesOf(ctx, manifests)
	if err != nil {
		return nil, err
	}
	if s.Set, err = e.Sources(ctx, from, imagined == nil, asListed); err != nil {
		return nil, err
	}
	if store := s.Engine.Store; store != nil {
		run.Cluster = adopt.Reader{Releases: helm.New(store.Cluster, e.Group), Core: store.Cluster.Typed.CoreV1(), Fetcher: s.Set.Fetcher}
	}
	charts, err := e.Charts(s.Set, from, nil)
	if err == nil {
		s.Platform, err = platform.Declare(charts, run)
	}
	s.Engine.Sources, s.Engine.Charts = s.Set, s.Platform
	return s, err
}

// ImaginePlatform plans the environment that the flags choose for an empty cluster. amend, which may be nil, can change the Run first.
func (e *Env) ImaginePlatform(ctx context.Context, f *platform.Loaded, flags *PlatformFlags, from *SourceFlags, amend func(*platform.Run)) (*Session, *plan.Plan, error) {
	imagined, err := flags.Imagined()
	if err != nil {
		return nil, nil, err
	}
	run, err := f.Compile(flags.Environment, flags.Locked)
	if err != nil {
		return nil, nil, err
	}
	if amend != nil {
		amend(&run)
	}
	s, err := e.OpenPlatform(ctx, f, run, from, imagined)
	if err != nil {
		return nil, nil, err
	}
	if run.Unrendered {
		s.Engine.Imagined = nil
	}
	planned, err := s.Plan(ctx, intent.Request{})
	if err != nil {
		s.Set.Close()
	}
	return s, planned, err
}

// useContext takes an environment's context, and keeps a forgotten --env from reaching the cluster of another.
func (e *Env) useContext(f *file.File, run platform.Run) error {
	if run.Context != "" {
		if e.Context != "" && e.Context != run.Context {
			return hint.With(fmt.Errorf("the environment %s is for the context %s, and --context is %s", run.Environment, run.Context, e.Context), "leave --context out")
		}
		e.Context = run.Context
		return nil
	}
	config, _ := e.clientConfig().RawConfig() // Connecting reports that.
	for _, name := range slices.Sorted(maps.Keys(f.Environments)) {
		if current := cmp.Or(e.Context, config.CurrentContext); !run.Chosen && current != "" && f.Environments[name].Context == current {
			return hint.With(fmt.Errorf("the context %s is that of the environment %s", current, name), "pass --env %s", hint.Word(name))
		}
	}
	return nil
}
