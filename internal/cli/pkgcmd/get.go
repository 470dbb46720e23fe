package pkgcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/inspect"
)

func newGetCmd(env *app.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get",
		Short: "Print the values, objects, notes or hooks of an installed package",
		Long: `Print what a package's releases were given and have made, as their records have it.
The data of Secrets, and values that came from Secrets, are hidden.`,
		Example: "  kubepkg get values shop\n  kubepkg get manifest shop --revision 3",
		GroupID: app.GroupInspect,
	}
	var all bool
	values := newGetter(env, "values", "Print the values that a package's charts were given", func(c inspect.Content) map[string]any {
		if all {
			return c.AllValues
		}
		return c.Values
	}, yamlText)
	values.Flags().BoolVarP(&all, "all", "a", false, "include the chart's default values")
	cmd.AddCommand(values,
		newGetter(env, "manifest", "Print the objects of a package's releases", func(c inspect.Content) []map[string]any { return fieldsOf(c.Objects) }, documentsText),
		newGetter(env, "notes", "Print the notes of a package's charts", func(c inspect.Content) string { return c.Notes }, notesText),
		newGetter(env, "hooks", "Print the hooks and the tests of a package's charts", func(c inspect.Content) []map[string]any { return fieldsOf(c.Hooks) }, documentsText),
	)
	return cmd
}

// getter is what the subcommands of get share.
type getter struct {
	revision  int64
	component string
	format    app.Format
}

// newGetter prints one part of each release. That of a single release stands alone, as Helm prints it, and several are named.
func newGetter[T any](env *app.Env, name, short string, part func(inspect.Content) T, text func(T) (string, error)) *cobra.Command {
	var g getter
	cmd := &cobra.Command{
		Use:               name + " NAME",
		Short:             short,
		Example:           fmt.Sprintf("  kubepkg get %s shop\n  kubepkg get %[1]s shop --component web --revision 3", name),
		Args:              onePackage,
		ValidArgsFunction: env.CompleteInstalled,
		RunE: func(cmd *cobra.Command, args []string) error {
			contents, err := g.read(cmd.Context(), env, args[0])
			if err != nil {
				return err
			}
			parts, texts := map[string]T{}, make([]string, len(contents))
			for i, content := range contents {
				parts[content.Component] = part(content)
				if texts[i], err = text(parts[content.Component]); err != nil {
					return err
				}
				if len(contents) > 1 {
					texts[i] = fmt.Sprintf("---\n# component: %s\n%s", content.Component, strings.TrimPrefix(texts[i], "---\n"))
				}
			}
			printText := func() {
				if env.Out.Printf("%s", ui.Text(strings.Join(texts, ""))); slices.Equal(texts, []string{""}) {
					env.Infof("%s has no %s.", args[0], name)
				}
			}
			if len(contents) == 1 {
				return app.Report(env, g.format, parts[contents[0].Component], printText)
			}
			return app.Report(env, g.format, parts, printText)
		},
	}
	cmd.Flags().Int64Var(&g.revision, "revision", 0, "the `number` of the revision, as history shows it (default the one that runs)")
	cmd.Flags().StringVar(&g.component, "component", "", "print only the component with this `name`")
	app.AddOutput(cmd, &g.format)
	return cmd
}

func (g *getter) read(ctx context.Context, env *app.Env, name string) ([]inspect.Content, error) {
	p, err := findInstalled(ctx, env, name)
	if err != nil {
		return nil, err
	}
	contents, err := inspect.ReadContent(ctx, p.store, p.state.Settings, p.record, g.revision)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, content := range contents {
		names = append(names, content.Component)
	}
	switch i := slices.Index(names, g.component); {
	case len(names) == 0:
		env.Infof("%s has no charts of its own.", name)
	case i >= 0:
		return contents[i : i+1], nil
	case g.component != "":
		return nil, hint.With(fmt.Errorf("%s has no component %q", name, g.component), "its components are %s", strings.Join(names, ", "))
	}
	return contents, nil
}

func fieldsOf(objects []*unstructured.Unstructured) []map[string]any {
	all := make([]map[string]any, len(objects))
	for i, obj := range objects {
		all[i] = obj.Object
	}
	return all
}

func yamlText(fields map[string]any) (string, error) {
	text, err := yamlfile.Marshal(fields)
	return string(text), err
}

func documentsText(objects []map[string]any) (string, error) {
	var all strings.Builder
	for _, fields := range objects {
		text, err := yamlText(fields)
		if err != nil {
			return "", err
		}
		all.WriteString("---\n" + text)
	}
	return all.String(), nil
}

func notesText(notes string) (string, error) {
	if notes = strings.Trim(notes, "\n"); notes == "" {
		return "", nil
	}
	return notes + "\n", nil
}
