package trustcmd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/repo/tufrepo"
)

func newTUFCmd(env *app.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tuf",
		Short: "Manage a standard TUF repository for an index",
		Long: `The tuf commands work on a directory that is served as it is. Each --key signs for the
roles that it has. What lacks signatures waits in DIR/staged, where no client looks.`,
		Example: `  kubepkg tuf init site --root-key root.pub --targets-key ci.pub
  kubepkg tuf sign site --key root.key
  kubepkg repo index ./sources -o site/index.yaml
  kubepkg tuf publish site --key ci.key
  kubepkg repo add main https://packages.example.org/index.yaml --tuf --root-key root.pub`,
		GroupID: app.GroupPublish,
	}
	cmd.AddCommand(newTUFRootCmd(env, true), newTUFRootCmd(env, false), newTUFPublishCmd(env), newTUFRefreshCmd(env), newTUFSignCmd(env))
	return cmd
}

// tufOptions are what every tuf command takes.
type tufOptions struct {
	keys                               keyFlags
	root, targets, snapshot, timestamp app.Span
	flags                              *pflag.FlagSet
}

// warnUnused tells of each lifetime that was given for a role whose metadata this run has not made.
func (o *tufOptions) warnUnused(env *app.Env, dated []string) {
	for _, role := range []string{"targets", "snapshot", "timestamp"} {
		if o.flags.Changed(role+"-expires") && !slices.Contains(dated, role) {
			env.Warn(fmt.Sprintf("--%s-expires has no effect, since this run makes no new %[1]s metadata; give it to the command that does", role))
		}
	}
}

// add gives the name --expires to the lifetime that the command is about.
func (o *tufOptions) add(cmd *cobra.Command, main string) {
	o.keys.add(cmd)
	o.flags = cmd.Flags()
	defaults := tufrepo.DefaultLifetimes
	o.root.Value, o.targets.Value, o.snapshot.Value, o.timestamp.Value = defaults.Root, defaults.Targets, defaults.Snapshot, defaults.Timestamp
	for role, span := range map[string]*app.Span{"root": &o.root, "targets": &o.targets, "snapshot": &o.snapshot, "timestamp": &o.timestamp} {
		if usage := "how long new " + role + " metadata is valid"; role == main {
			cmd.Flags().Var(span, "expires", usage)
		} else if role != "root" {
			cmd.Flags().Var(span, role+"-expires", usage)
		}
	}
}

func (o *tufOptions) run(env *app.Env, dir string, needKey bool, change func(*tufrepo.Repository) (*tufrepo.Outcome, error)) error {
	keys, err := o.keys.read(needKey)
	if err != nil {
		return err
	}
	now, _, err := app.Now()
	if err != nil {
		return err
	}
	if min(o.root.Value, o.targets.Value, o.snapshot.Value, o.timestamp.Value) == 0 {
		return app.Usagef("metadata must be valid for longer than 0")
	}
	outcome, err := change(&tufrepo.Repository{Dir: dir, Keys: keys, Now: now, Lifetimes: tufrepo.Lifetimes{
		Root: o.root.Value, Targets: o.targets.Value, Snapshot: o.snapshot.Value, Timestamp: o.timestamp.Value,
	}})
	if err != nil {
		return err
	}
	o.warnUnused(env, outcome.Dated)
	for _, p := range outcome.Published {
		env.Out.Printf("Published %s %d; it expires %s\n", p.Role, p.Version, p.Expires.Format(time.RFC3339))
	}
	for _, waiting := range outcome.Waiting {
		env.Out.Printf("Staged, not yet published: %s\n", waiting)
	}
	if len(outcome.Waiting) > 0 {
		env.Infof("Add the missing signatures with: kubepkg tuf sign %s --key KEY", dir)
	}
	return nil
}

