// Package bundlecmd has the commands for air gaps, and those that describe the same content: sbom and scan.
package bundlecmd

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/inspect"
	"github.com/kubepkg/kubepkg/internal/bundle"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
	"github.com/kubepkg/kubepkg/internal/sbom"
)

// Commands returns bundle, sbom and scan.
func Commands(env *app.Env) []*cobra.Command {
	cmd := &cobra.Command{Use: "bundle", Short: "Carry packages, charts and images across an air gap in one file", GroupID: app.GroupClusters}
	cmd.AddCommand(newCreateCmd(env), newInspectCmd(env), newVerifyCmd(env), newImportCmd(env))
	return []*cobra.Command{cmd, newSBOMCmd(env), newScanCmd(env)}
}

// requestFlags turn requests into the packages of an empty cluster.
type requestFlags struct {
	sources  app.SourceFlags
	variants app.Variants
	apis     []string
}

func (f *requestFlags) add(cmd *cobra.Command, env *app.Env) {
	f.sources.Add(cmd)
	f.variants.Add(cmd)
	cmd.Flags().StringSliceVar(&f.apis, "assume-api", nil, "assume that the cluster serves this `GROUP/VERSION`, so that no package need provide it (repeatable)")
	cmd.ValidArgsFunction = env.CompletePackages(&f.sources)
}

func (f *requestFlags) served() map[string]bool {
	apis := map[string]bool{}
	for _, served := range append(inspect.BuiltInAPIs(), f.apis...) {
		apis[strings.TrimPrefix(served, "api:")] = true
	}
	return apis
}

// solve returns a Set for the caller to close.
func (f *requestFlags) solve(ctx context.Context, env *app.Env, requests []string) (*sources.Set, []sbom.Package, error) {
	if err := f.variants.Check(requests); err != nil {
		return nil, nil, err
	}
	problem := resolve.Problem{ServedAPIs: f.served()}
	for _, request := range requests {
		name, constraint, err := app.ParseRequest(request)
		if err != nil {
			return nil, nil, err
		}
		problem.Wants = append(problem.Wants, resolve.Want{Name: name, Constraint: constraint, Variant: f.variants.Of(name)})
	}
	set, err := env.Sources(ctx, &f.sources, false, func(o *sources.Options) { o.Fresh = true })
	if err != nil {
		return nil, nil, err
	}
	packages, warnings, err := sbom.Solve(ctx, set, problem)
	if err != nil {
		set.Close()
		return nil, nil, err
	}
	for _, warning := range warnings {
		env.Warn(warning)
	}
	return set, packages, nil
}

