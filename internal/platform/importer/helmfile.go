package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/adopt"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

// HelmfileInput says what is imported.
type HelmfileInput struct {
	// File is "" for the one that helmfile finds by itself.
	File string
	// Environments may be empty for the default one. Selectors are as helmfile takes them.
	Environments, Selectors []string
	// Namespace is that of the releases which name none.
	Namespace string
	// Known are the user's Helm repositories.
	Known []artifact.HelmRepository
	// Empty is an imagined cluster to render local charts for.
	Empty *kube.Cluster
}

type helmfileImport struct {
	HelmfileInput
	*Draft
	// root is the folder of the helmfile.
	root string
	// decrypted are the values of the environments' encrypted files.
	decrypted []string
}

// declared is a release in one environment.
type declared struct {
	helmfileRelease
	// fields are all that it has, over its state's defaults.
	fields map[string]any
	state  *state
	ref    release.Ref
}

// FromHelmfile reads what helmfile resolves, and fetches nothing.
func FromHelmfile(ctx context.Context, in HelmfileInput) (*Draft, error) {
	h := &helmfileImport{HelmfileInput: in, Draft: &Draft{repositories: map[string]file.Repository{}}}
	h.root, _ = filepath.Abs(filepath.Dir(in.File)) // It fails only without a current directory, where helmfile does too.
	names := slices.Compact(slices.Clone(in.Environments))
	if len(names) == 0 {
		names = []string{file.DefaultEnvironment}
	}
	all, refs := make([][]*declared, len(names)), make([][]release.Ref, len(names))
	for i, name := range names {
		var err error
		if all[i], err = h.resolve(ctx, name); err != nil {
			return nil, err
		}
		for _, d := range all[i] {
			refs[i] = append(refs[i], d.ref)
		}
	}
	if len(slices.Concat(all...)) == 0 {
		return nil, hint.With(errors.New("the helmfile has no release"), "if its releases are for certain environments, name those with --env")
	}
	nameOf := packageNames(refs...)
	for i, releases := range all {
		env := &environment{name: names[i], packages: map[string]*entry{}}
		h.environments = append(h.environments, env)
		env.context = commonContext(releases)
		for _, d := range releases {
			if d.KubeContext != env.context {
				h.notef(d.ref.String(), "it is for the context %s, and a platform's environment is one cluster, so it is left out of %s", cmp.Or(d.KubeContext, "that is current"), env.name)
				continue
			}
			e, err := h.entryOf(ctx, nameOf(d.ref), d)
			if err != nil {
				return nil, fmt.Errorf("release %s: %w", d.ref, err)
			}
			for _, need := range d.Needs {
				if needed := findNeed(releases, d, need); needed != nil && needed.KubeContext == env.context {
					e.Needs = append(e.Needs, nameOf(needed.ref))
				} else {
					h.notef(d.ref.String(), "it needs %s, which is not imported", need)
				}
			}
			env.packages[nameOf(d.ref)] = e
		}
	}
	return h.Draft, nil
}

// resolve gives the releases of an environment.
func (h *helmfileImport) resolve(ctx context.Context, name string) (releases []*declared, _ error) {
	var selectors []string
	for _, selector := range h.Selectors {
		selectors = append(selectors, "--selector", selector)
	}
	states, err := h.build(ctx, name, selectors...)
	if err != nil {
		return nil, err
	}
	for _, s := range states {
		h.decrypted = append(h.decrypted, h.decryptedTexts(s, name)...)
		for _, hook := range s.Hooks {
			h.notef("the helmfile", "its shell hook %s is not carried over", hook.Command)
		}
		for _, other := range slices.Sorted(maps.Keys(s.Environments)) {
			if len(h.Environments) == 0 && other != file.DefaultEnvironment {
				h.notef("the helmfile", "its environment %s is imported only with --env %[1]s", other)
			}
		}
		for _, fields := range s.Releases {
			d := &declared{fields: values.Merge(s.Defaults, fields), state: s}
			if err := decode(d.fields, &d.helmfileRelease); err != nil {
				return nil, fmt.Errorf("release %v: %w", fields["name"], err)
			}
			own, _ := fields["kubeContext"].(string)
			d.KubeContext = cmp.Or(s.KubeContext, own, s.Environments[name].KubeContext, d.KubeContext)
			d.ref = release.Ref{Namespace: cmp.Or(s.Namespace, d.Namespace, h.Namespace), Name: d.Name}
			if fields["wait"] == nil {
				// It is false by default, and so no choice.
				d.Wait = nil
			}
			releases = append(releases, d)
		}
	}
	return releases, h.renderTemplates(ctx, name, releases)
}

