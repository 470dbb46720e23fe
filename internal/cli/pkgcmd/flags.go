package pkgcmd

import (
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install/content/values/edit"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/platform"
)

// planFlags are those of every command that solves.
type planFlags struct {
	sources  app.SourceFlags
	settings state.SettingsChange
	strict   bool
	disposal api.Disposal
	options  api.RunOptions
	wait     api.WaitMode
	prePull  *bool
}

func (f *planFlags) add(cmd *cobra.Command) {
	f.sources.Add(cmd)
	app.AddSettings(cmd, &f.settings)
	app.AddStrictPermissions(cmd, &f.settings, func(strict bool) { f.strict = strict },
		"refuse a package whose charts grant more than it declares; =always is saved in the cluster, and =never clears it")
	addDeleteData(cmd, &f.disposal)
	addPlanOptions(cmd, &f.options)
}

func addDeleteData(cmd *cobra.Command, disposal *api.Disposal) {
	addDisposal(cmd, disposal, api.DeleteData, "delete the data that the named packages no longer have, and their leftovers")
}

// addDisposal declares the flag that has a disposal's name.
func addDisposal(cmd *cobra.Command, disposal *api.Disposal, of api.Disposal, usage string) {
	cmd.Flags().VarPF(&disposalFlag{chosen: disposal, of: of}, string(of), "", usage).NoOptDefVal = "true"
}

// disposalFlag is a switch that chooses one disposal, and refuses to replace another.
type disposalFlag struct {
	chosen *api.Disposal
	of     api.Disposal
}

func (f *disposalFlag) String() string   { return strconv.FormatBool(*f.chosen == f.of) }
func (f *disposalFlag) Type() string     { return "bool" }
func (f *disposalFlag) IsBoolFlag() bool { return true }

func (f *disposalFlag) Set(value string) error {
	switch on, err := strconv.ParseBool(value); {
	case err != nil:
		return err
	case on && *f.chosen != "" && *f.chosen != f.of:
		return fmt.Errorf("it cannot go with --%s", *f.chosen)
	case on:
		*f.chosen = f.of
	case *f.chosen == f.of:
		*f.chosen = ""
	}
	return nil
}

func (f *planFlags) request() intent.Request {
	settings := f.settings
	settings.Mirror = f.sources.Mirror
	return intent.Request{Settings: settings, StrictPermissions: f.strict, Disposal: f.disposal, Options: f.options, Wait: f.wait, PrePull: f.prePull}
}

// wantFlags shape the packages that are named on the command line.
type wantFlags struct {
	repository, namespace string
	variants              app.Variants
	charts                app.ChartFlags
	values                edit.Edit
}

func (f *wantFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.variants.Add(cmd)
	flags.StringVar(&f.repository, "repository", "", "take the named packages only from the repository with this `name`")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the `namespace` of the named packages' releases; saved (a chart defaults to the kubeconfig context's namespace)")
	f.charts.Add(cmd)
	app.AddValues(cmd, &f.values, "[COMPONENT:]")
	flags.StringArrayVar(&f.values.Patches, "patch", nil, "keep the patches in `[COMPONENT:]FILE` in the Package, in place of those from a file of that name (repeatable)")
	flags.StringArrayVar(&f.values.Unpatch, "unpatch", nil, "remove the patches that came from `[COMPONENT:]FILE`, or all of them with \"all\" (repeatable)")
}

// wants leaves the requests for charts with f.charts, since their names are not known before they are read.
func (f *wantFlags) wants(requests []string) ([]intent.Want, error) {
	if !f.values.Empty() && len(requests) > 1 {
		return nil, app.Usagef("values and patches can be given for one package only, and %d are named", len(requests))
	}
	if f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0 {
		return nil, app.Usagef("%q is not a namespace: use at most 63 lowercase letters, digits and '-'", f.namespace)
	}
	var wants []intent.Want
	for _, request := range requests {
		want := intent.Want{Repository: f.repository, Namespace: f.namespace}
		if !f.values.Empty() {
			f.values.Stdin = os.Stdin
			want.Values = &f.values
		}
		if platform.IsReference(request) {
			if f.variants.Of(request)+f.repository != "" {
				return nil, app.Usagef("--variant and --repository are for a repository's packages, and a chart is named")
			}
			f.charts.Ask(request, want)
			continue
		}
		var err error
		if want.Name, want.Constraint, err = app.ParseRequest(request); err != nil {
			return nil, err
		}
		want.Variant = f.variants.Of(want.Name)
		wants = append(wants, want)
	}
	return wants, f.variants.Check(requests)
}

// needsPackages refuses a command line that names none.
func needsPackages(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%s needs the name of a package", cmd.Name())
	}
	return nil
}

// onePackage refuses a command line that names none, or several.
func onePackage(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("%s takes one package, and %d are named", cmd.Name(), len(args))
	}
	return needsPackages(cmd, args)
}
