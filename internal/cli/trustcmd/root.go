package trustcmd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

type rootOptions struct {
	root, index                           roleFlags
	expires                               app.Span
	patterns, keys, thresholds, withdrawn []string
	output                                string
}

func (o *rootOptions) add(cmd *cobra.Command) {
	o.root.add(cmd, trust.RoleRoot, "signs roots")
	o.index.add(cmd, trust.RoleIndex, "signs the index")
	o.expires.Value = 365 * 24 * time.Hour
	flags := cmd.Flags()
	flags.Var(&o.expires, "expires", "how long the root is valid")
	flags.StringArrayVar(&o.patterns, "delegate", nil, "give the packages that match a pattern to a team, as `NAME=PATTERN` (repeatable)")
	flags.StringArrayVar(&o.keys, "delegate-key", nil, "a team's public key, as `NAME=FILE` (repeatable)")
	flags.StringArrayVar(&o.thresholds, "delegate-threshold", nil, "how many of a team's keys must sign, as `NAME=N` (default 1)")
	flags.StringVarP(&o.output, "output", "o", "", "the `file` to write (default root/N.yaml)")
}

func newRootNewCmd(env *app.Env) *cobra.Command {
	var o rootOptions
	cmd := &cobra.Command{
		Use:   "new",
		Short: "Write a repository's first root, to be signed with `trust sign`",
		Example: `  kubepkg trust root new --root-key alice.pub --root-key bob.pub --root-threshold 2 \
      --index-key ci.pub -o site/root/1.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(o.root.files) == 0 || len(o.index.files) == 0 {
				return app.Usagef("a root needs at least one --root-key and one --index-key")
			}
			return o.write(cmd, env, trust.RootSpec{Version: 1, Root: trust.Signers{Threshold: 1}, Index: trust.Signers{Threshold: 1}}, ".")
		},
	}
	o.add(cmd)
	return cmd
}

func newRootNextCmd(env *app.Env) *cobra.Command {
	var o rootOptions
	cmd := &cobra.Command{
		Use:   "next ROOT",
		Short: "Write the root after ROOT, to rotate keys or to renew it",
		Long: `Next keeps all that no flag changes. Keys given for a role or a team replace its keys.
The new root must be signed by enough of the old root keys and of the new ones.`,
		Example: "  kubepkg trust root next site/root/1.yaml --index-key new-ci.pub",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			previous, err := readRoot(args[0])
			if err != nil {
				return err
			}
			spec := previous.Signed.Spec()
			spec.Version++
			staysBehind := o.output == "" && filepath.Base(args[0]) == trust.LatestRootName
			if err = o.write(cmd, env, spec, siteOf(args[0])); err == nil && staysBehind {
				env.Warn(fmt.Sprintf("%s still holds root %d, which kubepkg 1.3 would have overwritten; sign %s, which then takes its place", args[0], previous.Signed.Version, o.output))
			}
			return err
		},
	}
	o.add(cmd)
	cmd.Flags().StringArrayVar(&o.withdrawn, "undelegate", nil, "end the delegation with this `name` (repeatable)")
	return cmd
}

// siteOf is the directory of the index that a root file belongs to.
func siteOf(rootFile string) string {
	dir := filepath.Dir(rootFile)
	if absolute, err := filepath.Abs(dir); err == nil && filepath.Base(absolute) == "root" && filepath.Base(rootFile) != trust.LatestRootName {
		return filepath.Join(dir, "..")
	}
	return dir
}

func readRoot(path string) (*trust.RootFile, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	root, err := trust.ParseRoot(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return root, nil
}

func writeRoot(path string, root *trust.RootFile) error {
	data, err := root.Marshal()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o644)
}

func (o *rootOptions) write(cmd *cobra.Command, env *app.Env, spec trust.RootSpec, site string) error {
	now, _, err := app.Now()
	if err != nil {
		return err
	}
	if spec.Expires = now.Add(o.expires.Value); o.expires.Value == 0 {
		return app.Usagef("--expires must be longer than 0")
	}
	if spec.Root, err = o.root.amend(cmd, spec.Root); err != nil {
		return err
	}
	if spec.Index, err = o.index.amend(cmd, spec.Index); err != nil {
		return err
	}
	if spec.Delegations, err = o.delegate(spec.Delegations); err != nil {
		return err
	}
	root, err := trust.NewRoot(spec)
	if err != nil {
		return err
	}
	if o.output == "" {
		o.output = filepath.Join(site, trust.RootName(spec.Version))
	}
	if old, err := readRoot(o.output); err == nil && len(old.Signatures) > 0 && old.Signed.Version >= spec.Version {
		return hint.With(fmt.Errorf("%s holds a signed root %d, and clients that have seen it refuse any other", o.output, old.Signed.Version),
			"make the next one with `kubepkg trust root next`; if it was never published, delete it")
	} else if _, statErr := os.Stat(o.output); err != nil && statErr == nil {
		return fmt.Errorf("%s exists and is not a root, so it is not overwritten", o.output)
	}
	if err := writeRoot(o.output, root); err != nil {
		return err
	}
	env.Out.Printf("Wrote root %d to %s; it expires %s\n", spec.Version, ui.Line(o.output), root.Signed.Expires.Format(time.RFC3339))
	env.Infof("Before it is published, each root key's holder runs: kubepkg trust sign %s --key KEY", o.output)
	return nil
}

// delegate applies the delegation flags. Patterns and keys given for a team replace its own.
func (o *rootOptions) delegate(teams trust.Delegations) (trust.Delegations, error) {
	find := func(name string) int {
		return slices.IndexFunc(teams, func(d trust.Delegate) bool { return d.Name == name })
	}
	for _, name := range o.withdrawn {
		i := find(name)
		if i < 0 {
			return nil, fmt.Errorf("--undelegate: the root has no delegation %q", name)
		}
		teams = slices.Delete(teams, i, i+1)
	}
	// each calls set for every NAME=VALUE of a flag, and says whether it is the flag's first for that team.
	each := func(flag string, pairs []string, set func(team *trust.Delegate, value string, first bool) error) error {
		seen := map[string]bool{}
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			switch {
			case name == "" || value == "":
				return app.Usagef("--%s %q is not NAME=VALUE", flag, pair)
			case find(name) < 0 && flag == "delegate":
				teams = append(teams, trust.Delegate{Name: name, Signers: trust.Signers{Threshold: 1}})
			case find(name) < 0:
				return app.Usagef("--%s names %q, which has no --delegate", flag, name)
			}
			if err := set(&teams[find(name)], value, !seen[name]); err != nil {
				return err
			}
			seen[name] = true
		}
		return nil
	}
	err := each("delegate", o.patterns, func(team *trust.Delegate, patterns string, first bool) error {
		if first {
			team.Packages = nil
		}
		team.Packages = append(team.Packages, strings.Split(patterns, ",")...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = each("delegate-key", o.keys, func(team *trust.Delegate, file string, first bool) error {
		if first {
			team.Keys = nil
		}
		keys, err := app.ReadPublicKeys([]string{file})
		team.Keys = append(team.Keys, keys...)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = each("delegate-threshold", o.thresholds, func(team *trust.Delegate, number string, _ bool) (err error) {
		if team.Threshold, err = strconv.Atoi(number); err != nil {
			return app.Usagef("--delegate-threshold: %q is not a number", number)
		}
		return nil
	})
	return teams, err
}