// commonContext is the one that most releases are for.
func commonContext(releases []*declared) (common string) {
	counts := map[string]int{}
	for _, d := range releases {
		if counts[d.KubeContext]++; counts[d.KubeContext] > counts[common] {
			common = d.KubeContext
		}
	}
	return common
}

// findNeed reads [[CONTEXT/]NAMESPACE/]NAME.
func findNeed(releases []*declared, of *declared, need string) (found *declared) {
	above, name := path.Split(need)
	for _, d := range releases {
		if d.Name == name && d.ref.Namespace == cmp.Or(strings.Trim(path.Base("/"+above), "/"), of.ref.Namespace) {
			return d
		} else if d.Name == name && above == "" {
			found = d
		}
	}
	return found
}

// carriedOver are the fields of a release that have a counterpart, or that kubepkg has no use for.
var carriedOver = strings.Fields(`name namespace chart chartPath version kubeContext condition missingFileHandler missingFileHandlerConfig
	valuesPathPrefix installed installedTemplate wait waitRetries waitForJobs atomic timeout historyMax plainHttp needs values valuesTemplate secrets
	strategicMergePatches jsonPatches set setString setTemplate hooks labels inherit createNamespace cleanupOnFail skipDeps skipRefresh suppressDiff
	disableValidation disableValidationOnInstall disableOpenAPIValidation diffArgs deleteWait deleteTimeout`)

func (h *helmfileImport) entryOf(ctx context.Context, name string, d *declared) (*entry, error) {
	e := newEntry(name, d.ref)
	e.secretName = d.Name + api.AdoptedValuesSuffix
	isOn, _, _ := unstructured.NestedFieldNoCopy(d.state.Values, strings.Split(d.Condition, ".")...)
	if d.Installed != nil && !*d.Installed || d.Condition != "" && isOn != true {
		e.Enabled = new(false)
	}
	if d.Wait != nil && !*d.Wait {
		e.Wait = api.WaitNever
	}
	if d.Atomic != nil && *d.Atomic {
		e.RollbackSafe = d.Atomic
	}
	if timeout := time.Duration(d.Timeout) * time.Second; timeout > api.DefaultTimeout {
		e.Upgrade = &api.UpgradePolicy{Timeout: &metav1.Duration{Duration: timeout}}
	}
	if d.HistoryMax > 0 && d.HistoryMax != api.DefaultHistoryLimit {
		e.RevisionHistoryLimit = &d.HistoryMax
	}
	for _, hook := range d.Hooks {
		h.notef(d.ref.String(), "its shell hook %s is not carried over", hook.Command)
	}
	for _, key := range slices.Sorted(maps.Keys(d.fields)) {
		if !slices.Contains(carriedOver, key) && !slices.Contains([]string{"false", "0", "", "<nil>", "[]", "map[]"}, fmt.Sprint(d.fields[key])) {
			h.notef(d.ref.String(), "its %s is not carried over", key)
		}
	}
	local, err := h.addChart(name, e, d)
	if err != nil {
		return nil, err
	}
	return e, errors.Join(h.addValues(ctx, e, d, local), h.addPatches(e, d))
}