func newCreateCmd(env *app.Env) *cobra.Command {
	var flags requestFlags
	var ofPlatform platformFlags
	var output, since, from string
	var valuesFiles []string
	var o bundle.CreateOptions
	cmd := &cobra.Command{
		Use:   "create [REQUEST...] -o FILE",
		Short: "Put packages, with all that they need, into one tar",
		Long: `Create solves the request for an empty cluster. The tar holds the repositories' signed files,
the charts, the images with all their platforms and referrers, and an SBOM.
With SOURCE_DATE_EPOCH set, the same input gives the same bytes.

Without a request it takes one environment of a platform file: its locked charts, its local
content, its own files and the images that it renders, under an index that --sign-key signs.`,
		Example: "  kubepkg bundle create platform -o platform.tar\n  kubepkg bundle create platform -o update.tar --since platform.tar\n  kubepkg bundle create --env production -o acme.tar --sign-key acme.key",
		Args:    ofPlatform.checkUsage,
		RunE: func(cmd *cobra.Command, requests []string) (err error) {
			switch {
			case output == "" || output == "-":
				return app.Usagef("-o must name the bundle's file")
			case flags.sources.Bundle != "":
				return app.Usagef("a bundle is made from repositories; to leave out what an earlier one has, use --since")
			}
			for _, image := range o.Images {
				if _, err := artifact.ParseImage(image); err != nil {
					return app.Usagef("--image: %w", err)
				}
			}
			if err := o.Platforms.Check(); err != nil {
				return &app.UsageError{Err: err}
			}
			if o.Now, _, err = app.Now(); err != nil {
				return err
			}
			if since != "" {
				if o.Since, err = bundle.Open(since); err != nil {
					return hint.With(err, "--since names the bundle that was imported last")
				}
				defer o.Since.Close()
				if isSameFile(since, output) {
					return hint.With(app.Usagef("-o would overwrite %s with a bundle that lacks its layers", since), "write the update to another file")
				}
			}
			var running []resolve.Installed
			if from != "" {
				if running, err = readRunning(from, ofPlatform.Environment); err != nil {
					return err
				}
			}
			if o.Name, o.Warn = strings.Join(requests, " "), env.Warn; len(requests) == 0 {
				err = ofPlatform.solve(cmd.Context(), env, &flags, &o)
			} else {
				o.Sources, o.Packages, err = flags.solve(cmd.Context(), env, requests)
			}
			if err != nil {
				return err
			}
			defer o.Sources.Close()
			steps, err := bundle.Steps(cmd.Context(), o.Sources, o.Packages, resolve.Problem{Installed: running, ServedAPIs: flags.served()})
			if err != nil {
				return err
			}
			isCarried := func(in resolve.Installed) bool {
				return slices.ContainsFunc(o.Packages, func(p sbom.Package) bool { return p.Source.Name == in.Name })
			}
			if from != "" && !slices.ContainsFunc(running, isCarried) {
				env.Warn(from + " has none of the bundle's packages, so no intermediate versions are added")
			}
			for _, step := range steps {
				env.Infof("Taking %s %s too, as a step of the upgrade.", step.Source.Name, repo.Label(step.Source.Spec.Version, step.Source.Spec.Build))
			}
			o.Packages = append(o.Packages, steps...)
			if err := warnOfNotices(cmd.Context(), env, o); err != nil {
				return err
			}
			if err := giveValues(o.Packages, valuesFiles, env.Warn); err != nil {
				return err
			}
			return create(cmd.Context(), env, output, o)
		},
	}
	flags.add(cmd, env)
	ofPlatform.add(cmd)
	_ = cmd.Flags().MarkHidden("bundle")
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `file` to write")
	cmd.Flags().StringVar(&since, "since", "", "leave out what this earlier `bundle` has")
	cmd.Flags().StringVar(&from, "from", "", "also carry the versions that a cluster which runs this `lock` file must upgrade through")
	cmd.Flags().StringArrayVar(&o.Images, "image", nil, "carry this `image` too, such as the operator's, as an unpinned one (repeatable)")
	cmd.Flags().StringSliceVar((*[]string)(&o.Platforms), "platform", nil, "carry only the layers for this `OS/ARCH`; the images keep their digests (repeatable)")
	cmd.Flags().BoolVar(&o.NoReferrers, "no-referrers", false, "leave out the signatures and whatever else is attached to the images")
	cmd.Flags().StringArrayVar(&valuesFiles, "values", nil, "look for images in the charts as they render with the values in `[PACKAGE[/COMPONENT]:]FILE` (repeatable)")
	cmd.Flags().BoolVar(&o.PinnedOnly, "pinned-only", false, "leave out the images that charts render and no package pins")
	return cmd
}

// warnOfNotices tells of advisories before the versions cross an air gap, where they are hard to replace.
func warnOfNotices(ctx context.Context, env *app.Env, o bundle.CreateOptions) error {
	for _, p := range o.Packages {
		published, err := o.Sources.Publication(ctx, p.Source)
		if err != nil {
			return err
		}
		for _, notice := range published.About(intent.VersionOf(p.Source)) {
			env.Warn(fmt.Sprintf("%s %s: %s", p.Source.Name, p.Source.Spec.Version, notice))
		}
	}
	return nil
}

func create(ctx context.Context, env *app.Env, output string, o bundle.CreateOptions) error {
	meter := newMeter(env.Err, "writing")
	o.Meter = meter
	lacking, err := bundle.Create(ctx, output, o)
	if meter.Close(); err != nil {
		return err
	}
	made, err := bundle.Open(output)
	if err != nil {
		return err
	}
	defer made.Close()
	env.Out.Printf("Wrote %s (%s): %s, %s, %s\n", ui.Line(output), size(made.Size),
		ui.Count(len(made.Packages), "package"), ui.Count(len(made.Charts)+len(made.Trees), "chart"), ui.Count(len(made.Images), "image"))
	noteUnpinned(env, len(slices.DeleteFunc(slices.Clone(made.Images), func(image bundle.Image) bool { return image.Pinned })))
	if err := suggestTrust(ctx, env, o.Sources, made.Repositories); err != nil {
		return err
	}
	if len(lacking) > 0 {
		env.Out.Printf("The bundle lacks %s: %s\n", ui.Count(len(lacking), "unpinned image"), ui.Line(ui.Some(lacking, 5)))
	}
	return nil
}

// suggestTrust tells the names and the order that --trust needs inside.
func suggestTrust(ctx context.Context, env *app.Env, set *sources.Set, repositories []bundle.Repository) error {
	if len(repositories) == 1 {
		return nil
	}
	stack, err := set.Stack(ctx)
	if err != nil {
		return err
	}
	var flags []string
	for _, r := range repositories {
		layer, _ := stack.Layer(r.Name)
		if layer.Trust.Mode == trust.ModeUnsigned {
			return nil
		}
		for _, flag := range trustFlags[layer.Trust.Mode] {
			flags = append(flags, "--trust "+r.Name+":"+flag)
		}
	}
	env.Infof("When you import the bundle, give each repository its own keys: %s", strings.Join(flags, " "))
	return nil
}

func isSameFile(one, other string) bool {
	a, errA := os.Stat(one)
	b, errB := os.Stat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}
