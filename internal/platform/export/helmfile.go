package export

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/patch"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/content/values/refs"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/platform/sops"
)

type helmfile struct {
	Defaults     defaults          `json:"helmDefaults"`
	Repositories []repository      `json:"repositories,omitempty"`
	Releases     []helmfileRelease `json:"releases"`
}

type defaults struct {
	Wait        bool   `json:"wait"`
	WaitForJobs bool   `json:"waitForJobs"`
	Timeout     int    `json:"timeout"`
	KubeContext string `json:"kubeContext,omitempty"`
}

type repository struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

type helmfileRelease struct {
	Name         string           `json:"name"`
	Namespace    string           `json:"namespace"`
	Chart        string           `json:"chart"`
	Version      string           `json:"version,omitempty"`
	PlainHTTP    bool             `json:"plainHttp,omitempty"`
	Needs        []string         `json:"needs,omitempty"`
	Wait         *bool            `json:"wait,omitempty"`
	WaitForJobs  *bool            `json:"waitForJobs,omitempty"`
	Timeout      int              `json:"timeout,omitempty"`
	Atomic       bool             `json:"atomic,omitempty"`
	ReuseValues  bool             `json:"reuseValues,omitempty"`
	Values       []map[string]any `json:"values,omitempty"`
	Secrets      []string         `json:"secrets,omitempty"`
	Set          []setting        `json:"set,omitempty"`
	Transformers []transformer    `json:"transformers,omitempty"`
}

type setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// transformer is kustomize's for a patch, which takes either kind and any target.
type transformer struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Target   *api.Selector     `json:"target"`
	Patch    string            `json:"patch"`
}

// Helmfile gives one release for each component, with its values inline.
func Helmfile(ctx context.Context, in Input) ([]byte, error) {
	h := &helmfile{Defaults: defaults{Wait: true, WaitForJobs: true, Timeout: int(api.DefaultTimeout.Seconds()), KubeContext: in.Platform.Context}}
	// last has the releases that stand for a package: its own or, if it has none, those that it comes after.
	last := map[string][]string{}
	for _, change := range in.Plan.Changes {
		target, placed := change.Target, map[string]string{}
		variant := target.Source.Spec.Variant(target.Variant)
		var after []string
		for _, name := range change.After {
			after = append(after, last[name]...)
		}
		encrypted, err := in.encryptedValues(target)
		if err != nil {
			return nil, err
		}
		for _, spec := range release.SpecsOf(change.Package, &target.Source.Spec, &target.Package.Spec, variant) {
			rel := helmfileRelease{Name: spec.Name, Namespace: spec.Namespace, Needs: slices.Clone(after), Atomic: target.Source.Spec.RollbackSafe() && target.Package.Spec.Atomic()}
			for _, component := range spec.Component.Install.DependsOn {
				rel.Needs = append(rel.Needs, placed[component])
			}
			rel.Needs = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(rel.Needs))), func(need string) bool { return need == "" })
			if spec.Wait == api.WaitNever {
				rel.Wait, rel.WaitForJobs = new(false), new(false)
			}
			if spec.Timeout != api.DefaultTimeout {
				rel.Timeout = int(spec.Timeout.Seconds())
			}
			if err := in.addChart(ctx, h, &rel, change, spec); err != nil {
				return nil, err
			}
			if err := in.addValues(ctx, &rel, change, spec, encrypted); err != nil {
				return nil, err
			}
			placed[spec.Component.Name], h.Releases = spec.Ref.String(), append(h.Releases, rel)
		}
		if last[change.Package] = slices.Collect(maps.Values(placed)); len(placed) == 0 {
			last[change.Package] = after
		}
		if slices.ContainsFunc(variant.Components, func(c api.Component) bool { return c.IsHook() }) {
			in.Warn(change.Package + ": helmfile has nothing like its PreUpgrade components, which are left out")
		}
	}
	return yamlfile.Tidy(h, nil)
}

// relative is a path as it is written in the result.
func (in Input) relative(path string) string {
	from, _ := filepath.Abs(in.Dir) // Both fail only without a current directory, where no file could have been read.
	to, _ := filepath.Abs(path)
	if relative, err := filepath.Rel(from, to); err == nil {
		return "./" + filepath.ToSlash(relative)
	}
	return to
}

