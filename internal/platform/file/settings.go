package file

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/patch"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/content/values/edit"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/platform/sops"
)

// settings are Settings with their files read.
type settings struct {
	// override lacks the values.
	override  api.ComponentOverride
	values    map[string]any
	encrypted []*sops.File
	set       []string
}

// isForOne reports whether the settings cannot hold for several components.
func (s settings) isForOne() bool {
	o := s.override
	return len(s.values)+len(s.encrypted)+len(s.set)+len(o.Patches)+len(o.ValuesFrom)+len(o.NullPaths)+len(o.NumberTypes) > 0 || o.ReleaseName != ""
}

func (s settings) with(over settings) settings {
	lower, upper := s.override, over.override
	return settings{
		override: api.ComponentOverride{
			Enabled: cmp.Or(upper.Enabled, lower.Enabled), ReleaseName: cmp.Or(upper.ReleaseName, lower.ReleaseName), Namespace: cmp.Or(upper.Namespace, lower.Namespace),
			ValuesFrom: listOr(upper.ValuesFrom, lower.ValuesFrom), NullPaths: listOr(upper.NullPaths, lower.NullPaths), NumberTypes: mapOr(upper.NumberTypes, lower.NumberTypes),
			UpgradeCRDs: cmp.Or(upper.UpgradeCRDs, lower.UpgradeCRDs), Wait: cmp.Or(upper.Wait, lower.Wait),
			Patches: slices.Concat(lower.Patches, upper.Patches), IgnoreDrift: listOr(upper.IgnoreDrift, lower.IgnoreDrift),
		},
		values: values.Merge(s.values, over.values), encrypted: slices.Concat(s.encrypted, over.encrypted), set: slices.Concat(s.set, over.set),
	}
}

// addSettings reads a package's settings as they are written, and then its environment's, so that an error names the right line.
func (c compiler) addSettings(e *Entry, name string) error {
	var faults []error
	e.components = map[string]settings{}
	for i, written := range []Package{c.Packages[name], c.Environments[c.Environment].Packages[name]} {
		at := []place{c.at("packages", name), c.at("environments", c.Environment, "packages", name)}[i]
		read, err := c.readSettings(at, written.Settings)
		e.common, faults = e.common.with(read), append(faults, err)
		for _, component := range sortedKeys(written.Components) {
			read, err := c.readSettings(at.at("components", component), written.Components[component].Settings)
			read.override.Enabled = written.Components[component].Enabled
			e.components[component], faults = e.components[component].with(read), append(faults, err)
		}
	}
	return errors.Join(faults...)
}

func (c compiler) readSettings(at place, written Settings) (settings, error) {
	s := settings{set: written.Set, values: map[string]any{}, override: api.ComponentOverride{
		Namespace: written.Namespace, ReleaseName: written.ReleaseName, ValuesFrom: written.ValuesFrom, NullPaths: written.NullPaths,
		NumberTypes: written.NumberTypes, UpgradeCRDs: written.UpgradeCRDs, Wait: written.Wait, IgnoreDrift: written.IgnoreDrift,
	}}
	var faults []error
	check := func(key string, i int, err error) { faults = append(faults, at.at(key, strconv.Itoa(i)).wrap(err)) }
	for i, layer := range written.Values {
		table, err := c.readValues(layer)
		values.MergeInto(s.values, table)
		check("values", i, err)
	}
	for i, path := range written.Secrets {
		encrypted, err := c.readSecrets(path)
		if check("secrets", i, err); err == nil {
			s.encrypted = append(s.encrypted, encrypted)
		}
	}
	for i, argument := range written.Set {
		check("set", i, hint.With(chart.ParseSet(argument, map[string]any{}), "write PATH=VALUE"))
	}
	for i, given := range written.Patches {
		patches, err := c.readPatches(given)
		s.override.Patches = append(s.override.Patches, patches...)
		check("patches", i, err)
	}
	return s, errors.Join(faults...)
}

func (c compiler) readValues(layer Values) (map[string]any, error) {
	if known, isRead := c.tables[layer.Path]; isRead || layer.Inline != nil {
		return mapOr(layer.Inline, known), nil
	}
	name, data, err := c.read(layer.Path)
	if err != nil {
		return nil, err
	}
	table, warnings, err := values.ParseFile(name, data)
	switch encryption, _ := table["sops"].(map[string]any); {
	case encryption["mac"] != nil:
		return nil, hint.With(fmt.Errorf("%s is encrypted with sops", name), "list it under secrets")
	case err != nil && strings.Contains(string(data), "{{"):
		return nil, hint.With(err, "values files are not templated; put the values of each environment under environments")
	case err != nil:
		return nil, err
	case len(data) == 0:
		// A file that was cut to nothing would put every value back to the chart's default.
		return nil, hint.With(fmt.Errorf("%s is empty", name), "restore it; if it is meant to have no values, write {} into it")
	}
	for _, warning := range warnings {
		c.Warnings = append(c.Warnings, warning.String())
	}
	c.tables[layer.Path] = table
	return table, nil
}

