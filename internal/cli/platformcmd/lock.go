package platformcmd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

type lockCommand struct {
	env             *app.Env
	flags           app.PlatformFlags
	sources         app.SourceFlags
	upgrade, latest bool
	names           []string
	read            *platform.Loaded
}

func newLockCmd(env *app.Env) *cobra.Command {
	l := &lockCommand{env: env}
	cmd := &cobra.Command{
		Use:   "lock [--upgrade [NAME...]] [--latest]",
		Short: "Solve a platform file and write its lock, with no cluster",
		Long: `Solve every environment of a platform file, or the one that --env names, and write the exact
versions and digests beside it. What is locked stays for as long as the file admits it.`,
		Example: `  kubepkg lock
  kubepkg lock --upgrade --env staging
  kubepkg lock --upgrade cert-manager --latest`,
		GroupID: app.GroupPlatform,
		RunE: func(cmd *cobra.Command, args []string) error {
			if l.names, l.upgrade = args, l.upgrade || l.latest; len(args) > 0 && !l.upgrade {
				return app.Usagef("packages are named only with --upgrade or --latest")
			}
			return l.run(cmd.Context())
		},
	}
	l.flags.AddFile(cmd)
	l.flags.AddEnvironment(cmd)
	l.flags.AddImagined(cmd)
	l.sources.Add(cmd)
	cmd.Flags().BoolVar(&l.upgrade, "upgrade", false, "take the newest versions that the file allows, of the named packages or of all")
	cmd.Flags().BoolVar(&l.latest, "latest", false, "take the newest versions, and edit the constraints in the file to allow them")
	return cmd
}

func (l *lockCommand) run(ctx context.Context) (err error) {
	l.flags.Path = cmp.Or(l.flags.Path, file.Name)
	if l.read, err = l.env.ReadPlatform(ctx, &l.flags, &l.sources); err != nil {
		return err
	}
	before, text := maps.Clone(l.read.Lock.Environments), l.read.Carried.File
	all := l.read.EnvironmentNames()
	if before[file.DefaultEnvironment] != nil && !slices.Contains(all, file.DefaultEnvironment) {
		all = append(all, file.DefaultEnvironment)
	}
	maps.DeleteFunc(l.read.Lock.Environments, func(name string, _ file.Pins) bool { return !slices.Contains(all, name) })
	chosen := all
	if l.flags.Environment != "" {
		chosen = []string{l.flags.Environment}
	}
	if err := l.checkNames(); err != nil {
		return err
	}
	edits := map[string]edit{}
	for _, environment := range chosen {
		if err := l.solve(ctx, environment, edits); err != nil {
			return err
		}
	}
	if len(edits) > 0 {
		// The new constraints may hold for other environments too.
		if text, err = l.applyEdits(ctx, text, edits, all); err != nil {
			return err
		}
		if err := rewrite(l.read.Path, text); err != nil {
			return err
		}
	}
	written, err := l.read.SaveLock()
	if err == nil {
		l.report(before, edits, written)
	}
	return err
}

func (l *lockCommand) checkNames() error {
	known := slices.Collect(maps.Keys(l.read.Packages))
	for _, environment := range l.read.Environments {
		known = slices.AppendSeq(known, maps.Keys(environment.Packages))
	}
	for _, pins := range l.read.Lock.Environments {
		known = slices.AppendSeq(known, maps.Keys(pins))
	}
	for _, name := range l.names {
		if !slices.Contains(known, name) {
			return hint.With(fmt.Errorf("neither %s nor its lock has a package %s", l.read.Path, name), "%s", hint.DidYouMean(name, known))
		}
	}
	return nil
}

// edit is a new constraint for the key at a path.
type edit struct {
	path     []string
	from, to string
}

// solve locks one environment. With --latest it adds to edits the constraints that are in the way.
func (l *lockCommand) solve(ctx context.Context, environment string, edits map[string]edit) error {
	flags, lifted := l.flags, map[string]edit{}
	flags.Environment = environment
	session, planned, err := l.env.ImaginePlatform(ctx, l.read, &flags, &l.sources, func(run *platform.Run) {
		run.Upgrade, run.UpgradeAll, run.Unrendered = l.names, l.upgrade && len(l.names) == 0, true
		for name, e := range run.Entries {
			// Only its objects show whether a chart brings an API that something requires.
			needsMore := slices.ContainsFunc(e.Needs, func(need api.Requirement) bool { return run.Entries[need.Package] == nil })
			run.Unrendered = run.Unrendered && e.IsOwn() && !needsMore
			if spec := &e.Object.Spec; l.latest && spec.Version != "" && (run.UpgradeAll || slices.Contains(l.names, name)) {
				lifted[name], spec.Version = edit{path: e.VersionKey(), from: spec.Version}, ""
			}
		}
	})
	if err != nil {
		if len(l.read.Environments) > 0 {
			return fmt.Errorf("environment %s: %w", environment, err)
		}
		return err
	}
	defer session.Set.Close()
	for _, warning := range planned.Warnings {
		l.env.Warn(warning)
	}
	pins := session.Solution(planned)
	l.read.Lock.Environments[environment] = pins
	for name, e := range lifted {
		if version := pins[name].Version; !resolve.Admits(e.from, version) {
			e.to = file.Widened(e.from, version)
			edits[strings.Join(e.path, ".")] = e
		}
	}
	return nil
}

// applyEdits returns the file's new text, and locks again what that has put out of date.
func (l *lockCommand) applyEdits(ctx context.Context, text []byte, edits map[string]edit, environments []string) (_ []byte, err error) {
	for _, key := range slices.Sorted(maps.Keys(edits)) {
		if text, err = yamlfile.Replace(l.read.Path, text, edits[key].path, edits[key].to); err != nil {
			return nil, err
		}
	}
	if l.read.File, _, err = file.Parse(l.read.Path, text); err != nil {
		return nil, err
	}
	l.upgrade, l.latest, l.names = false, false, nil
	for _, environment := range environments {
		if l.read.Lock.Environments[environment] != nil {
			if err := l.solve(ctx, environment, nil); err != nil {
				return nil, err
			}
		}
	}
	return text, nil
}

// rewrite keeps a file's mode, and a link to it.
func rewrite(path string, text []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, text, info.Mode().Perm())
}

func (l *lockCommand) report(before map[string]file.Pins, edits map[string]edit, written bool) {
	table := ui.NewTable("ENVIRONMENT", "PACKAGE", "WAS", "LOCKED")
	changed := false
	for _, environment := range slices.Sorted(maps.Keys(l.read.Lock.Environments)) {
		was, now := before[environment], l.read.Lock.Environments[environment]
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))))) {
			from, to := cmp.Or(was[name].Label(), "-"), cmp.Or(now[name].Label(), "-")
			if from == to {
				to += ", with other content"
			}
			if was[name].Digest != now[name].Digest {
				table.Row(environment, name, from, to)
				changed = true
			}
		}
	}
	if changed {
		table.Print(l.env.Out)
	}
	for _, environment := range slices.Sorted(maps.Keys(before)) {
		if l.read.Lock.Environments[environment] == nil {
			l.env.Infof("Removed the environment %s from the lock, since the file no longer has it.", environment)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(edits)) {
		l.env.Infof("Changed %s in %s from %s to %s.", key, l.read.Path, edits[key].from, edits[key].to)
	}
	if written {
		l.env.Infof("Wrote %s.", file.LockPath(l.read.Path))
	} else {
		l.env.Infof("%s is up to date.", file.LockPath(l.read.Path))
	}
}
