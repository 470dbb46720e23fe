package repocmd

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/repo/site"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// marking is a command that edits an index in place, and signs it again.
type marking struct {
	signing
	undo bool
}

func (m *marking) add(cmd *cobra.Command, undoes string) *cobra.Command {
	m.signing.add(cmd, "as long as before")
	cmd.Flags().BoolVar(&m.undo, "undo", false, undoes)
	cmd.Args = cobra.ExactArgs(2)
	return cmd
}

func (m *marking) checkReason(reason string) error {
	if m.undo == (strings.TrimSpace(reason) != "") {
		return app.Usagef("give either --reason, which users are shown, or --undo")
	}
	return nil
}

func (m *marking) edit(env *app.Env, path string, change func(*repo.Index) error) error {
	keys, err := app.ReadPrivateKeys(m.keyFiles, m.keyVariables)
	if err != nil {
		return err
	}
	index, err := readIndexFile(path)
	if err != nil {
		return err
	}
	if _, err := os.Stat(path + trust.SignatureSuffix); err == nil && len(keys) == 0 {
		return hint.With(fmt.Errorf("%s is signed, and no client would accept it once it is changed", path), "sign it again with --sign-key; further keys can follow with `kubepkg trust sign`")
	}
	if err := change(index); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if m.output = path; m.expires.Value == 0 && !index.Expires.IsZero() && !index.Generated.IsZero() {
		m.expires.Value = index.Expires.Sub(index.Generated).Round(time.Minute)
	}
	if index.Dates, err = m.dates(index); err != nil {
		return err
	}
	if err := m.write(env, index, keys); err != nil {
		return err
	}
	if len(keys) == 0 {
		env.Infof("Under TUF, clients see the change only after `kubepkg tuf publish`.")
	}
	return nil
}

func newYankCmd(env *app.Env) *cobra.Command {
	var m marking
	var reason string
	var build int32
	cmd := &cobra.Command{
		Use:     "yank INDEX NAME@VERSION --reason TEXT",
		Short:   "Withdraw a version, except for locks and clusters that run it",
		Example: `  kubepkg repo yank site/index.yaml shop@2.1.0 --reason "it loses orders" --sign-key release.key`,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, version, _ := strings.Cut(args[1], "@")
			if _, err := api.ParseVersion(version); err != nil {
				return app.Usagef("name one version, as in %s@1.2.3", name)
			}
			if err := m.checkReason(reason); err != nil {
				return err
			}
			var only *int32
			if cmd.Flags().Changed("build") {
				only = &build
			}
			if err := m.edit(env, args[0], func(index *repo.Index) error { return index.Yank(name, version, only, reason) }); err != nil {
				return err
			}
			env.Infof("%s %s is %s.", name, repo.Label(version, build), map[bool]string{false: "withdrawn", true: "offered again"}[m.undo])
			return nil
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "the `text` that says why")
	cmd.Flags().Int32Var(&build, "build", 0, "withdraw only the build with this `number` (default all)")
	return m.add(cmd, "offer the version again")
}

func newDeprecateCmd(env *app.Env) *cobra.Command {
	var m marking
	var reason string
	cmd := &cobra.Command{
		Use:     "deprecate INDEX NAME --reason TEXT",
		Short:   "Say that a package should no longer be used",
		Example: `  kubepkg repo deprecate site/index.yaml nginx --reason "use traefik" --sign-key release.key`,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := m.checkReason(reason); err != nil {
				return err
			}
			return m.edit(env, args[0], func(index *repo.Index) error { return index.Deprecate(args[1], reason) })
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "the `text` that says why, and what to use instead")
	return m.add(cmd, "remove the mark")
}

func newAdviseCmd(env *app.Env) *cobra.Command {
	var m marking
	var advisory notice.Advisory
	cmd := &cobra.Command{
		Use:   "advise INDEX NAME --id ID --affected CONSTRAINT --severity SEVERITY --summary TEXT",
		Short: "Publish an advisory about some versions of a package",
		Example: `  kubepkg repo advise site/index.yaml shop --id CVE-2026-1234 --affected ">=2.0 <2.1.1" \
      --severity high --summary "anyone can read orders" --sign-key release.key`,
		RunE: func(_ *cobra.Command, args []string) error {
			advisory.Severity = strings.ToLower(advisory.Severity)
			if err := checkAdvisory(advisory, m.undo); err != nil {
				return err
			}
			return m.edit(env, args[0], func(index *repo.Index) error {
				if m.undo {
					return index.Retract(args[1], advisory.ID)
				}
				affected, err := index.Advise(args[1], advisory)
				if len(affected) > 0 {
					env.Infof("%s affects %s %s.", advisory.ID, args[1], ui.Some(affected, 10))
				} else if err == nil {
					env.Warn(fmt.Sprintf("no version of %s in the index is %s", args[1], advisory.Affected))
				}
				return err
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&advisory.ID, "id", "", "its `name`, such as a CVE's; one that exists is replaced")
	flags.StringVar(&advisory.Affected, "affected", "", "a `constraint` on the versions that have the fault")
	flags.StringVar(&advisory.Severity, "severity", "", "its `severity`: "+strings.Join(notice.Severities, ", "))
	flags.StringVar(&advisory.Summary, "summary", "", "the `text` that says what is wrong")
	flags.StringVar(&advisory.URL, "url", "", "the `address` of a page with details")
	return m.add(cmd, "remove the advisory with that --id")
}

func checkAdvisory(a notice.Advisory, undo bool) error {
	_, unparsed := semver.NewConstraint(a.Affected)
	switch {
	case a.ID == "":
		return app.Usagef("--id must name the advisory")
	case undo && a != notice.Advisory{ID: a.ID}:
		return app.Usagef("--undo takes only --id")
	case undo:
	case unparsed != nil || strings.TrimSpace(a.Affected) == "":
		return app.Usagef(`--affected must be a version constraint, such as ">=2.0 <2.1.1"`)
	case !slices.Contains(notice.Severities, a.Severity):
		return app.Usagef("--severity must be one of %s", strings.Join(notice.Severities, ", "))
	case strings.TrimSpace(a.Summary) == "":
		return app.Usagef("--summary must say what is wrong")
	case a.URL != "" && !site.IsWebAddress(a.URL):
		return app.Usagef("--url must start with https:// or http://")
	}
	return nil
}
