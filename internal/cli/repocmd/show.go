package repocmd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

type showReport struct {
	Name       string `json:"name"`
	Repository string `json:"repository"`
	// Chart is where the chart of a package comes from that is made of one.
	Chart       string `json:"chart,omitempty"`
	Description string `json:"description,omitempty"`
	Home        string `json:"home,omitempty"`
	Digest      string `json:"digest"`
	Signed      bool   `json:"signed"`
	// Installed is the version that the cluster runs. It is not looked up for --repo or --bundle.
	Installed string `json:"installed,omitempty"`
	// Versions are all that the repository offers, newest first.
	Versions []string `json:"versions"`
	// Others are the other repositories that have the name.
	Others []string `json:"otherRepositories,omitempty"`
	api.PackageSourceSpec
	// Withdrawn are those of Versions that are no longer chosen.
	Withdrawn   []string                   `json:"withdrawn,omitempty"`
	Notes       string                     `json:"notes,omitempty"`
	UpgradeFrom string                     `json:"upgradeFrom,omitempty"`
	Notices     []notice.Notice            `json:"notices,omitempty"`
	Values      map[string]json.RawMessage `json:"values,omitempty"`
}

type showOptions struct {
	flags                        app.SourceFlags
	format                       app.Format
	values                       bool
	variant, repository, compare string
}

func newShowCmd(env *app.Env) *cobra.Command {
	var o showOptions
	cmd := &cobra.Command{
		Use:               "show (NAME | CHART)[@CONSTRAINT]",
		Aliases:           []string{"info"},
		Short:             "Show a package's versions, requirements, permissions and values",
		GroupID:           app.GroupInspect,
		Example:           "  kubepkg show cert-manager\n  kubepkg show cert-manager@~1.19 --values > values.yaml\n  kubepkg show jetstack/cert-manager --values --compare 1.19.3",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: env.CompletePackages(&o.flags),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), env, args[0]) },
	}
	o.flags.Add(cmd)
	app.AddOutput(cmd, &o.format)
	cmd.Flags().BoolVar(&o.values, "values", false, "print the default values of the package's charts")
	cmd.Flags().StringVar(&o.compare, "compare", "", "with --values, list the defaults that differ from those of this `version`")
	cmd.Flags().StringVar(&o.variant, "variant", "", "show only the variant with this `name`")
	cmd.Flags().StringVar(&o.repository, "repository", "", "look in the repository with this `name`, even if a higher one has the package")
	return cmd
}

func (o *showOptions) run(ctx context.Context, env *app.Env, request string) error {
	if _, err := semver.NewConstraint(o.compare); o.compare != "" && (err != nil || !o.values) {
		return app.Usagef("--compare takes a version or a constraint, and goes with --values")
	}
	from, err := o.open(ctx, env, request)
	if err != nil {
		return err
	}
	defer from.set.Close()
	name := from.want.Name
	report, source, err := describe(ctx, from.catalog, name, from.want.Constraint, o.repository)
	if err != nil {
		return err
	}
	if !o.flags.AdHoc() && !o.flags.OnlyCharts {
		report.Installed = installedVersion(ctx, env, name)
	}
	published, err := from.set.Publication(ctx, source)
	if err != nil {
		return err
	}
	report.Notices = published.About(intent.VersionOf(source))
	variant := source.Spec.Variant(o.variant)
	if variant == nil && (o.values || o.variant != "") {
		var variants []string
		for _, v := range source.Spec.Variants {
			variants = append(variants, v.Name)
		}
		return hint.With(fmt.Errorf("%s has no variant %q", name, cmp.Or(o.variant, api.DefaultVariant)),
			"choose one of %s with --variant", strings.Join(variants, ", "))
	}
	if o.variant != "" {
		report.Variants = []api.Variant{*variant}
	}
	if !o.values {
		return app.Report(env, o.format, report, func() { printPackage(env.Out, report) })
	}
	var text bytes.Buffer
	if report.Values, err = defaultValues(ctx, from.set, source, variant, &text); err != nil {
		return err
	}
	if o.compare != "" {
		return o.compareValues(ctx, env, from, report)
	}
	if len(report.Values) == 0 {
		env.Infof("%s has no charts of its own, and so no values.", name)
	}
	return app.Report(env, o.format, report, func() { env.Out.Printf("%s", ui.Text(strings.ReplaceAll(text.String(), "\r\n", "\n"))) })
}

// shown is where show finds a package.
type shown struct {
	set     *sources.Set
	catalog intent.Catalog
	want    intent.Want
}

// open needs no consent for a chart, since it runs no template and stores nothing.
func (o *showOptions) open(ctx context.Context, env *app.Env, request string) (from shown, err error) {
	named := &app.ChartFlags{ReadsOnly: true}
	if o.flags.OnlyCharts = platform.IsReference(request); o.flags.OnlyCharts {
		named.Ask(request, intent.Want{})
	} else if from.want.Name, from.want.Constraint, err = app.ParseRequest(request); err != nil {
		return from, err
	}
	o.flags.TakesCharts = o.flags.OnlyCharts
	if from.set, err = env.Sources(ctx, &o.flags, false); err != nil {
		return from, err
	}
	charts, err := env.Charts(from.set, &o.flags, named)
	if err != nil {
		return from, err
	}
	if o.flags.OnlyCharts {
		var wants []intent.Want
		if from.catalog, wants, err = charts.Describe(ctx); err == nil {
			from.want = wants[0]
		}
		return from, err
	}
	if observed := o.withOwnChart(ctx, env, from.want.Name); observed != nil {
		from.catalog, from.want.Constraint = charts.Over(observed), cmp.Or(from.want.Constraint, observed.Record(from.want.Name).Running().Spec.Version)
		return from, nil
	}
	from.catalog = from.set
	stack, err := stackOf(ctx, from.set)
	if err != nil {
		return from, err
	}
	if _, known := stack.Layer(o.repository); !known && o.repository != "" {
		return from, hint.With(fmt.Errorf("there is no repository %q", o.repository), "see `kubepkg repo list`")
	}
	return from, nil
}

