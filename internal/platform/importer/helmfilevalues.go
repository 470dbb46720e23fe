package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/adopt"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/helmchart"
	"github.com/kubepkg/kubepkg/internal/install/content/patch"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/platform/sops"
)

// reference starts a value that helmfile fetches from a store of secrets.
const reference = "ref+"

func isTemplate(item any) bool {
	path, _ := item.(string)
	return strings.HasSuffix(path, ".gotmpl")
}

// find gives the files that an entry of a release's list names. There are none if helmfile would pass over it.
func (d *declared) find(written string) ([]string, error) {
	place := file.Resolve(d.state.dir, d.ValuesPathPrefix+written)
	if _, err := os.Stat(place); err == nil {
		return []string{place}, nil
	}
	found, _ := filepath.Glob(place) // What is no pattern matches nothing.
	if len(found) == 0 && (d.MissingFileHandler == "" || d.MissingFileHandler == "Error") {
		return nil, fmt.Errorf("there is no file %s", place)
	}
	return found, nil
}

// renderTemplates has helmfile render the values files that are templates, and puts the results in their place. It leaves
// alone a release for which helmfile would fetch something.
func (h *helmfileImport) renderTemplates(ctx context.Context, environment string, releases []*declared) error {
	args, templated := []string{"--embed-values"}, map[*declared][]any{}
	for _, d := range releases {
		if !slices.ContainsFunc(d.Values, isTemplate) {
			continue
		}
		var existing []any
		fetches := false
		for i, item := range slices.Concat(d.Values, d.Secrets) {
			found := []string{""}
			if path, isPath := item.(string); isPath {
				var err error
				found, err = d.find(path)
				fetches = fetches || err != nil || len(found) > 1 || slices.ContainsFunc(found, func(place string) bool {
					text, _ := os.ReadFile(place) // It is read again later.
					return strings.Contains(string(text), reference)
				})
			}
			if len(found) > 0 && i < len(d.Values) {
				existing = append(existing, item)
			}
		}
		if selector := "name=" + d.Name; !fetches {
			if d.Namespace != "" {
				selector += ",namespace=" + d.Namespace
			}
			args, templated[d] = append(args, "--selector", selector), existing
		}
	}
	if len(templated) == 0 {
		return nil
	}
	states, err := h.build(ctx, environment, args...)
	for _, s := range states {
		for _, fields := range s.Releases {
			var embedded helmfileRelease
			if err := decode(fields, &embedded); err != nil {
				return err
			}
			for d, existing := range templated {
				if d.state.dir != s.dir || d.Name != embedded.Name || d.Namespace != embedded.Namespace || len(existing) != len(embedded.Values) {
					continue
				}
				for i, item := range existing {
					if isTemplate(item) {
						existing[i] = h.respell(d, fmt.Sprint(item), embedded.Values[i])
					}
				}
				d.Values = existing
			}
		}
	}
	return err
}

func (h *helmfileImport) respell(d *declared, written string, rendered any) any {
	found, _ := d.find(written)      // There is just one, or it would not have been rendered.
	text, _ := os.ReadFile(found[0]) // helmfile has just read it.
	reader := &spelling{template: string(yamlfile.Text(text))}
	respelt := reader.asHelmReads("", rendered)
	for _, key := range reader.unsure {
		h.notef(d.ref.String(), "in %s, %s is taken for text, and Helm may read it as a boolean; check it", written, key)
	}
	return respelt
}

// readLayers reads a list of paths and inline maps. It switches the package off if one is out of reach.
func (h *helmfileImport) readLayers(e *entry, d *declared, items []any, folder string) (layers []layer) {
	for _, item := range items {
		written, isPath := item.(string)
		if table, _ := item.(map[string]any); !isPath {
			layers = append(layers, layer{table: table})
			continue
		}
		found, err := d.find(written)
		if isTemplate(item) && len(found) > 0 {
			found, err = nil, fmt.Errorf("the template %s cannot be rendered without fetching something", written)
		}
		for _, place := range found {
			l := layer{path: folder + "/" + filepath.Base(place)}
			if inside, err := filepath.Rel(h.root, place); err == nil && filepath.IsLocal(inside) {
				l.path = filepath.ToSlash(inside)
			}
			if l.text, err = yamlfile.Read(place); err == nil {
				l.table, _, err = values.Parse(place, l.text)
			}
			if err != nil {
				break
			}
			layers = append(layers, l)
		}
		if err != nil {
			h.switchOff(e, "%v; add what that has by hand", err)
		}
	}
	return layers
}

