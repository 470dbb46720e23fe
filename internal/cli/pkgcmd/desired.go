package pkgcmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

// desired are the flags of apply and diff, which say what a cluster is to match: a platform file, or manifests.
type desired struct {
	flags planFlags
	files []string
	prune bool
	// lock and owner are for manifests, and the remaining fields for a platform.
	lock, owner string
	platform    app.PlatformFlags
	only        []string
	adopt       bool
}

func (d *desired) add(cmd *cobra.Command) {
	d.flags.add(cmd)
	d.platform.AddEnvironment(cmd)
	d.platform.AddLocked(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&d.files, "filename", "f", nil, "a platform file (default "+file.Name+"), or a `file or directory` of manifests, or - for standard input (repeatable)")
	flags.StringSliceVar(&d.only, "only", nil, "use only the platform's package with this `name`, and its missing dependencies (repeatable)")
	flags.BoolVar(&d.adopt, "adopt", false, "take over the Helm releases and objects that conflict with the platform's")
	flags.StringVar(&d.lock, "lock", "", "give manifests exactly the versions in this lock `file`")
	flags.StringVar(&d.owner, "owner", "", "mark the objects of manifests with this `name`, for --prune")
	flags.BoolVar(&d.prune, "prune", false, "remove what the same platform or --owner installed and no longer lists")
}

// hasDefault reports whether there is a platform to take without -f.
func (d *desired) hasDefault() bool {
	_, err := os.Stat(file.Name)
	return err == nil || d.flags.sources.Bundle != ""
}

func (d *desired) isPlatform() bool {
	return len(d.files) == 0 || slices.ContainsFunc(d.files, func(path string) bool { return platform.Find(path) != "" })
}

func (d *desired) checkUsage(cmd *cobra.Command) error {
	isPlatform := d.isPlatform()
	for _, name := range []string{"lock", "write-lock", "owner"} {
		if isPlatform && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for manifests; a platform file names its owner, and has its lock beside it", name)
		}
	}
	for _, name := range []string{"env", "only", "adopt", "locked"} {
		if !isPlatform && cmd.Flags().Changed(name) {
			// A platform file that cannot be read looks like none.
			if _, err := os.Stat(d.files[0]); len(d.files) == 1 && (err != nil || filepath.Base(d.files[0]) == file.Name) {
				d.platform.Path = d.files[0]
				return nil
			}
			return fmt.Errorf("--%s is for a platform file, and -f names none", name)
		}
	}
	switch {
	case isPlatform && len(d.files) > 1:
		return errors.New("a platform file goes with no other -f")
	case d.prune && len(d.only) > 0:
		return errors.New("--prune is about the whole platform, so it cannot go with --only")
	case d.prune && d.owner == "" && !isPlatform:
		return errors.New("--prune needs --owner, so that it removes only that owner's objects")
	case len(validation.IsValidLabelValue(d.owner)) > 0:
		return fmt.Errorf("--owner %q must be at most 63 letters, digits, dashes, dots and underscores", d.owner)
	case isPlatform && len(d.files) == 1:
		d.platform.Path = d.files[0]
	}
	return nil
}

// opened is what is desired, ready to be planned.
type opened struct {
	engine *install.Engine
	plan   func() (*plan.Plan, error)
	close  func()
	// completeLock writes into a platform's lock what that lacks of a plan. It is nil for manifests.
	completeLock func(*plan.Plan) error
	// title names a platform and its environment, or is "".
	title string
}

// open is for a plan that is only shown, if review is set.
func (d *desired) open(ctx context.Context, env *app.Env, review bool) (*opened, error) {
	if len(d.files) > 0 && d.platform.Path == "" {
		return d.openManifests(ctx, env, review)
	}
	read, err := env.ReadPlatform(ctx, &d.platform, &d.flags.sources)
	if err != nil {
		return nil, err
	}
	run, err := read.Compile(d.platform.Environment, d.platform.Locked)
	if err != nil {
		return nil, err
	}
	// With --prune, a file that was cut short would otherwise remove the whole platform.
	if len(read.Packages)+len(run.Entries) == 0 && d.prune {
		return nil, hint.With(fmt.Errorf("%s has no packages, so --prune would remove all", read.Path), "to remove packages, give them `enabled: false`, or use `kubepkg remove`")
	}
	run.Only, run.Prune, run.Adopt, run.Shown = d.only, d.prune, d.adopt, review
	session, err := env.OpenPlatform(ctx, read, run, &d.flags.sources, nil)
	if err != nil {
		return nil, err
	}
	return &opened{
		engine: session.Engine, close: session.Set.Close, title: run.Name + ", " + run.Environment,
		plan: func() (*plan.Plan, error) { return session.Plan(ctx, d.flags.request()) },
		completeLock: func(planned *plan.Plan) error {
			if d.platform.Locked || session.Set.IsBundle() {
				return nil
			}
			read.Lock.Environments[run.Environment] = session.Completed(planned)
			written, err := read.SaveLock()
			if written {
				env.Infof("Wrote %s. Commit it.", file.LockPath(read.Path))
			}
			return err
		},
	}, nil
}

func (d *desired) openManifests(ctx context.Context, env *app.Env, review bool) (_ *opened, err error) {
	request := d.flags.request()
	if request.Manifests, err = readManifests(env, d.files, d.prune); err != nil {
		return nil, err
	}
	request.Manifests.Owner, request.Manifests.Prune = d.owner, d.prune
	if d.lock != "" {
		if _, err := os.Stat(d.lock); errors.Is(err, fs.ErrNotExist) {
			return nil, hint.With(fmt.Errorf("the lock file %s does not exist", d.lock), "make it with --write-lock, where the platform is tried first")
		}
		if request.Lock, err = app.ReadChecked[intent.Lock](d.lock); err != nil {
			return nil, err
		}
	}
	asListed, err := env.RepositoriesOf(ctx, request.Manifests)
	if err != nil {
		return nil, err
	}
	engine, done, err := openEngine(ctx, env, &d.flags.sources, nil, true, asListed)
	if err != nil {
		return nil, err
	}
	engine.Review = review
	return &opened{engine: engine, close: done, plan: func() (*plan.Plan, error) { return engine.Plan(ctx, request) }}, nil
}