// withOwnChart returns the cluster's state if the package of a name was made of a chart, and nil otherwise.
func (o *showOptions) withOwnChart(ctx context.Context, env *app.Env, name string) *state.State {
	if o.flags.AdHoc() || o.repository != "" {
		return nil
	}
	var source api.PackageSource
	on, err := env.Store()
	if err != nil || on.Client.Get(ctx, types.NamespacedName{Name: name}, &source) != nil || source.OwnChart() == nil {
		return nil
	}
	if observed, err := observe.Records(ctx, on); err == nil && observed.Record(name).Running() != nil {
		return observed
	}
	return nil
}

// installedVersion is "" also for a user who may read Repositories and not Packages.
func installedVersion(ctx context.Context, env *app.Env, name string) string {
	var installed api.Package
	if s, err := env.Store(); err != nil || s.Client.Get(ctx, types.NamespacedName{Name: name}, &installed) != nil {
		return ""
	}
	return installed.Status.Version
}

func describe(ctx context.Context, set intent.Catalog, name, constraint, repository string) (*showReport, *api.PackageSource, error) {
	offer, err := set.Versions(ctx, name, repository)
	if err != nil {
		return nil, nil, err
	}
	if offer.Repository == "" {
		known, err := set.Names(ctx)
		err = errors.Join(err, hint.With(fmt.Errorf("there is no package %q", name), "`kubepkg search` lists the available packages"))
		return nil, nil, hint.With(err, "%s", hint.DidYouMean(name, known))
	}
	report := &showReport{Name: name, Repository: offer.Repository}
	for _, candidate := range offer.Candidates {
		report.Versions = append(report.Versions, repo.Label(candidate.Version, candidate.Build))
		if candidate.Withdrawn != "" {
			report.Withdrawn = append(report.Withdrawn, repo.Label(candidate.Version, candidate.Build))
		}
	}
	for _, shadow := range offer.Shadowed {
		report.Others = append(report.Others, shadow.Repository)
	}
	admitted := func(constraint string) int {
		isAdmitted := func(c resolve.Candidate) bool { return resolve.Admits(constraint, c.Version) }
		if i := slices.IndexFunc(offer.Candidates, func(c resolve.Candidate) bool { return isAdmitted(c) && c.Withdrawn == "" }); i >= 0 {
			return i
		}
		return slices.IndexFunc(offer.Candidates, isAdmitted)
	}
	i := admitted(constraint)
	if release := admitted("*"); constraint == "" && release >= 0 {
		i = release
	}
	if i < 0 {
		return nil, nil, hint.With(fmt.Errorf("no version of %s matches %q", name, constraint), "repository %s has %s", offer.Repository, ui.Some(report.Versions, maxVersions))
	}
	source, err := set.Source(ctx, offer.Candidates[i])
	if err != nil {
		return nil, nil, err
	}
	report.PackageSourceSpec, report.Digest, report.Signed = source.Spec, offer.Candidates[i].Digest, source.Annotations[api.AnnotationUnsigned] == ""
	if source.OwnChart() != nil {
		report.Chart = source.ChartLocation()
		report.Digest, _ = api.SpecDigest(&source.Spec) // The candidate's is from before the chart was fetched.
	}
	report.Notes, report.UpgradeFrom = offer.Candidates[i].Notes, offer.Candidates[i].UpgradeFrom
	report.Description, report.Home = source.Annotations[api.AnnotationDescription], source.Annotations[api.AnnotationHome]
	return report, source, nil
}

// defaultValues also writes each values.yaml to text, with its comments.
func defaultValues(ctx context.Context, set *sources.Set, source *api.PackageSource, variant *api.Variant, text *bytes.Buffer) (map[string]json.RawMessage, error) {
	components, err := variant.OrderedComponents()
	if err != nil {
		return nil, err
	}
	client, err := set.Fetcher(ctx, source)
	if err != nil {
		return nil, err
	}
	values := map[string]json.RawMessage{}
	for _, component := range components {
		loaded, err := content.Chart(ctx, client, &source.Spec, variant, component)
		if err != nil {
			return nil, err
		}
		defaults, err := chart.ReadDefaults(loaded.Values())
		if err == nil {
			values[component.Name], err = json.Marshal(defaults)
		}
		if err != nil {
			return nil, fmt.Errorf("the values of component %s: %w", component.Name, err)
		}
		if len(components) > 1 {
			fmt.Fprintf(text, "---\n# component: %s\n", ui.Line(component.Name))
		}
		if text.Write(loaded.Values()); text.Len() > 0 && !bytes.HasSuffix(text.Bytes(), []byte("\n")) {
			text.WriteByte('\n')
		}
	}
	return values, nil
}