func (in Input) addChart(ctx context.Context, h *helmfile, rel *helmfileRelease, change *plan.Change, spec release.Spec) error {
	chart, entry := spec.Component.Chart, in.Platform.Entries[change.Package]
	switch {
	case chart == nil:
		return hint.With(fmt.Errorf("%s has a chart in a package tree, which helmfile cannot fetch", change.Package), "publish that chart, or give the package `enabled: false`")
	case chart.IsStored() && entry.Path != "":
		rel.Chart = in.relative(in.Platform.PathOf(entry))
	case chart.IsStored():
		rel.Chart = entry.Chart
	case strings.HasPrefix(chart.Repository, "oci://"):
		client, err := in.Platform.Fetcher(ctx, change.Target.Source)
		if err != nil {
			return err
		}
		rel.Chart, rel.Version, rel.PlainHTTP = chart.Repository+"/"+chart.Name, chart.Version, client.ReachesInPlain(chart.Repository)
	default:
		// Helmfile adds it to the user's own list, where the name must not mean anything else.
		alias := repository{Name: strings.NewReplacer("/", "-", ".", "-", "_", "-").Replace(artifact.MirrorPath(chart.Repository)), URL: chart.Repository}
		if !slices.Contains(h.Repositories, alias) {
			h.Repositories = append(h.Repositories, alias)
		}
		rel.Chart, rel.Version = alias.Name+"/"+chart.Name, chart.Version
	}
	if install := spec.Component.Install; install.UpgradeCRDs != "" && install.UpgradeCRDs != api.CRDsSkip {
		in.Warn(change.Package + ": Helm never upgrades a chart's crds/, so upgradeCRDs is left out")
	}
	for i, given := range spec.Patches {
		parsed, err := patch.Parse(given)
		if err != nil {
			return err
		}
		var text []byte
		if overlay := parsed.Overlay; overlay != nil {
			// kustomize asks for both, and uses neither where there is a target.
			overlay.SetKind("Any")
			overlay.SetName("any")
			text, err = json.Marshal(overlay.Object)
		} else {
			text, err = json.Marshal(parsed.Operations)
		}
		if err != nil {
			return err
		}
		rel.Transformers = append(rel.Transformers, transformer{
			TypeMeta: metav1.TypeMeta{APIVersion: "builtin", Kind: "PatchTransformer"}, Metadata: metav1.ObjectMeta{Name: fmt.Sprint("patch-", i+1)},
			Target: parsed.Target, Patch: string(text),
		})
	}
	return nil
}

func (in Input) addValues(ctx context.Context, rel *helmfileRelease, change *plan.Change, spec release.Spec, encrypted map[string]*sops.File) error {
	target := change.Target
	variant := target.Source.Spec.Variant(target.Variant)
	override := target.Package.Spec.Override(variant, variant.Component(spec.Component.Name))
	for _, ref := range override.ValuesFrom {
		if file := encrypted[ref.Name]; file != nil {
			rel.Secrets = append(rel.Secrets, in.relative(file.Name))
			continue
		}
		rel.ReuseValues = true
		in.Warn(fmt.Sprintf("%s: helmfile cannot read its values from the %s %s, so its release has reuseValues; a first install would lack them", change.Package, ref.Kind, ref.Name))
	}
	effective, err := refs.NewResolver(nil, "", nil).Resolve(ctx, refs.Layers{Passed: target.Passed[spec.Component.Name].Raw, Override: override})
	if err != nil || len(effective.Values) == 0 {
		return err
	}
	rel.Values = []map[string]any{effective.Values}
	if _, nulls := values.SplitNulls(effective.Values); rel.ReuseValues && len(nulls) > 0 {
		in.Warn(fmt.Sprintf("%s: with reuseValues, a null may not remove the chart's default, so a sync may change its objects; compare them first (%s)", change.Package, strings.Join(nulls, ", ")))
	}
	leaves := values.Leaves(effective.Values)
	for _, pointer := range slices.Sorted(maps.Keys(leaves)) {
		// Only --set gives Helm an integer, and keeps it from printing a large number with an exponent.
		number, _ := leaves[pointer].(json.Number)
		if _, err := number.Int64(); err == nil && (override.NumberTypes[pointer] == api.NumberInt64 || override.NumberTypes[pointer] == "" && values.IsLarge(number)) {
			rel.Set = append(rel.Set, setting{Name: setPath(effective.Values, values.Steps(pointer)), Value: number.String()})
		}
	}
	return nil
}

// setPath spells the way to a value as --set takes it.
func setPath(value any, steps []string) (path string) {
	for _, step := range steps {
		if list, isList := value.([]any); isList {
			i, _ := strconv.Atoi(step) // The steps are those of a leaf.
			path, value = path+"["+step+"]", list[i]
		} else if table, isMap := value.(map[string]any); isMap {
			path, value = path+"."+strings.ReplaceAll(step, ".", `\.`), table[step]
		}
	}
	return strings.TrimPrefix(path, ".")
}
