package file

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// Is reports whether a text is meant to be a platform file, and not manifests.
func Is(data []byte) bool {
	documents, _ := yamlfile.Parse("", data) // Whoever reads it next reports that.
	return slices.ContainsFunc(documents, func(d yamlfile.Document) bool {
		group, _, _ := strings.Cut(d.Field("apiVersion"), "/")
		isOurs := group == "" || strings.Contains(group, "kubepkg")
		return isOurs && (strings.EqualFold(d.Field("kind"), Kind) || d.Field("kind") == "" && d.Has("packages"))
	})
}

// Parse reads a platform file, which errors call name, and checks all that needs no other file.
func Parse(name string, data []byte) (*File, []yamlfile.Warning, error) {
	document, err := yamlfile.Only(name, data)
	if err != nil {
		return nil, nil, err
	}
	f := &File{document: document}
	switch kind, version := document.Field("kind"), document.Field("apiVersion"); {
	case document.Has("releases"):
		return nil, nil, f.at("releases").fail("make a platform file of it with `kubepkg import helmfile -f "+hint.Word(name)+" -o DIR`", "this is a helmfile")
	case kind != Kind:
		return nil, nil, f.at("kind").fail("a platform file starts with `apiVersion: "+api.FileVersion+"` and `kind: "+Kind+"`", "must be %s", Kind)
	case version != api.FileVersion:
		return nil, nil, f.at("apiVersion").fail("write "+api.FileVersion+", or upgrade kubepkg if the file is from a later one", "this kubepkg does not read the format %q", version)
	}
	warnings, err := document.Decode(f)
	if err == nil {
		err = f.check()
	}
	return f, warnings, err
}

// place is a key in the file. It is looked up only for an error.
type place struct {
	document yamlfile.Document
	path     []string
}

func (f *File) at(path ...string) place { return place{f.document, path} }

func (p place) at(more ...string) place { return place{p.document, slices.Concat(p.path, more)} }

func (p place) fail(remedy, format string, args ...any) error {
	return &yamlfile.Error{Position: p.document.Locate(p.path...), Message: strings.Join(p.path, ".") + ": " + fmt.Sprintf(format, args...), Remedy: remedy}
}

// wrap keeps the hints of a cause, which may be nil.
func (p place) wrap(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", p.document.Locate(p.path...), strings.Join(p.path, "."), cause)
}

func sortedKeys[T any](entries map[string]T) []string { return slices.Sorted(maps.Keys(entries)) }

func (f *File) check() error {
	var faults []error
	if f.Name == "" || len(validation.IsValidLabelValue(f.Name)) > 0 {
		faults = append(faults, f.at("name").fail("write one such as `name: acme`; it marks what the file installs", "must be 1 to 63 letters, digits, dashes, dots and underscores"))
	}
	for _, name := range sortedKeys(f.Repositories) {
		faults = append(faults, f.Repositories[name].check(f.at("repositories", name), name))
	}
	faults = append(faults, Package{Policy: f.Defaults}.check(f.at("defaults")))
	for _, name := range sortedKeys(f.Packages) {
		at := f.at("packages", name)
		faults = append(faults, at.wrap(api.ValidateName(name)), f.Packages[name].check(at))
	}
	for _, environment := range sortedKeys(f.Environments) {
		for _, name := range sortedKeys(f.Environments[environment].Packages) {
			at, over := f.at("environments", environment, "packages", name), f.Environments[environment].Packages[name]
			if _, declared := f.Packages[name]; !declared && over.Chart+over.Path == "" && !isTrue(over.Enabled) {
				remedy := cmp.Or(hint.DidYouMean(name, sortedKeys(f.Packages)), "to add a package to this environment alone, give it a chart, a path or `enabled: true`")
				faults = append(faults, at.fail(remedy, "there is no such package under packages"))
			}
			faults = append(faults, at.wrap(api.ValidateName(name)), over.check(at))
		}
	}
	return errors.Join(faults...)
}

