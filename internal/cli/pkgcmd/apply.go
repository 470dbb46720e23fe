package pkgcmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/sources"
)

type applyCommand struct {
	changer
	flags           planFlags
	files           []string
	lock, writeLock string
	owner           string
	prune           bool
}

func newApplyCmd(env *app.Env) *cobra.Command {
	a := &applyCommand{changer: changer{env: env, toApply: "Leave out --dry-run to apply the plan."}}
	cmd := &cobra.Command{
		Use:   "apply (-f FILE_OR_DIR | PLAN_FILE)",
		Short: "Make the cluster match manifests, or apply a saved plan",
		Long: `With -f, make the cluster match Package, PackageSource and Repository manifests,
and install what those packages need. An installed version stays while its
constraint admits it.

With a file from plan --save, apply exactly that plan, or refuse it as stale.`,
		Example: `  kubepkg apply -f platform/ --owner platform --prune --write-lock platform.lock
  kubepkg apply -f platform/ --lock platform.lock --context production
  kubepkg apply shop.plan`,
		GroupID: app.GroupPackages,
		Args:    a.checkUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.savedPlan(cmd.Context(), args[0])
			}
			return a.manifests(cmd.Context())
		},
	}
	a.flags.add(cmd)
	a.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&a.files, "filename", "f", nil, "a `file or directory` of manifests, or - for standard input (repeatable)")
	flags.StringVar(&a.lock, "lock", "", "take exactly the versions in this lock `file`")
	flags.StringVar(&a.writeLock, "write-lock", "", "save the exact solution to this `file`")
	flags.StringVar(&a.owner, "owner", "", "mark the objects with this `name`, for --prune")
	flags.BoolVar(&a.prune, "prune", false, "remove what the same --owner made and the manifests no longer bring")
	flags.BoolVar(&a.dryRun, "dry-run", false, "show the plan, and change nothing in the cluster")
	return cmd
}

func (a *applyCommand) checkUsage(cmd *cobra.Command, args []string) (err error) {
	switch {
	case len(args) > 1 || (len(args) == 1) == (len(a.files) > 0):
		return errors.New("apply takes either -f with manifests, or one saved plan")
	case a.prune && a.owner == "":
		return errors.New("--prune needs --owner, so that it removes only that owner's objects")
	case len(validation.IsValidLabelValue(a.owner)) > 0:
		return fmt.Errorf("--owner %q must be at most 63 letters, digits, dashes, dots and underscores", a.owner)
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "lock", "write-lock", "owner", "prune", "backend", "values-secret", "namespace-label", "strict-permissions", "mirror", "delete-data",
			"no-hooks", "replace", "skip-dry-run", "rerender":
			if len(args) == 1 {
				err = fmt.Errorf("--%s cannot go with a saved plan, which is applied as it was saved", flag.Name)
			}
		}
	})
	return err
}

// checkedFile is a saved plan or a lock.
type checkedFile[T any] interface {
	*T
	Check(file string) error
}

func readChecked[T any, P checkedFile[T]](path string) (*T, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	// The header goes first, since the fields of another kind or version are no news.
	var header struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
	}
	file := new(T)
	if yaml.Unmarshal(yamlfile.Text(data), &header) == nil {
		if bare, err := yamlfile.Marshal(header); err == nil && yaml.Unmarshal(bare, file) == nil {
			if err := P(file).Check(path); err != nil {
				return nil, err
			}
		}
	}
	if _, err := yamlfile.Unmarshal(path, data, file); err != nil {
		return nil, err
	}
	return file, P(file).Check(path)
}

func (a *applyCommand) savedPlan(ctx context.Context, path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return hint.With(fmt.Errorf("the saved plan %s does not exist", path), "make one with `kubepkg plan NAME --save %s`, or apply manifests with -f", path)
	case err == nil && info.IsDir():
		return hint.With(app.Usagef("%s is a directory, not a saved plan", path), "apply manifests with `kubepkg apply -f %s`", path)
	}
	saved, err := readChecked[plan.Saved](path)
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

func (a *applyCommand) manifests(ctx context.Context) (err error) {
	request := a.flags.request()
	if request.Manifests, err = readManifests(a.env, a.files, a.prune); err != nil {
		return err
	}
	request.Manifests.Owner, request.Manifests.Prune = a.owner, a.prune
	if a.lock != "" {
		if _, err := os.Stat(a.lock); errors.Is(err, fs.ErrNotExist) {
			return hint.With(fmt.Errorf("the lock file %s does not exist", a.lock), "make it with --write-lock, where the platform is tried first")
		}
		if request.Lock, err = readChecked[intent.Lock](a.lock); err != nil {
			return err
		}
	}
	asListed, err := repositoriesOf(ctx, a.env, request.Manifests)
	if err != nil {
		return err
	}
	engine, done, err := openEngine(ctx, a.env, &a.flags.sources, nil, true, asListed)
	if err != nil {
		return err
	}
	defer done()
	planned, err := a.run(ctx, engine, func() (*plan.Plan, error) { return engine.Plan(ctx, request) })
	if err != nil || a.writeLock == "" {
		return err
	}
	lock, err := planned.Lock()
	if err != nil {
		return err
	}
	data, err := yamlfile.Marshal(lock)
	if err == nil {
		err = atomicfile.Write(a.writeLock, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("write the lock file: %w", err)
	}
	a.env.Infof("Wrote the lock file %s.", a.writeLock)
	return nil
}

// repositoriesOf makes the catalog what it will be once the manifests are applied.
func repositoriesOf(ctx context.Context, env *app.Env, manifests *intent.Manifests) (func(*sources.Options), error) {
	from, err := env.Store()
	if err != nil {
		return nil, err
	}
	var pruned []*api.Repository
	if manifests.Prune {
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
