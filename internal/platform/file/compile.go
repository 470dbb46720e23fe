package file

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// Reader gives a file that the platform file names, by its path as it is written there, with the name that errors call it.
type Reader func(path string) (name string, data []byte, err error)

// Resolve gives the place of a path that is written in a file which lies in dir.
func Resolve(dir, path string) string {
	if path = filepath.FromSlash(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Compiled is one environment of a platform.
type Compiled struct {
	Name, Environment, Context string
	Repositories               []*api.Repository
	// Entries are the packages that are switched on, by name.
	Entries map[string]*Entry
	// Unsigned are the repositories of charts that need no signature.
	Unsigned []string
	Warnings []string
}

// Names lists the entries, sorted.
func (c *Compiled) Names() []string { return sortedKeys(c.Entries) }

// Entry is one package of an environment.
type Entry struct {
	// Object lacks its components, which Spec gives.
	Object *api.Package
	// Chart is an address, and Path is as it is written. An index's package has neither.
	Chart, Path string
	// Namespace is "" for an index's package that stays in its own.
	Namespace string
	// Needs lack those that are switched off.
	Needs []api.Requirement
	// These are for a chart or a folder.
	RollbackSafe, AllowUnsigned, PlainHTTP bool
	Keyring                                []byte
	CosignKey                              string

	// common is for every component or for the only one, and components are for one each.
	common     settings
	components map[string]settings
	at         place
	// versionAt is the key that has its constraint.
	versionAt place
}

// IsOwn reports whether the package is made of a chart or a folder.
func (e *Entry) IsOwn() bool { return e.Chart+e.Path != "" }

// ReleaseName is the one that the entry gives its only release, or "".
func (e *Entry) ReleaseName() string { return e.common.override.ReleaseName }

// Wrap says in an error, which may be nil, where the package is in the file.
func (e *Entry) Wrap(err error) error { return e.at.wrap(err) }

// VersionKey is the path of keys to the package's constraint.
func (e *Entry) VersionKey() []string { return e.versionAt.path }

// EnvironmentNames lists those that the file declares or, if there are none, the default one.
func (f *File) EnvironmentNames() []string {
	if len(f.Environments) == 0 {
		return []string{DefaultEnvironment}
	}
	return sortedKeys(f.Environments)
}

// compiler reads each file once.
type compiler struct {
	*File
	*Compiled
	read   Reader
	tables map[string]map[string]any
}

// Compile gives the objects of an environment.
func (f *File) Compile(environment string, read Reader) (*Compiled, error) {
	overlay, declared := f.Environments[environment]
	if !declared && environment != DefaultEnvironment {
		return nil, hint.With(fmt.Errorf("%s has no environment %q", f.document.File, environment), "%s",
			cmp.Or(hint.DidYouMean(environment, f.EnvironmentNames()), "it has "+strings.Join(f.EnvironmentNames(), ", ")))
	}
	compiled := &Compiled{Name: f.Name, Environment: environment, Context: overlay.Context, Entries: map[string]*Entry{}}
	c := compiler{File: f, Compiled: compiled, read: read, tables: map[string]map[string]any{}}
	var faults []error
	for _, name := range sortedKeys(f.Repositories) {
		faults = append(faults, c.addRepository(name, f.Repositories[name]))
	}
	packages := map[string]Package{}
	for _, name := range slices.Concat(sortedKeys(f.Packages), sortedKeys(overlay.Packages)) {
		packages[name] = f.Packages[name].with(overlay.Packages[name])
	}
	for _, name := range sortedKeys(packages) {
		if isOn(packages[name].Enabled) {
			faults = append(faults, c.addPackage(name, packages))
		}
	}
	return compiled, errors.Join(faults...)
}

func isOn(enabled *bool) bool { return enabled == nil || *enabled }

func (c compiler) addRepository(name string, r Repository) (err error) {
	if r.Type == TypeHelm {
		if isTrue(r.AllowUnsigned) {
			c.Unsigned = append(c.Unsigned, strings.TrimRight(r.URL, "/"))
		}
		return nil
	}
	at := c.at("repositories", name)
	spec := api.RepositorySpec{
		URL: r.URL, Priority: r.Priority, Interval: r.Interval, AllowUnsigned: isTrue(r.AllowUnsigned),
		PlainHTTPRegistries: r.PlainHTTPRegistries, SecretRef: r.SecretRef, AllowExpired: r.AllowExpired,
	}
	if spec.PublicKeys, err = c.publicKeys(at.at("publicKeys"), r.PublicKeys); err == nil && len(r.RootKeys) > 0 {
		if spec.Trust = (&api.Trust{RootThreshold: r.RootThreshold}); r.TUF {
			spec.Trust.Format = api.TrustFormatTUF
		}
		spec.Trust.RootKeys, err = c.publicKeys(at.at("rootKeys"), r.RootKeys)
	}
	c.Compiled.Repositories = append(c.Compiled.Repositories, &api.Repository{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	return cmp.Or(err, at.wrap(spec.Validate()))
}

func (c compiler) publicKeys(at place, paths []string) (keys []string, _ error) {
	for _, path := range paths {
		name, text, err := c.read(path)
		if err != nil {
			return nil, at.wrap(err)
		}
		key, err := trust.ParsePublicKey(yamlfile.Text(text))
		if err != nil {
			return nil, at.wrap(fmt.Errorf("%s: %w", name, err))
		}
		keys = append(keys, string(key.PEM()))
	}
	return keys, nil
}

// keyOf finds where a package's key is written: in the environment if that has it, and else under packages.
func (c compiler) keyOf(name string, key ...string) place {
	over := c.at("environments", c.Environment, "packages", name).at(key...)
	if _, isBase := c.Packages[name]; !isBase || len(key) > 0 && c.document.Has(over.path...) {
		return over
	}
	return c.at("packages", name).at(key...)
}

func (c compiler) addPackage(name string, all map[string]Package) error {
	p := all[name]
	policy := c.Defaults.with(p.Policy)
	e := &Entry{Path: p.Path, Namespace: p.Namespace, at: c.keyOf(name), versionAt: c.keyOf(name, "version"), Object: &api.Package{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: p.Labels, Annotations: labels.Merge(p.Annotations, labels.Set{api.AnnotationEnvironment: c.Environment})},
		Spec: api.PackageSpec{
			Version: p.Version, Build: p.Build, Variant: p.Variant, Repository: p.Repository, IgnoreDependencies: p.IgnoreDependencies, Upgrade: policy.Upgrade,
			RevisionHistoryLimit: policy.RevisionHistoryLimit, CRDPolicy: policy.CRDPolicy, DataPolicy: policy.DataPolicy, Drift: policy.Drift,
			Suspend: isTrue(policy.Suspend), InstallRequirements: isTrue(policy.InstallRequirements),
		},
	}}
	c.Entries[name] = e
	for _, text := range p.Needs {
		need, _ := api.ParseNeed(text) // Parse has checked it.
		switch other, declared := all[need.Package]; {
		case need.Package == name:
			return c.keyOf(name, "needs").fail("remove it from needs", "a package cannot need itself")
		case declared && !isOn(other.Enabled):
		case !declared && need.Package != "" && len(c.Compiled.Repositories) == 0 && hint.DidYouMean(need.Package, sortedKeys(all)) != "":
			c.Warnings = append(c.Warnings, fmt.Sprintf("%v; %s", c.keyOf(name, "needs").fail("", "%s is not in this file", need.Package), hint.DidYouMean(need.Package, sortedKeys(all))))
			fallthrough
		default:
			e.Needs, e.Object.Spec.Needs = append(e.Needs, need), append(e.Object.Spec.Needs, text)
		}
	}
	if err := c.addSource(e, name, p); err != nil {
		return err
	}
	if e.IsOwn() {
		// Its source has these.
		e.RollbackSafe, e.Namespace = isTrue(policy.RollbackSafe), cmp.Or(p.Namespace, metav1.NamespaceDefault)
		e.Object.Spec.Needs = nil
	}
	return c.addSettings(e, name)
}

// addSource says where a package comes from, and refuses the fields that are for another kind of origin.
func (c compiler) addSource(e *Entry, name string, p Package) error {
	switch isOwn := p.Chart+p.Path != ""; {
	case !isOwn && (p.Trust != Trust{} || p.RollbackSafe != nil):
		return e.at.fail("give it a chart or a path, or remove the field", "allowUnsigned, keyring, cosignKey, plainHTTP and rollbackSafe are for charts")
	case !isOwn && c.File.Repositories[p.Repository].Type == TypeHelm:
		return c.keyOf(name, "repository").fail(fmt.Sprintf("write `chart: %s/%s`", p.Repository, name), "%s has charts, and no packages", p.Repository)
	case !isOwn:
		return nil
	case p.Variant+p.Repository != "" || p.Build != nil:
		return e.at.fail("remove the field", "build, variant and repository apply only to packages from an index")
	case p.Version != "" && (p.Path != "" || artifact.IsArchive(p.Chart) || strings.Contains(p.Chart, "@sha256:")):
		return e.versionAt.fail("remove the field", "a path, an archive or a digest has only one version")
	}
	inherited, err := c.locate(e, c.keyOf(name, "chart"), p.Chart)
	if err != nil {
		return err
	}
	grounds := inherited.with(p.Trust)
	e.AllowUnsigned, e.PlainHTTP = isTrue(grounds.AllowUnsigned), isTrue(grounds.PlainHTTP)
	if isTrue(inherited.AllowUnsigned) && !e.AllowUnsigned && grounds.Keyring+grounds.CosignKey == "" {
		return c.keyOf(name, "allowUnsigned").fail("give the package a keyring or a cosignKey, or move allowUnsigned from the repository to the packages that need it",
			"false cannot override the repository's allowUnsigned: true")
	}
	if e.PlainHTTP && artifact.RegistryOf(e.Chart) == "" {
		return c.keyOf(name, "plainHTTP").fail("remove the field", "it is only for a chart in a registry")
	}
	if grounds.Keyring != "" {
		_, e.Keyring, err = c.read(grounds.Keyring)
	}
	if grounds.CosignKey != "" && err == nil {
		var key []byte
		_, key, err = c.read(grounds.CosignKey)
		if e.CosignKey = string(yamlfile.Text(key)); e.CosignKey == "" && err == nil {
			err = fmt.Errorf("its cosignKey %s is empty", grounds.CosignKey)
		}
	}
	return e.Wrap(err)
}

// locate gives an entry the address of its chart, if it has one, and returns the trust of the repository that has it.
func (c compiler) locate(e *Entry, at place, chart string) (inherited Trust, _ error) {
	alias, rest, _ := strings.Cut(chart, "/")
	r, known := c.File.Repositories[alias]
	switch {
	case chart == "":
	case strings.Contains(chart, "://"):
		e.Chart = chart
		inherited = c.nearestAbove(chart).Trust
	case known && r.Type == TypeHelm && rest != "":
		e.Chart, inherited = strings.TrimRight(r.URL, "/")+"/"+rest, r.Trust
	case known && rest != "":
		return inherited, at.fail("give it `type: helm` if it is a Helm repository; an index's package has no chart", "the repository %s is an index of packages", alias)
	case alias == "" || alias[0] == '.':
		return inherited, at.fail("write `path: "+chart+"`", "this is a path")
	case rest == "":
		return inherited, at.fail("write REPOSITORY/"+chart+", or `path: ./"+chart+"`", "this names no repository")
	default:
		remedy := cmp.Or(hint.DidYouMean(alias, sortedKeys(c.File.Repositories)), fmt.Sprintf("add `%s: {url: URL, type: helm}` under repositories, or write `path: %s`", alias, chart))
		return inherited, at.fail(remedy, "there is no repository %s in this file", alias)
	}
	return inherited, nil
}

// nearestAbove is the Helm repository with the longest URL that a chart's address starts with, or the zero value.
func (c compiler) nearestAbove(chart string) (nearest Repository) {
	longest := 0
	for _, name := range sortedKeys(c.File.Repositories) {
		r := c.File.Repositories[name]
		if prefix := strings.TrimRight(r.URL, "/") + "/"; r.Type == TypeHelm && strings.HasPrefix(chart, prefix) && len(prefix) > longest {
			nearest, longest = r, len(prefix)
		}
	}
	return nearest
}
