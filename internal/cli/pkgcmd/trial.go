package pkgcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/content/values/edit"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// The repositories of a trial.
const (
	underTrial = "under-trial"
	published  = "published"
)

// Subject is a package that is not published yet.
type Subject struct {
	Source *api.PackageSource
	// Charts, if set, has those that no registry has.
	Charts artifact.Blobs
}

// Trial installs, upgrades and removes packages on the current cluster, to see that they work.
type Trial struct {
	Sources app.SourceFlags
	// ValuesFiles are for every component.
	ValuesFiles []string

	upgradeFrom string
	changer     changer
	subjects    subjects
	// dir has the subjects' sources.
	dir string
	// own are the packages that the trial's plans have brought. No other may change.
	own []string
}

// AddFlags declares those of a trial, and the registry flags.
func (t *Trial) AddFlags(cmd *cobra.Command) {
	t.Sources.RegistryFlags.Add(cmd)
	t.Sources.Trust.Add(cmd)
	app.AddYes(cmd, &t.changer.yes)
	cmd.Flags().StringVar(&t.upgradeFrom, "upgrade-from", "", "with --install, also upgrade each package from its previous version in the index at this `location`")
	cmd.Flags().DurationVar(&t.changer.timeout, "timeout", 0, "with --install, how long each package has to become ready, or to be removed (default 10m)")
}

// CheckUsage refuses flags that would have no effect.
func (t *Trial) CheckUsage(wanted bool) error {
	switch {
	case !wanted && (t.upgradeFrom != "" || t.changer.yes || t.changer.timeout != 0):
		return app.Usagef("--upgrade-from, --timeout and --yes need --install")
	case t.upgradeFrom == "" && t.Sources.Trust.Given():
		return app.Usagef("the trust flags are for --upgrade-from")
	}
	return nil
}

type subjects []Subject

func (s subjects) OpenBlob(digest string) (io.ReadCloser, error) {
	for _, subject := range s {
		if subject.Charts == nil {
			continue
		}
		if blob, err := subject.Charts.OpenBlob(digest); err == nil {
			return blob, nil
		}
	}
	return nil, fs.ErrNotExist
}

