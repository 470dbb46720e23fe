package repocmd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
)

// comparison is the JSON of show --values --compare. Its keys are a contract.
type comparison struct {
	Name    string          `json:"name"`
	From    string          `json:"from"`
	To      string          `json:"to"`
	Changes []defaultChange `json:"changes"`
}

// defaultChange has no From for a key that is new, and no To for one that is gone.
type defaultChange struct {
	Component string          `json:"component"`
	Path      string          `json:"path"`
	From      json.RawMessage `json:"from,omitempty"`
	To        json.RawMessage `json:"to,omitempty"`
}

func (o *showOptions) compareValues(ctx context.Context, env *app.Env, from shown, now *showReport) error {
	was, source, err := describe(ctx, from.catalog, now.Name, o.compare, o.repository)
	if err != nil {
		return err
	}
	variant := source.Spec.Variant(o.variant)
	if variant == nil {
		return fmt.Errorf("%s %s has no variant %q", now.Name, was.Version, cmp.Or(o.variant, api.DefaultVariant))
	}
	if was.Values, err = defaultValues(ctx, from.set, source, variant, &bytes.Buffer{}); err != nil {
		return err
	}
	found := comparison{Name: now.Name, From: was.Version, To: now.Version, Changes: []defaultChange{}}
	components := keysOfBoth(was.Values, now.Values)
	for _, component := range components {
		found.Changes = append(found.Changes, changedDefaults(component, "", was.Values[component], now.Values[component])...)
	}
	return app.Report(env, o.format, found, func() { printComparison(env.Out, found, len(components) > 1) })
}

func keysOfBoth(a, b map[string]json.RawMessage) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))))))
}

// changedDefaults goes down to single values. A list is one value, since a user can only replace it whole.
func changedDefaults(component, path string, was, now json.RawMessage) (changes []defaultChange) {
	var before, after map[string]json.RawMessage
	isMap := func(raw json.RawMessage, into *map[string]json.RawMessage) bool {
		return raw == nil || json.Unmarshal(raw, into) == nil
	}
	if bytes.Equal(was, now) {
		return nil
	}
	if !isMap(was, &before) || !isMap(now, &after) || len(before)+len(after) == 0 {
		return []defaultChange{{Component: component, Path: path, From: was, To: now}}
	}
	for _, key := range keysOfBoth(before, after) {
		below := strings.TrimPrefix(path+"."+strings.ReplaceAll(key, ".", `\.`), ".")
		changes = append(changes, changedDefaults(component, below, before[key], after[key])...)
	}
	return changes
}

func printComparison(out *ui.Stream, found comparison, namesComponents bool) {
	if len(found.Changes) == 0 {
		out.Printf("%s has the same defaults in %s and %s.\n", found.Name, ui.Line(found.From), ui.Line(found.To))
		return
	}
	out.Printf("%s\n", out.Paint(ui.Bold, ui.Line(fmt.Sprintf("Defaults of %s, %s → %s", found.Name, found.From, found.To))))
	for _, change := range found.Changes {
		path := change.Path
		if namesComponents {
			path = change.Component + ":" + path
		}
		style, line := ui.Yellow, fmt.Sprintf("~ %s: %s → %s", path, change.From, change.To)
		if change.From == nil {
			style, line = ui.Green, fmt.Sprintf("+ %s: %s", path, change.To)
		} else if change.To == nil {
			style, line = ui.Red, fmt.Sprintf("- %s: %s", path, change.From)
		}
		out.Printf("  %s\n", out.Paint(style, ui.Line(line)))
	}
}