// addChart returns the chart if that is at hand.
func (h *helmfileImport) addChart(name string, e *entry, d *declared) (*chart.Chart, error) {
	alias, rest, _ := strings.Cut(d.Chart, "/")
	place := file.Resolve(d.state.dir, d.Chart)
	if _, err := os.Stat(place); err == nil {
		return h.addLocal(e, place)
	}
	e.Version = d.Version
	switch scheme, _, isURL := strings.Cut(d.Chart, "://"); {
	case scheme == "oci":
		above, last := path.Split(d.Chart)
		if chart, tag, isTagged := strings.Cut(last, ":"); isTagged && !strings.Contains(chart, "@") {
			last, e.Version = chart, strings.ReplaceAll(tag, "_", "+")
		} else if isTagged {
			e.Version = ""
		}
		e.Chart = h.addRepository("", above, d.PlainHTTP) + "/" + last
	case (scheme == "http" || scheme == "https") && artifact.Redact(d.Chart) == d.Chart && artifact.IsArchive(d.Chart):
		e.Chart, e.Version, e.AllowUnsigned = d.Chart, "", new(true)
	case isURL:
		h.leaveOpen(name, e, d.Name, "kubepkg fetches no chart from Git, nor from an address with a login in it")
	default:
		if r := h.repositoryOf(d.state, alias); r != nil && rest != "" {
			e.Chart = h.addRepository(alias, r.URL, r.OCI && (r.PlainHTTP || d.PlainHTTP)) + "/" + rest
		} else {
			h.leaveOpen(name, e, path.Base(d.Chart), fmt.Sprintf("its chart %s is neither a path that exists nor in a repository with an http, https or oci address", d.Chart))
		}
	}
	return nil, nil
}

func (h *helmfileImport) repositoryOf(s *state, alias string) *helmfileRepository {
	all := slices.Clone(s.Repositories)
	for _, known := range h.Known {
		all = append(all, helmfileRepository{Name: known.Name, URL: known.URL})
	}
	for _, r := range all {
		if r.OCI && !strings.Contains(r.URL, "://") {
			r.URL = "oci://" + r.URL
		}
		if scheme, _, _ := strings.Cut(r.URL, "://"); r.Name != alias || !slices.Contains([]string{"http", "https", "oci"}, scheme) {
			continue
		}
		if r.Username+r.CAFile+r.CertFile != "" || artifact.Redact(r.URL) != r.URL {
			h.notef("the repository "+alias, "its login and certificates are not written; kubepkg takes them from `helm repo add` and `helm registry login`")
		}
		if r.Verify || r.Keyring != "" {
			h.notef("the repository "+alias, "its charts were verified; give it a keyring in place of allowUnsigned")
		}
		return &r
	}
	return nil
}

// addLocal copies a chart that is whole by itself and has no secret among its defaults. Anything else stays where it is.
func (h *helmfileImport) addLocal(e *entry, place string) (*chart.Chart, error) {
	e.outside, e.Path = place, "charts/"+filepath.Base(place)
	tgz, err := os.ReadFile(place)
	content := artifact.Files{"": tgz}
	if err != nil {
		read, err := chart.ReadDirectory(place)
		if err != nil || slices.ContainsFunc(read.Dependencies, func(d chart.Dependency) bool { return strings.HasPrefix(d.Repository, "file://") }) {
			h.notef(e.Ref.String(), "%s is not copied, and the file refers to it where it is", place)
			return nil, nil
		}
		archive, err := artifact.Pack(read.Files, read.Name)
		if content, tgz = read.Files, archive.Data; err != nil {
			return nil, err
		}
	}
	loaded, err := chart.FromArchive(tgz)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	defaults, _, _ := values.Parse(place, loaded.Values()) // Helm has just read them.
	if _, secret := adopt.SplitSecrets(defaults, nil); len(secret) > 0 {
		h.notef(e.Ref.String(), "%s is not copied, since its default values may hold a secret, and the file refers to it where it is", place)
	} else {
		e.content = content
	}
	return loaded, nil
}