// Run asks, and tries each subject on its own. It leaves the cluster with the packages that it had, even after a failure.
func (t *Trial) Run(ctx context.Context, env *app.Env, all []Subject) (err error) {
	t.subjects, t.changer.env, t.changer.concurrency = all, env, apply.DefaultConcurrency
	foreign, err := t.installed(ctx)
	if err != nil {
		return err
	}
	if t.dir, err = os.MkdirTemp("", "kubepkg-trial-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.dir)
	var names []string
	for i, subject := range all {
		if names = append(names, subject.Source.Name); slices.Contains(foreign, subject.Source.Name) {
			return hint.With(fmt.Errorf("%s is installed on this cluster, and a trial would remove it", subject.Source.Name), throwAway)
		}
		text, err := yamlfile.Marshal(subject.Source)
		if err == nil {
			err = os.WriteFile(filepath.Join(t.dir, fmt.Sprintf("%d.yaml", i)), text, 0o600)
		}
		if err != nil {
			return err
		}
	}
	from, _ := env.Store() // The packages were just read from it.
	if holder, err := lease.Current(ctx, from.Cluster, lease.ApplyName(from.Group)); err == nil && holder != nil && holder.Kind == lease.Operator {
		return hint.With(fmt.Errorf("%s runs on this cluster, and cannot fetch what is not published", holder), throwAway)
	}
	question := fmt.Sprintf("Install and remove %s on the cluster at %s?", ui.Some(names, 5), from.Cluster.Config.Host)
	if err := env.Confirm(ctx, t.changer.yes, question); err != nil {
		return err
	}
	t.changer.yes = true
	var failures []error
	for _, subject := range all {
		label := subject.Source.Name + " " + repo.Label(subject.Source.Spec.Version, subject.Source.Spec.Build)
		if passed, err := t.try(ctx, subject.Source); err != nil {
			failures = append(failures, fmt.Errorf("%s failed its trial: %w", label, err))
		} else {
			env.Out.Printf("%s was %s\n", label, passed)
		}
	}
	return errors.Join(failures...)
}

const throwAway = "use a cluster that you can throw away, with --context"

// try returns what the package has passed.
func (t *Trial) try(ctx context.Context, source *api.PackageSource) (passed string, err error) {
	if err := errors.Join(t.install(ctx, source, underTrial), t.clear(ctx)); err != nil || t.upgradeFrom == "" {
		return "installed and removed", err
	}
	previous, err := t.previous(ctx, source)
	if previous == nil {
		return "installed and removed; the index has no earlier version to upgrade from", err
	}
	label := repo.Label(previous.Spec.Version, previous.Spec.Build)
	if err = t.install(ctx, previous, published); err == nil {
		err = t.install(ctx, source, underTrial)
	}
	if err != nil {
		err = fmt.Errorf("in the upgrade from %s: %w", label, err)
	}
	return "installed, upgraded from " + label + " and removed", errors.Join(err, t.clear(ctx))
}

// open offers the subjects and the published index. The repository that is named has the higher priority.
func (t *Trial) open(ctx context.Context, first string) (*install.Engine, func(), error) {
	flags := t.Sources
	if t.upgradeFrom != "" {
		flags.Repos = []string{t.upgradeFrom}
	}
	return openEngine(ctx, t.changer.env, &flags, nil, true, func(o *sources.Options) {
		own := sources.AdHoc{Name: underTrial, Location: t.dir, Policy: trust.Policy{AllowUnsigned: true}, Blobs: t.subjects}
		for i := range o.AdHoc {
			o.AdHoc[i].Name = published
		}
		if o.AdHoc = append(o.AdHoc, own); first == underTrial {
			slices.Reverse(o.AdHoc)
		}
	})
}

// previous is the newest published version below a source's, or nil.
func (t *Trial) previous(ctx context.Context, source *api.PackageSource) (*api.PackageSource, error) {
	engine, done, err := t.open(ctx, published)
	if err != nil {
		return nil, err
	}
	defer done()
	offer, err := engine.Sources.Versions(ctx, source.Name, published)
	earlier := slices.DeleteFunc(slices.Clone(offer.Candidates), func(c resolve.Candidate) bool {
		return c.Withdrawn != "" || resolve.Compare(c, intent.VersionOf(source)) >= 0
	})
	if len(earlier) == 0 {
		return nil, err
	}
	return engine.Sources.Source(ctx, slices.MaxFunc(earlier, resolve.Compare))
}

func (t *Trial) install(ctx context.Context, source *api.PackageSource, repository string) error {
	if len(source.Spec.Variants) == 0 {
		return fmt.Errorf("%s has no variants, so there is nothing to install", source.Name)
	}
	variant := cmp.Or(source.Spec.Variant(api.DefaultVariant), &source.Spec.Variants[0])
	want := intent.Want{
		Name: source.Name, Variant: variant.Name, Repository: repository,
		Constraint: resolve.Pin(source.Spec.Version), Exact: &resolve.Exact{Version: source.Spec.Version, Build: source.Spec.Build},
	}
	given := &edit.Edit{}
	for _, component := range variant.Components {
		for _, file := range t.ValuesFiles {
			if component.Install != nil {
				given.Files, want.Values = append(given.Files, component.Name+":"+file), given
			}
		}
	}
	return t.meet(ctx, repository, intent.Request{Wants: []intent.Want{want}})
}

// clear removes all that the trial has installed.
func (t *Trial) clear(ctx context.Context) error {
	names, err := t.installed(ctx)
	if names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(t.own, name) }); len(names) == 0 {
		return err
	}
	return t.meet(ctx, underTrial, intent.Request{Remove: names})
}

func (t *Trial) meet(ctx context.Context, first string, request intent.Request) error {
	engine, done, err := t.open(ctx, first)
	if err != nil {
		return err
	}
	defer done()
	_, err = t.changer.run(ctx, engine, func() (*plan.Plan, error) {
		planned, err := engine.Plan(ctx, request)
		if err != nil {
			return nil, err
		}
		return planned, t.admit(planned)
	})
	return err
}

func (t *Trial) admit(planned *plan.Plan) error {
	if planned.Backend.Traits().Delegates {
		return hint.With(errors.New("this cluster uses the flux backend, and Flux cannot fetch what is not published"), throwAway)
	}
	for _, change := range planned.Changes {
		if change.Record.Package == nil {
			t.own = append(t.own, change.Package)
		} else if !slices.Contains(t.own, change.Package) && pastTense[change.Action] != "" {
			return hint.With(fmt.Errorf("it would change %s, which is installed on this cluster", change.Package), throwAway)
		}
	}
	return nil
}

func (t *Trial) installed(ctx context.Context) (names []string, err error) {
	from, err := t.changer.env.Store()
	if err != nil {
		return nil, err
	}
	packages, err := from.Packages(ctx)
	for _, pkg := range packages {
		names = append(names, pkg.Name)
	}
	return names, err
}