func (c compiler) readSecrets(path string) (*sops.File, error) {
	name, data, err := c.read(path)
	if err != nil {
		return nil, err
	}
	return sops.Parse(name, data)
}

func (c compiler) readPatches(given Patch) (patches []api.Patch, err error) {
	switch {
	case (given.Path == "") == (given.Patch == nil):
		return nil, hint.With(errors.New("it must have either a patch or a path"), "write {target: {kind: KIND, name: NAME}, patch: PATCH}, or {path: FILE}")
	case given.Path == "":
		patches = []api.Patch{{Target: given.Target, Patch: *given.Patch}}
	default:
		name, data, err := c.read(given.Path)
		if err != nil {
			return nil, err
		}
		if given.Target == nil {
			return patch.Read(name, data)
		}
		only, err := yamlfile.Only(name, data)
		if err != nil {
			return nil, err
		}
		patches = []api.Patch{{Target: given.Target}}
		if _, err := only.Decode(&patches[0].Patch); err != nil {
			return nil, err
		}
	}
	_, err = patch.Parse(patches[0])
	return patches, err
}

// Secret is an encrypted file, with the Secret that is to hold what it decrypts to.
type Secret struct {
	*sops.File
	Ref api.ValuesReference
}

// SecretOf names the Secret after the file's MAC. That changes with every edit, and gives nothing away.
func SecretOf(pkg, group string, encrypted *sops.File) Secret {
	return Secret{encrypted, api.StoredValues(pkg, api.Digest([]byte(encrypted.MAC)), group)}
}

// Spec is the Package's spec for the variant that it runs, with the Secrets that it refers to.
func (e *Entry) Spec(variant *api.Variant, group string) (spec api.PackageSpec, secrets []Secret, _ error) {
	spec = *e.Object.Spec.DeepCopy()
	regular, names := release.WithoutHooks(variant), []string{}
	for _, component := range variant.Components {
		if component.Install != nil {
			names = append(names, component.Name)
		}
	}
	switch {
	case len(regular) == 0 && (e.common.isForOne() || e.common.override.Namespace != ""):
		return spec, nil, e.at.fail("set them on one of the packages that it requires", "the package has no components, so it takes no values and no namespace")
	case len(regular) > 1 && e.common.isForOne():
		return spec, nil, e.at.fail("put them under components, each below one of "+strings.Join(names, ", "), "the package has several components, so values, secrets and patches must name one")
	}
	for _, name := range sortedKeys(e.components) {
		if !slices.Contains(names, name) {
			return spec, nil, e.at.at("components", name).fail(cmp.Or(hint.DidYouMean(name, names), "it has "+cmp.Or(strings.Join(names, ", "), "none")), "the package has no such component")
		}
	}
	for _, name := range names {
		common, component := e.common, variant.Component(name)
		if component.IsHook() {
			common = settings{override: api.ComponentOverride{Namespace: e.common.override.Namespace}}
		}
		own := common.with(e.components[name])
		for _, encrypted := range own.encrypted {
			secret := SecretOf(e.Object.Name, group, encrypted)
			secrets, own.override.ValuesFrom = append(secrets, secret), append(slices.Clip(own.override.ValuesFrom), secret.Ref)
			// A Package's own values win over a Secret's, and here it is the other way round.
			own.values = values.Without(own.values, encrypted.Values())
		}
		if own.override.Namespace == component.Install.Namespace {
			own.override.Namespace = ""
		}
		if err := own.store(&spec, variant, name); err != nil {
			return spec, nil, e.Wrap(err)
		}
	}
	return spec, secrets, nil
}

func (s settings) store(spec *api.PackageSpec, variant *api.Variant, component string) error {
	inline, nulls := values.SplitNulls(values.ApplyNullPaths(s.values, s.override.NullPaths))
	if s.override.NullPaths = nulls; len(inline) > 0 {
		raw, err := values.Encode(inline)
		if err != nil {
			return err
		}
		s.override.Values = &apiextensionsv1.JSON{Raw: raw}
	}
	s.override.NumberTypes = maps.Clone(s.override.NumberTypes)
	spec.EditOverride(component, func(override *api.ComponentOverride) { *override = s.override })
	var set edit.Edit
	for _, argument := range s.set {
		set.Set = append(set.Set, component+":"+argument)
	}
	_, err := set.Apply(spec, variant)
	return err
}
