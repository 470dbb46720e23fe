package pkgcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v2"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/conceal"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/platform"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

type templateCommand struct {
	env      *app.Env
	sources  app.SourceFlags
	platform app.PlatformFlags
	named    wantFlags
}

func newTemplateCmd(env *app.Env) *cobra.Command {
	t := &templateCommand{env: env}
	cmd := &cobra.Command{
		Use:   "template [NAME... | CHART]",
		Short: "Print the objects of a platform or a chart, with no cluster",
		Long: `Print the objects that the packages of a platform file render to, with their hooks and CRDs.
No cluster is asked, so a lookup finds nothing. The data of Secrets and all that is decrypted is blanked.

With a chart, -f and the flags of install give its values.`,
		Example: `  kubepkg template --env production
  kubepkg template shop -f platform/kubepkg.yaml
  kubepkg template ./charts/web -f values.yaml --set replicas=2`,
		GroupID: app.GroupPlatform,
	}
	t.named.add(cmd)
	forCharts := map[string]bool{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { forCharts[flag.Name] = true })
	cmd.Flags().Lookup("rollback-safe").Hidden = true
	cmd.Flags().Lookup("values").Usage = "the platform file or, for a chart, values in `[COMPONENT:]FILE` (repeatable)"
	cmd.Flags().StringVar(&t.platform.Path, "filename", "", "the platform `file` (default "+file.Name+")")
	t.platform.AddEnvironment(cmd)
	t.platform.AddLocked(cmd)
	t.platform.AddImagined(cmd)
	t.sources.Add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		files := t.named.values.Files
		if len(files) == 1 && t.platform.Path == "" && (len(args) == 0 || platform.Find(files[0]) != "") {
			t.platform.Path = files[0]
			delete(forCharts, "values")
		}
		isRequest := slices.ContainsFunc(args, platform.IsReference) || len(args) > 0 && t.platform.Path == "" && t.sources.AdHoc() && platform.Find("") == ""
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if flag.Name == "rollback-safe" {
				err = app.Usagef("--rollback-safe makes no difference to what a chart renders")
			} else if !isRequest && forCharts[flag.Name] {
				err = app.Usagef("--%s is for a chart that is named; a platform has that in its file", flag.Name)
			}
		})
		switch {
		case err != nil:
			return err
		case !isRequest:
			return t.ofPlatform(cmd.Context(), args)
		case t.platform.Path+t.platform.Environment != "" || t.platform.Locked:
			return app.Usagef("template takes either a chart, or a platform file with its flags")
		}
		return t.ofRequest(cmd.Context(), args)
	}
	return cmd
}

func (t *templateCommand) ofPlatform(ctx context.Context, names []string) error {
	read, err := t.env.ReadPlatform(ctx, &t.platform, &t.sources)
	if err != nil {
		return err
	}
	session, planned, err := t.env.ImaginePlatform(ctx, read, &t.platform, &t.sources, func(run *platform.Run) {
		// Only the whole solution has a dependency.
		if !slices.ContainsFunc(names, func(name string) bool { return run.Entries[name] == nil }) {
			run.Only = names
		}
	})
	if err != nil {
		return err
	}
	defer session.Set.Close()
	for _, name := range names {
		if !slices.Contains(planned.Packages(), name) {
			return hint.With(fmt.Errorf("the environment %s has no package %s that is switched on", session.Environment, name), "%s", hint.DidYouMean(name, planned.Packages()))
		}
	}
	planned.Changes = slices.DeleteFunc(planned.Changes, func(c *plan.Change) bool { return len(names) > 0 && !slices.Contains(names, c.Package) })
	return t.print(planned)
}

func (t *templateCommand) ofRequest(ctx context.Context, requests []string) error {
	wants, err := t.named.wants(requests)
	if err != nil {
		return err
	}
	t.sources.OnlyCharts = true
	engine, done, err := openEngine(ctx, t.env, &t.sources, &t.named.charts, false)
	if err != nil {
		return err
	}
	defer done()
	if engine.Imagined, err = t.platform.Imagined(); err != nil {
		return err
	}
	planned, err := engine.Plan(ctx, intent.Request{Wants: wants})
	if err != nil {
		return err
	}
	return t.print(planned)
}

func (t *templateCommand) print(planned *plan.Plan) error {
	for _, warning := range planned.AllWarnings() {
		t.env.Warn(warning)
	}
	if err := planned.Err(); err != nil {
		return err
	}
	texts := make([]strings.Builder, len(planned.Changes))
	if err := kube.Each(planned.Changes, func(i int, change *plan.Change) error {
		for _, step := range change.Steps {
			objects, secrets := slices.Concat(step.Rendered.CRDs, step.Rendered.Objects, step.Rendered.Hooks), conceal.New(planned.Redactor)
			secrets.AddData(objects...)
			for _, obj := range objects {
				// An object has only plain values, so it needs no way through JSON, which would take most of the time.
				text, err := yaml.Marshal(secrets.Object(obj).Object)
				if err != nil {
					return err
				}
				fmt.Fprintf(&texts[i], "---\n# %s\n%s", change.Label(step.Name()), text)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	for i := range texts {
		t.env.Out.Printf("%s", ui.Text(texts[i].String()))
	}
	return nil
}
