package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
)

var pluginName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// checker gathers every mistake of a recipe, each with its line.
type checker struct {
	*Recipe
	document yamlfile.Document
	faults   []error
}

type field []string

func (f field) at(step string) field { return append(slices.Clip(f), step) }
func (f field) item(i int) field     { return f.at(strconv.Itoa(i)) }

func (c *checker) fault(f field, remedy, format string, args ...any) {
	c.faults = append(c.faults, &yamlfile.Error{Position: c.document.Locate(f...), Message: strings.Join(f, ".") + ": " + fmt.Sprintf(format, args...), Remedy: remedy})
}

func (c *checker) all() error {
	spec := field{"spec"}
	if err := api.ValidateName(c.Metadata.Name); err != nil {
		c.fault(field{"metadata", "name"}, "", "%v", err)
	}
	if _, err := api.ParseVersion(c.Spec.Version); err != nil {
		c.fault(spec.at("version"), "", "%v", err)
	}
	if c.Spec.Build < 0 {
		c.fault(spec.at("build"), "", "must not be negative")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Spec.Sources)) {
		c.source(spec.at("sources").at(name), c.Spec.Sources[name])
	}
	for _, name := range slices.Sorted(maps.Keys(c.Spec.Charts)) {
		if err := api.ValidateName(name); err != nil {
			c.fault(spec.at("charts").at(name), "", "%v", err)
		}
		c.chart(spec.at("charts").at(name), c.Spec.Charts[name])
	}
	c.pkg(spec.at("package"))
	c.verify(spec.at("verify"))
	return errors.Join(c.faults...)
}

func (c *checker) source(f field, s Source) {
	kinds := slices.DeleteFunc([]bool{s.URL != "", s.Chart != nil, s.Dir != "", s.Name != ""}, func(set bool) bool { return !set })
	switch {
	case len(kinds) != 1:
		c.fault(f, "", "set exactly one of url, chart, dir and plugin")
	case s.URL == "" && s.SHA256+s.Path != "":
		c.fault(f, "", "sha256 and path go with url")
	case s.Name == "" && s.With != nil:
		c.fault(f.at("with"), "", "goes with plugin")
	case s.Name != "":
		c.plugin(f, s.Plugin)
	case s.Chart != nil && (s.Chart.Repository == "" || s.Chart.Name == "" || s.Chart.Version == ""):
		c.fault(f.at("chart"), "", "needs repository, name and version")
	case s.Chart != nil && !artifact.IsDigest(s.Chart.Digest):
		c.fault(f.at("chart").at("digest"), "it is sha256: and the hash of the .tgz; `kubepkg init` fills it in", "a chart must be pinned by its digest")
	case s.URL == "":
	case !strings.HasPrefix(s.URL, "https://") && !strings.HasPrefix(s.URL, "http://"):
		c.fault(f.at("url"), "local files are a source with dir", "must start with https:// or http://")
	case !artifact.IsDigest(s.Digest()):
		c.fault(f.at("sha256"), "`sha256sum FILE` gives it", "a url must be pinned by 64 hex digits")
	case s.Path != "" && !fs.ValidPath(path.Clean(s.Path)):
		c.fault(f.at("path"), "", "%q leaves the archive", s.Path)
	}
}

func (c *checker) plugin(f field, p Plugin) {
	if !pluginName.MatchString(p.Name) {
		c.fault(f.at("plugin"), "a plugin is found on PATH by its name", "%q is not a plugin's name", p.Name)
	}
}

func (c *checker) sourceNames(f field, names []string) {
	if len(names) == 0 {
		c.fault(f, "", "name at least one source")
	}
	for _, name := range names {
		if _, ok := c.Spec.Sources[name]; !ok {
			c.fault(f, hint.DidYouMean(name, slices.Collect(maps.Keys(c.Spec.Sources))), "there is no source %q", name)
		}
	}
}

