package bundlecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/build/inspect"
	"github.com/kubepkg/kubepkg/internal/bundle"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/sbom"
)

// platformFlags make a bundle of a platform file.
type platformFlags struct {
	app.PlatformFlags
	keyFiles, keyVariables []string
}

func (f *platformFlags) add(cmd *cobra.Command) {
	f.AddFile(cmd)
	f.AddEnvironment(cmd)
	f.AddLocked(cmd)
	f.AddImagined(cmd)
	cmd.Flags().StringArrayVar(&f.keyFiles, "sign-key", nil, "sign a platform's index with the private key in this `file` (repeatable)")
	cmd.Flags().StringArrayVar(&f.keyVariables, "sign-key-env", nil, "sign it with the private key in this environment `variable` (repeatable)")
}

func (f *platformFlags) checkUsage(cmd *cobra.Command, requests []string) error {
	for _, name := range []string{"filename", "env", "locked", "kube-version", "sign-key", "sign-key-env"} {
		if len(requests) > 0 && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for a platform file, and packages are named", name)
		}
	}
	switch {
	case len(requests) > 0:
	case len(f.keyFiles)+len(f.keyVariables) == 0:
		return errors.New("name the packages to bundle, or give --sign-key for a platform file; `kubepkg repo keygen NAME` makes a key")
	case cmd.Flags().Changed("variant"), cmd.Flags().Changed("values"):
		return errors.New("--variant and --values are for packages that are named; a platform has those in its file")
	}
	return nil
}

// solve gives the options the platform's packages, and one more that pins its files and its images.
func (f *platformFlags) solve(ctx context.Context, env *app.Env, request *requestFlags, o *bundle.CreateOptions) error {
	keys, err := app.ReadPrivateKeys(f.keyFiles, f.keyVariables)
	if err != nil {
		return err
	}
	read, err := env.ReadPlatform(ctx, &f.PlatformFlags, &request.sources)
	if err != nil {
		return err
	}
	f.APIs = request.apis
	session, planned, err := env.ImaginePlatform(ctx, read, &f.PlatformFlags, &request.sources, nil)
	if err != nil {
		return err
	}
	for _, warning := range planned.AllWarnings() {
		env.Warn(warning)
	}
	if err := planned.Err(); err != nil && !o.PinnedOnly {
		return hint.With(err, "a chart that does not render here hides its images; to name those yourself, pass --pinned-only and --image")
	}
	o.Sources, o.Name, o.Own = session.Set, session.Name, &bundle.OwnIndex{Name: session.Name + "/" + session.Environment, Keys: keys}
	for _, change := range planned.Changes {
		source := change.Target.Source.DeepCopy()
		source.Spec.Version = cmp.Or(source.Spec.Version, chart.ManifestsVersion)
		o.Packages = append(o.Packages, sbom.Package{Source: source, Variant: change.Target.Variant, Needs: change.After, Wanted: session.Entries[change.Package] != nil})
	}
	if !o.PinnedOnly {
		o.Images = append(o.Images, renderedImages(planned)...)
	}
	pinned, err := (&build.Builder{Client: session.Set.Artifacts()}).PinImages(ctx, o.Images)
	if o.Images = nil; err != nil {
		return hint.With(err, "to carry only the images that you name, pass --pinned-only and --image")
	}
	carried, lock := read.Carried, file.NewLock()
	carried.Environment, lock.Environments[session.Environment] = session.Environment, session.Solution(planned)
	if carried.Lock, err = lock.Marshal(); err != nil {
		return err
	}
	carrier, err := carried.Source(session.Set, pinned)
	o.Packages = append(o.Packages, sbom.Package{Source: carrier, Variant: carrier.Spec.Variants[0].Name})
	return err
}

// renderedImages are those that no package of the plan pins.
func renderedImages(planned *plan.Plan) []string {
	var objects inspect.Objects
	var pinned []string
	for _, change := range planned.Changes {
		pinned = append(pinned, change.Target.Source.Spec.Images...)
		for _, step := range change.Steps {
			if step.Rendered != nil {
				objects = slices.Concat(objects, step.Rendered.Objects, step.Rendered.Hooks)
			}
		}
	}
	return slices.DeleteFunc(images.Of(objects), images.PinsOf(pinned).Has)
}
