package operatorcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/content/values/edit"
	"github.com/kubepkg/kubepkg/internal/operator/deploy"
)

// deployFlags are those of install and uninstall.
type deployFlags struct{ timeout time.Duration }

func (f *deployFlags) add(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", 5*time.Minute, "how long to wait for the operator to become ready, or to be removed")
	app.AcceptYes(cmd)
}

// run calls do with a Deployer that shows what it waits for.
func (f *deployFlags) run(ctx context.Context, env *app.Env, do func(context.Context, *deploy.Deployer) (string, error)) error {
	if f.timeout <= 0 {
		return app.Usagef("--timeout must be above zero")
	}
	s, err := env.Store()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	progress := ui.NewProgress(env.Err)
	result, err := do(ctx, &deploy.Deployer{Store: s, OnWait: func(what string) { progress.Update("operator", what) }})
	progress.Drop("operator")
	progress.Close()
	if err == nil {
		env.Out.Printf("%s\n", result)
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = hint.With(err, "look at `kubectl -n %s describe pods`, then run the command again", api.SystemNamespace)
	}
	return err
}

func newInstallCmd(env *app.Env) *cobra.Command {
	var deployment deployFlags
	var image string
	edits := edit.Edit{Stdin: os.Stdin}
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the operator in the cluster",
		Long: `Install kubepkg's CRDs and the operator's chart, and wait until it is ready. Installed
packages are taken over as they are. The chart's values are kept from one run to the next;
` + "`kubepkg operator chart` writes the chart out, with all its values.",
		Example: `  kubepkg operator install --image registry.example.org/kubepkg:v1.0.0
  kubepkg operator install --set metrics.serviceMonitor.enabled=true`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return deployment.run(cmd.Context(), env, func(ctx context.Context, d *deploy.Deployer) (string, error) {
				supplied, err := operatorValues(ctx, env, d, &edits, image)
				if err != nil {
					return "", err
				}
				if changed, err := d.Install(ctx, supplied); !changed {
					return "The operator is already installed like this.", err
				} else if err != nil {
					return "", fmt.Errorf("install the operator: %w", err)
				}
				return fmt.Sprintf("The operator is ready, as the Helm release %s.", d.Ref()), nil
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&image, "image", "", "the operator's image `reference`; \"make image\" builds one")
	app.AddValues(cmd, &edits, "")
	deployment.add(cmd)
	return cmd
}

// operatorValues applies the flags to the values of the release that is there.
func operatorValues(ctx context.Context, env *app.Env, d *deploy.Deployer, edits *edit.Edit, image string) (map[string]any, error) {
	current, err := d.Current(ctx)
	if err != nil {
		return nil, err
	}
	var kept []byte
	if current != nil {
		if kept, err = values.Encode(current.Values); err != nil {
			return nil, err
		}
	}
	supplied, err := app.EditValues(edits, "operator", kept, env.Warn)
	if err != nil {
		return nil, err
	}
	if group, set := supplied["apiGroup"]; set && group != env.Group {
		return nil, app.Usagef("the value apiGroup is %v, so pass --api-group %[1]v too", group)
	}
	if image != "" {
		named, err := deploy.ImageValues(image)
		if err != nil {
			return nil, app.Usagef("--image: %w", err)
		}
		supplied = values.Merge(supplied, named)
	} else if supplied["image"] == nil {
		env.Warn("no --image was given, so the nodes must already have the image that `make image` builds")
	}
	if supplied["argo"] != nil {
		env.Warn("the value argo has no effect, since there is no argo backend")
	}
	return supplied, nil
}

func newUninstallCmd(env *app.Env) *cobra.Command {
	var deployment deployFlags
	cmd := &cobra.Command{
		Use:     "uninstall",
		Short:   "Remove the operator, and leave the packages running",
		Example: "  kubepkg operator uninstall",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return deployment.run(cmd.Context(), env, func(ctx context.Context, d *deploy.Deployer) (string, error) {
				if found, err := d.Uninstall(ctx); !found {
					return fmt.Sprintf("There is no release %s to remove.", d.Ref()), err
				} else if err != nil {
					return "", fmt.Errorf("uninstall the operator: %w", err)
				}
				return "The operator is gone. The packages keep running.", nil
			})
		},
	}
	deployment.add(cmd)
	return cmd
}