func (r Repository) check(at place, name string) error {
	scheme, _, _ := strings.Cut(r.URL, "://")
	hasIndexKeys := len(r.PublicKeys)+len(r.RootKeys) > 0
	forIndex := Repository{URL: r.URL, Type: r.Type, Trust: r.Trust}
	switch {
	case r.Type != "" && r.Type != TypeHelm && r.Type != "kubepkg":
		return at.at("type").fail("write helm for a Helm repository or a registry of charts, and leave it out for an index", "%q is not a type", r.Type)
	case !slices.Contains([]string{"https", "http", "oci"}, scheme):
		return at.at("url").fail("write the whole address", "must start with https://, http:// or oci://")
	case strings.Contains(strings.Split(r.URL+"//", "/")[2], "@"):
		return at.at("url").fail("store the login with `helm repo add` or `helm registry login`, or give an index a secretRef", "must hold no login")
	case r.Type == TypeHelm && !api.EqualJSON(r, forIndex):
		return at.fail("remove the other fields, or `type: helm`", "a repository of charts has only a url, allowUnsigned, keyring, cosignKey and plainHTTP")
	case r.Type == TypeHelm && isTrue(r.PlainHTTP) && scheme != "oci":
		return at.at("plainHTTP").fail("remove the field; a Helm repository's url says whether it has TLS", "it is only for a registry")
	case r.Type == TypeHelm:
		return nil
	case r.Keyring+r.CosignKey != "" || r.PlainHTTP != nil:
		return at.fail("add `type: helm`; an index has publicKeys and plainHTTPRegistries", "keyring, cosignKey and plainHTTP are for charts")
	case !hasIndexKeys && !isTrue(r.AllowUnsigned):
		return at.fail("give it publicKeys or rootKeys; if it is a Helm repository, add `type: helm`", "no key is given to verify its index with")
	case len(r.RootKeys) == 0 && (r.TUF || r.RootThreshold != 0), len(r.RootKeys) > 0 && len(r.PublicKeys) > 0:
		return at.fail("give either publicKeys, or rootKeys", "tuf and rootThreshold go with rootKeys, and publicKeys does not")
	}
	return at.wrap(api.ValidateName(name))
}

// check holds each field to the rules of a Package.
func (p Package) check(at place) error {
	faults := []error{p.Settings.check(at), checkFields(at, map[string]api.PackageSpec{
		"version": {Version: p.Version}, "needs": {Needs: p.Needs}, "crdPolicy": {CRDPolicy: p.CRDPolicy}, "dataPolicy": {DataPolicy: p.DataPolicy},
		"drift": {Drift: p.Drift}, "revisionHistoryLimit": {RevisionHistoryLimit: p.RevisionHistoryLimit},
	})}
	if p.Chart != "" && p.Path != "" {
		faults = append(faults, at.at("path").fail("remove one of them", "a package has a chart or a path, and not both"))
	}
	for _, name := range sortedKeys(p.Components) {
		faults = append(faults, p.Components[name].check(at.at("components", name)))
	}
	return errors.Join(faults...)
}

func (s Settings) check(at place) error {
	pieces := map[string]api.PackageSpec{}
	for key, override := range map[string]api.ComponentOverride{
		"namespace": {Namespace: s.Namespace}, "releaseName": {ReleaseName: s.ReleaseName}, "valuesFrom": {ValuesFrom: s.ValuesFrom}, "wait": {Wait: s.Wait},
		"nullPaths": {NullPaths: s.NullPaths}, "numberTypes": {NumberTypes: s.NumberTypes}, "upgradeCRDs": {UpgradeCRDs: s.UpgradeCRDs}, "ignoreDrift": {IgnoreDrift: s.IgnoreDrift},
	} {
		pieces[key] = api.PackageSpec{Components: map[string]api.ComponentOverride{"": override}}
	}
	return checkFields(at, pieces)
}

// checkFields takes a spec for each key that has nothing else.
func checkFields(at place, pieces map[string]api.PackageSpec) error {
	var faults []error
	for _, key := range sortedKeys(pieces) {
		if fault, found := errors.AsType[*api.FieldError](new(pieces[key]).Validate()); found {
			faults = append(faults, at.at(key).fail("", "%s", fault.Message))
		}
	}
	return errors.Join(faults...)
}