func newTUFRootCmd(env *app.Env, first bool) *cobra.Command {
	var o tufOptions
	var roles [4]roleFlags
	cmd := &cobra.Command{
		Use:   "rotate DIR",
		Short: "Make the next root, to replace keys or to renew it",
		Long: `Keys given for a role replace its keys. The root is published once enough of the old
and the new root keys have signed it, and the new keys of the other roles are at hand.`,
		Example: "  kubepkg tuf rotate site --timestamp-key new.pub\n  kubepkg tuf sign site --key root.key --key new.key",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			signers := map[string]trust.Signers{}
			for i := range roles {
				var err error
				if signers[roles[i].name], err = roles[i].amend(cmd, trust.Signers{}); err != nil {
					return err
				}
			}
			if !first {
				return o.run(env, args[0], false, func(r *tufrepo.Repository) (*tufrepo.Outcome, error) { return r.Rotate(signers) })
			}
			if len(signers["root"].Keys) == 0 || len(signers["targets"].Keys) == 0 {
				return app.Usagef("a TUF repository needs at least one --root-key and one --targets-key")
			}
			for _, role := range []string{"snapshot", "timestamp"} {
				if len(signers[role].Keys) == 0 {
					signers[role] = trust.Signers{Keys: signers["targets"].Keys, Threshold: signers[role].Threshold}
				}
			}
			return o.run(env, args[0], false, func(r *tufrepo.Repository) (*tufrepo.Outcome, error) { return r.Init(signers) })
		},
	}
	if first {
		cmd.Use, cmd.Short = "init DIR", "Start a TUF repository from public keys"
		cmd.Long = "The snapshot and the timestamp are signed by the targets keys unless they get their own."
		cmd.Example = "  kubepkg tuf init site --root-key alice.pub --root-key bob.pub --root-threshold 2 \\\n      --targets-key release.pub --timestamp-key cron.pub"
	}
	o.add(cmd, "root")
	roles[0].add(cmd, "root", "signs roots")
	roles[1].add(cmd, "targets", "signs the index")
	roles[2].add(cmd, "snapshot", "signs snapshots")
	roles[3].add(cmd, "timestamp", "signs timestamps")
	return cmd
}

func newTUFPublishCmd(env *app.Env) *cobra.Command {
	var o tufOptions
	var file string
	cmd := &cobra.Command{
		Use:     "publish DIR",
		Short:   "Make an index the repository's target",
		Example: "  kubepkg tuf publish site --key release.key --key cron.key",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if file == "" {
				file = filepath.Join(args[0], artifact.IndexName)
			}
			return o.run(env, args[0], true, func(r *tufrepo.Repository) (*tufrepo.Outcome, error) {
				index, err := artifact.ReadFile(file, trust.MaxIndexSize)
				if err != nil {
					return nil, err
				}
				if _, err := repo.ReadIndex(index); err != nil {
					return nil, fmt.Errorf("%s: %w", file, err)
				}
				return r.Publish(index)
			})
		},
	}
	o.add(cmd, "targets")
	cmd.Flags().StringVar(&file, "index", "", "the index `file` (default DIR/index.yaml)")
	return cmd
}

func newTUFRefreshCmd(env *app.Env) *cobra.Command {
	var o tufOptions
	cmd := &cobra.Command{
		Use:     "refresh DIR",
		Short:   "Renew the timestamp, and the other roles whose keys are given",
		Example: "  kubepkg tuf refresh site --key-env TIMESTAMP_KEY",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return o.run(env, args[0], true, (*tufrepo.Repository).Refresh)
		},
	}
	o.add(cmd, "timestamp")
	return cmd
}

func newTUFSignCmd(env *app.Env) *cobra.Command {
	var o tufOptions
	cmd := &cobra.Command{
		Use:   "sign DIR|FILE",
		Short: "Sign what is staged, and publish it once enough keys have",
		Long: `On a machine that holds only a key, sign a copy of staged/root.json or staged/targets.json.
Put the copy back, and run sign on the directory to publish it.`,
		Example: "  kubepkg tuf sign site --key alice.key\n  kubepkg tuf sign /media/stick/root.json --key bob.key",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if info, err := os.Stat(args[0]); err != nil || info.IsDir() {
				return o.run(env, args[0], false, (*tufrepo.Repository).Sign)
			}
			keys, err := o.keys.read(true)
			if err == nil {
				err = tufrepo.SignFile(args[0], keys)
			}
			if err == nil {
				o.warnUnused(env, nil)
				env.Out.Printf("Signed %s\n", ui.Line(args[0]))
			}
			return err
		},
	}
	o.add(cmd, "")
	return cmd
}