func isObject(value *apiextensionsv1.JSON) bool {
	return value != nil && strings.HasPrefix(string(value.Raw), "{")
}

func (c *checker) chart(f field, chart Chart) {
	c.sourceNames(f.at("from"), chart.From)
	for i, selector := range chart.Exclude {
		if selector == (Selector{}) {
			c.fault(f.at("exclude").item(i), "", "needs a kind or a name")
		}
	}
	for i, patch := range chart.Patches {
		if patch.Selector == (Selector{}) || !isObject(patch.Merge) {
			c.fault(f.at("patches").item(i), "", "needs a kind or a name, and a mapping under merge")
		}
	}
	if chart.Values != nil && !isObject(chart.Values) {
		c.fault(f.at("values"), "", "must be a mapping")
	}
	for i, step := range chart.Steps {
		c.plugin(f.at("steps").item(i), step)
	}
}

func (c *checker) pkg(f field) {
	spec := c.Spec.Package.DeepCopy()
	if spec.Version != "" || spec.Build != 0 || spec.SourceRef != nil {
		c.fault(f, "version and build go directly under spec", "takes no version, build or sourceRef")
	}
	if len(spec.Variants) == 0 {
		c.fault(f, "add variants: [{name: default}]", "needs a variant")
	}
	for _, variant := range spec.Variants {
		for _, component := range variant.Components {
			f := f.at("variants").at(variant.Name).at("components").at(component.Name)
			if _, ok := c.Spec.Charts[component.Path]; !ok && component.Path != "" {
				c.fault(f.at("path"), hint.DidYouMean(component.Path, slices.Collect(maps.Keys(c.Spec.Charts))), "there is no chart %q under spec.charts", component.Path)
			}
			if len(component.Libraries)+len(component.ValuesFiles) > 0 {
				c.fault(f, "use the chart's values and overlay", "libraries and valuesFiles are for package trees, not for built charts")
			}
		}
	}
	for i, image := range spec.Images {
		if _, err := artifact.ParseImage(image); err != nil {
			c.fault(f.at("images").item(i), "write NAME:TAG@sha256:DIGEST", "%v", err)
		}
	}
	spec.SourceRef = &api.SourceRef{Kind: api.SourceOCIArtifact, URL: "oci://"} // It makes paths valid.
	if joined, ok := spec.Validate().(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			name, message, _ := strings.Cut(strings.TrimPrefix(err.Error(), "spec."), ": ")
			c.fault(append(slices.Clip(f), strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(".[]", r) })...), "", "%s", message)
		}
	}
}

func (c *checker) verify(f field) {
	for i, rule := range c.Spec.Verify.Images {
		f := f.at("images").item(i)
		if keyless := rule.Identity+rule.Issuer != ""; keyless == (rule.Key != "") || keyless && (rule.Identity == "" || rule.Issuer == "") {
			c.fault(f, "", "set either key, or identity and issuer")
		}
		if !slices.Contains([]string{"", "sha256", "sha384", "sha512"}, rule.SignatureDigest) {
			c.fault(f.at("signatureDigest"), "", "%q is not one of sha256, sha384, sha512", rule.SignatureDigest)
		}
		if len(rule.Repositories) == 0 || slices.ContainsFunc(rule.Repositories, func(pattern string) bool {
			_, err := path.Match(pattern, "")
			return err != nil
		}) {
			c.fault(f.at("repositories"), "", "needs patterns such as quay.io/jetstack/*")
		}
	}
	for i, rule := range c.Spec.Verify.Charts {
		f := f.at("charts").item(i)
		c.sourceNames(f.at("sources"), rule.Sources)
		for _, name := range rule.Sources {
			if source, ok := c.Spec.Sources[name]; ok && source.Chart == nil {
				c.fault(f.at("sources"), "", "%s is not a published chart, so it has no provenance", name)
			}
		}
		if rule.Keyring == "" {
			c.fault(f, "", "needs a keyring")
		}
	}
}