// addValues gives an entry its layers without their secrets. local is its chart, or nil if that is not at hand.
func (h *helmfileImport) addValues(ctx context.Context, e *entry, d *declared, local *chart.Chart) error {
	layers, replaced := h.readLayers(e, d, d.Values, "values"), map[string]any{}
	for _, l := range h.readLayers(e, d, d.Secrets, "secrets") {
		encrypted, err := sops.Parse(l.path, l.text)
		if err != nil {
			h.switchOff(e, "one of its secrets is not a file encrypted with sops; add it as such a file")
			continue
		}
		e.encrypted = append(e.encrypted, l)
		values.MergeInto(replaced, encrypted.Values())
	}
	texts, err := d.setTexts(mergeLayers(layers))
	if err != nil {
		return err
	}
	layers = append(layers, layer{table: texts})
	all := values.Without(mergeLayers(layers), replaced)
	arguments := d.setArguments()
	for _, argument := range arguments {
		if err := chart.ParseSet(argument, all); err != nil {
			return hint.With(errors.New("one of its set entries cannot be read"), "check it with `helmfile template`")
		}
	}
	if all, err = asDecoded(all); err != nil {
		return err
	}
	rendered := h.render(ctx, e, local, all)
	_, e.secret = adopt.SplitSecrets(all, rendered, h.decrypted...)
	_, evident := adopt.SplitSecrets(all, rendered)
	e.needsSops = !api.EqualJSON(evident, e.secret)
	e.NumberTypes = floatsOf(all, arguments)
	if hasReference(all) {
		h.switchOff(e, "it has values that helmfile fetches with %s; move them to secrets or valuesFrom", reference)
	}
	for _, l := range layers {
		// A secret that a later layer replaces is one all the same.
		if plain, _ := adopt.SplitSecrets(values.Without(l.table, e.secret), rendered, h.decrypted...); !api.EqualJSON(plain, values.Merge(l.table)) {
			l.table, l.text = plain, nil
		}
		e.layers = append(e.layers, l)
	}
	for _, argument := range arguments {
		alone := map[string]any{}
		_ = chart.ParseSet(argument, alone) // It was read above.
		if alone, _ = asDecoded(alone); api.EqualJSON(values.Without(alone, e.secret), alone) {
			if _, secret := adopt.SplitSecrets(alone, rendered, h.decrypted...); len(secret) == 0 {
				e.Set = append(e.Set, argument)
			}
		}
	}
	return nil
}

// floatsOf marks the large numbers that Helm gets from files, and so prints with an exponent. It returns nil if there are none.
func floatsOf(all map[string]any, setArguments []string) (types map[string]api.NumberType) {
	set := map[string]any{}
	for _, argument := range setArguments {
		_ = chart.ParseSet(argument, set) // The caller has read them.
	}
	types, integers := map[string]api.NumberType{}, values.Leaves(set)
	for pointer := range values.Leaves(all) {
		if integers[pointer] == nil {
			types[pointer] = api.NumberFloat64
		}
	}
	return values.TypesInEffect(all, types)
}

// asDecoded gives the integers of --set the type that all other numbers have.
func asDecoded(table map[string]any) (map[string]any, error) {
	text, err := values.Encode(table)
	if err != nil {
		return nil, err
	}
	return values.Decode(text)
}

func hasReference(table map[string]any) bool {
	for _, value := range values.Leaves(table) {
		if text, _ := value.(string); strings.Contains(text, reference) && strings.Contains(text, "://") {
			return true
		}
	}
	return false
}

var escapeForSet = strings.NewReplacer(",", `\,`, "{", `\{`, "}", `\}`).Replace

// argument is as helmfile gives a setting to Helm.
func (s helmfileSetting) argument() string {
	if s.Values == nil {
		return escapeForSet(s.Name) + "=" + escapeForSet(fmt.Sprint(cmp.Or(s.Value, any(""))))
	}
	var items []string
	for _, item := range s.Values {
		items = append(items, escapeForSet(fmt.Sprint(item)))
	}
	return escapeForSet(s.Name) + "={" + strings.Join(items, ",") + "}"
}

// setArguments passes over the settings that have no value, as helmfile does.
func (d *declared) setArguments() (arguments []string) {
	for _, s := range d.Set {
		if s.File == "" && (s.Values != nil || s.Value != nil && s.Value != "") {
			arguments = append(arguments, s.argument())
		}
	}
	return arguments
}

// setTexts gives what setString, and set with a file, lay over some values.
func (d *declared) setTexts(lower map[string]any) (map[string]any, error) {
	table := values.Merge(lower)
	for _, s := range d.SetString {
		if err := chart.ParseSetString(s.argument(), table); err != nil {
			return nil, fmt.Errorf("its setString of %s cannot be read", s.Name)
		}
	}
	for _, s := range d.Set {
		if s.File == "" {
			continue
		}
		if err := chart.ParseSetFile(escapeForSet(s.Name)+"=-", table, func(string) (string, error) {
			text, err := yamlfile.Read(file.Resolve(d.state.dir, s.File))
			return string(text), err
		}); err != nil {
			return nil, err
		}
	}
	return difference(table, lower), nil
}

// render shows which values end up in a Secret. It returns nil if the chart is not at hand, or does not render by itself.
func (h *helmfileImport) render(ctx context.Context, e *entry, local *chart.Chart, table map[string]any) *release.Release {
	if local == nil {
		return nil
	}
	input := &content.Input{Chart: local, Spec: release.Spec{Ref: e.Ref, Values: table}}
	rendered, err := helmchart.New(h.Empty).Render(ctx, input, content.Options{AllHooks: true})
	if err != nil {
		return nil
	}
	return &release.Release{Summary: release.Summary{Ref: e.Ref}, Objects: rendered.Objects, Hooks: rendered.HookEvents}
}

func (h *helmfileImport) addPatches(e *entry, d *declared) error {
	for _, l := range h.readLayers(e, d, slices.Concat(d.StrategicMergePatches, d.JSONPatches), "patches") {
		text, err := json.Marshal(l.table)
		if err != nil {
			return err
		}
		if l.text != nil {
			text = l.text
		}
		patches, err := patch.Read(l.path, text)
		if _, secret := adopt.SplitSecrets(l.table, nil, h.decrypted...); err != nil || len(secret) > 0 || l.table["kind"] == "Secret" {
			h.switchOff(e, "one of its patches cannot be read, or may hold a secret; add it by hand")
			continue
		}
		for _, p := range patches {
			e.Patches = append(e.Patches, file.Patch{Target: p.Target, Patch: &apiextensionsv1.JSON{Raw: p.Patch.Raw}})
		}
	}
	return nil
}
