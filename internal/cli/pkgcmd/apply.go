package pkgcmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

type applyCommand struct {
	changer
	desired
	writeLock string
}

func newApplyCmd(env *app.Env) *cobra.Command {
	a := &applyCommand{changer: changer{env: env, toApply: "Leave out --dry-run to apply the plan."}}
	cmd := &cobra.Command{
		Use:   "apply [-f FILE_OR_DIR | PLAN_FILE]",
		Short: "Apply a platform file, manifests or a saved plan",
		Long: `Make the cluster match kubepkg.yaml, or the platform file that -f names. Versions come
from the lock beside it, and what that lacks is written into it.

-f also takes Package, PackageSource and Repository manifests, and installs what those
packages need. An installed version stays while its constraint admits it.

With a file from plan --save, apply exactly that plan, or refuse it as stale.`,
		Example: `  kubepkg apply --env production --locked --prune
  kubepkg apply --adopt
  kubepkg apply -f manifests/ --owner platform --prune --write-lock platform.lock
  kubepkg apply shop.plan`,
		GroupID: app.GroupPackages,
		Args:    a.checkUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.savedPlan(cmd.Context(), args[0])
			}
			return a.converge(cmd.Context())
		},
	}
	a.desired.add(cmd)
	a.addFlags(cmd)
	cmd.Flags().StringVar(&a.writeLock, "write-lock", "", "save the exact solution of manifests to this `file`")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "show the plan, and change nothing in the cluster")
	return cmd
}

func (a *applyCommand) checkUsage(cmd *cobra.Command, args []string) (err error) {
	if len(args) == 0 && (len(a.files) > 0 || a.hasDefault()) {
		return a.desired.checkUsage(cmd)
	}
	if len(args) != 1 || len(a.files) > 0 {
		return errors.New("apply takes a " + file.Name + " in the current directory, -f with a platform file or manifests, or one saved plan")
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "lock", "write-lock", "owner", "prune", "backend", "values-secret", "namespace-label", "strict-permissions", "mirror", "delete-data",
			"require-signed", "rewrite-images", "image-pull-secret", "no-hooks", "replace", "skip-dry-run", "rerender", "env", "only", "adopt", "locked":
			err = fmt.Errorf("--%s cannot go with a saved plan, which is applied as it was saved", flag.Name)
		}
	})
	return err
}

func (a *applyCommand) savedPlan(ctx context.Context, path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return hint.With(fmt.Errorf("the saved plan %s does not exist", path), "make one with `kubepkg plan NAME --save %s`, or apply manifests with -f", path)
	case err == nil && info.IsDir():
		return hint.With(app.Usagef("%s is a directory, not a saved plan", path), "apply manifests with `kubepkg apply -f %s`", path)
	}
	if platform.Find(path) != "" {
		return hint.With(app.Usagef("%s is a platform file, not a saved plan", path), "apply it with `kubepkg apply -f %s`", hint.Word(path))
	}
	saved, err := app.ReadChecked[plan.Saved](path)
	if err != nil {
		return err
	}
	a.exact, a.flags.sources.Mirror = true, &saved.Settings.Mirror
	engine, done, err := openEngine(ctx, a.env, &a.flags.sources, nil, true)
	if err != nil {
		return err
	}
	defer done()
	_, err = a.run(ctx, engine, func() (*plan.Plan, error) { return engine.Load(ctx, saved) })
	return err
}

func (a *applyCommand) converge(ctx context.Context) error {
	opened, err := a.open(ctx, a.env, false)
	if err != nil {
		return err
	}
	defer opened.close()
	a.onAgreed = opened.completeLock
	planned, err := a.run(ctx, opened.engine, opened.plan)
	if err != nil || a.writeLock == "" {
		return err
	}
	if planned.Goal != nil {
		return errors.New("the lock file is not written, since the plan has only the first of several steps")
	}
	lock, err := planned.Lock()
	if err != nil {
		return err
	}
	return writeLock(a.env, a.writeLock, lock)
}

func writeLock(env *app.Env, path string, lock *intent.Lock) error {
	data, err := yamlfile.Marshal(lock)
	if err == nil {
		err = atomicfile.Write(path, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("write the lock file: %w", err)
	}
	env.Infof("Wrote the lock file %s.", path)
	return nil
}
