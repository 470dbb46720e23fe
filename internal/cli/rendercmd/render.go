// Package rendercmd has the render command. Requests and flags go in, and the YAML of package render comes
// out. It writes nothing to a cluster.
package rendercmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install"
	"github.com/kubepkg/kubepkg/internal/install/backend/flux/compose"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/render"
)

var formats = []string{string(render.Flux), string(render.Argo), string(render.Helmfile)}

type options struct {
	render.Options
	sources  app.SourceFlags
	variants app.Variants
	output   string
	pin      bool
}

// Commands returns `render`.
func Commands(env *app.Env) []*cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "render NAME[@CONSTRAINT]... [--format flux|argo|helmfile]",
		Short: "Write packages and their order for Flux, Argo CD or helmfile",
		Long: `Render solves the request for an empty cluster, and writes its releases with their order
and passed values. It fetches no chart, and warns of what the other tool cannot express.

Sync waves order Argo CD's Applications only under a parent Application, and only if
Argo CD has a health check for Applications.`,
		Example: `  kubepkg render shop --format flux --pin -o clusters/prod/shop.yaml
  kubepkg render shop --format helmfile --repo ./sources --allow-unsigned`,
		GroupID:           app.GroupInspect,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: env.CompletePackages(&o.sources),
		RunE: func(cmd *cobra.Command, requests []string) error {
			switch {
			case !slices.Contains(formats, string(o.Format)):
				return app.Usagef("--format must be flux, argo or helmfile")
			case o.pin && o.Format != render.Flux:
				return app.Usagef("--pin needs --format flux")
			case o.FluxAccess != compose.Access{} && o.Format != render.Flux:
				return app.Usagef("--insecure, --secret-ref, --cert-secret-ref and --provider need --format flux")
			case !slices.Contains([]string{"", "aws", "azure", "gcp", "generic"}, o.FluxAccess.Provider):
				return app.Usagef("--provider must be aws, azure, gcp or generic")
			case o.ArgoPrune && o.Format != render.Argo:
				return app.Usagef("--prune needs --format argo")
			case o.Format != render.Argo && (cmd.Flags().Changed("argo-namespace") || cmd.Flags().Changed("argo-project")):
				return app.Usagef("--argo-namespace and --argo-project need --format argo")
			}
			return o.run(cmd.Context(), env, requests)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&o.Format), "format", string(render.Flux), "the `tool` to write for: flux, argo or helmfile")
	o.variants.Add(cmd)
	flags.StringVarP(&o.output, "output", "o", "", "the `file` to write (default standard output)")
	flags.BoolVar(&o.pin, "pin", false, "ask registries for each chart's manifest, check it against the index, and have Flux fetch it by digest")
	flags.BoolVar(&o.FluxAccess.PlainHTTP, "insecure", false, "have Flux reach every registry without TLS")
	flags.StringVar(&o.FluxAccess.Login, "secret-ref", "", "the `name` of the Secret with Flux's login, in each release's namespace")
	flags.StringVar(&o.FluxAccess.CA, "cert-secret-ref", "", "the `name` of the Secret with the servers' CA, in each release's namespace")
	flags.StringVar(&o.FluxAccess.Provider, "provider", "", "the `cloud` whose identity Flux logs in to registries with: aws, azure or gcp")
	flags.BoolVar(&o.ArgoPrune, "prune", false, "have Argo CD delete what a chart no longer renders, volume claims included")
	flags.StringVar(&o.ArgoNamespace, "argo-namespace", "argocd", "the `namespace` of the Applications")
	flags.StringVar(&o.ArgoProject, "argo-project", "default", "the `project` of the Applications")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	o.sources.Add(cmd)
	return []*cobra.Command{cmd}
}

func (o *options) run(ctx context.Context, env *app.Env, requests []string) error {
	if err := o.variants.Check(requests); err != nil {
		return err
	}
	var request intent.Request
	for _, text := range requests {
		name, constraint, err := app.ParseRequest(text)
		if err != nil {
			return err
		}
		request.Wants = append(request.Wants, intent.Want{Name: name, Constraint: constraint, Variant: o.variants.Of(name)})
	}
	set, err := env.Sources(ctx, &o.sources, false)
	if err != nil {
		return err
	}
	defer set.Close()
	planned, err := (&install.Engine{Sources: set, Charts: platform.New(set, platform.Options{})}).Plan(ctx, request)
	if err == nil {
		err = planned.Err()
	}
	if err != nil {
		return err
	}
	packages := make([]render.Package, len(planned.Changes))
	for i, change := range planned.Changes {
		if packages[i], err = o.packageOf(ctx, set, change); err != nil {
			return err
		}
	}
	o.Mirror = set.Artifacts().Mirror()
	text, warnings, err := render.Render(packages, o.Options)
	if err != nil {
		return err
	}
	for _, warning := range append(planned.AllWarnings(), warnings...) {
		env.Warn(warning)
	}
	return env.WriteOutput(o.output, text)
}

func (o *options) packageOf(ctx context.Context, set *sources.Set, change *plan.Change) (render.Package, error) {
	target := change.Target
	p := render.Package{Name: change.Package, Source: &target.Source.Spec, Variant: target.Variant, After: change.After, Passed: map[string][]byte{}}
	for component, passed := range target.Passed {
		p.Passed[component] = passed.Raw
	}
	client, err := set.Fetcher(ctx, target.Source)
	if err != nil {
		return p, err
	}
	if p.PlainHTTP = client.ReachesInPlain; o.pin {
		p.Pin = func(chart artifact.ChartRef) (*artifact.Pin, error) { return client.PinChart(ctx, chart) }
	}
	return p, nil
}
