package api

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	chartRepositoryPattern = regexp.MustCompile(`^(https?|oci|cluster)://`)
	registryPattern        = regexp.MustCompile(`^(\[[0-9a-fA-F:]+\]|[A-Za-z0-9.-]+)(:[0-9]+)?$`)
	digestPattern          = regexp.MustCompile(`^sha256:[a-f0-9]{64}$`)
)

const maxReleaseName = 53

// ValidateName checks a package's name, which must also serve as a label value.
func ValidateName(name string) error {
	if len(name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q is not a valid name: use at most 63 lowercase letters, digits, '-' and '.'", name)
	}
	return nil
}

// ParseVersion reads a package version: strict semver, with an optional leading v.
func ParseVersion(version string) (*semver.Version, error) {
	parsed, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	if err != nil {
		return nil, fmt.Errorf("%q is not a semantic version such as 1.2.0", version)
	}
	return parsed, nil
}

// faults gathers what is wrong with a spec, each with the path of its field.
type faults []error

func (f *faults) add(field, format string, args ...any) {
	*f = append(*f, &FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
}

// FieldError is one fault of a spec.
//
// +kubebuilder:object:generate=false
type FieldError struct{ Field, Message string }

func (e *FieldError) Error() string { return e.Field + ": " + e.Message }

func (f *faults) oneOf(field, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		f.add(field, "%q is not one of %s", value, strings.Join(allowed, ", "))
	}
}

func (f *faults) constraint(field, value string) {
	if value == "" {
		return
	}
	if _, err := semver.NewConstraint(value); err != nil {
		f.add(field, "%q is not a version constraint such as ~1.2 or \">=1.2 <2\"", value)
	}
}

func (f *faults) release(field, name, namespace string) {
	if name != "" && (len(name) > maxReleaseName || len(validation.IsDNS1123Subdomain(name)) > 0) {
		f.add(field, "%q is not a release name: use at most %d lowercase letters, digits, '-' and '.'", name, maxReleaseName)
	}
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		f.add(field, "%q is not a namespace: use at most 63 lowercase letters, digits and '-'", namespace)
	}
}

func (f *faults) crdUpgrade(field string, mode CRDUpgrade) {
	f.oneOf(field+".upgradeCRDs", string(mode), string(CRDsSkip), string(CRDsCreate), string(CRDsCreateReplace))
}

// Validate reports everything that would keep a Package with this spec from being stored or applied.
func (s *PackageSpec) Validate() error {
	var f faults
	f.constraint("spec.version", s.Version)
	f.oneOf("spec.crdPolicy", string(s.CRDPolicy), string(CRDsRetain), string(CRDsDelete))
	f.oneOf("spec.drift", string(s.Drift), string(DriftIgnore), string(DriftReport), string(DriftCorrect))
	f.oneOf("spec.dataPolicy", string(s.DataPolicy), string(DataRetain), string(DataDelete))
	for _, need := range s.Needs {
		if _, err := ParseNeed(need); err != nil {
			f.add("spec.needs", "%v", err)
		}
	}
	if s.Build != nil && (*s.Build < 0 || !s.IsExact()) {
		f.add("spec.build", "must be 0 or more, and needs an exact version such as 1.2.3")
	}
	if upgrade := s.Upgrade; upgrade != nil {
		f.oneOf("spec.upgrade.mode", string(upgrade.Mode), string(UpgradeAuto), string(UpgradeManual))
		if s.MaxAttempts() < 1 {
			f.add("spec.upgrade.maxAttempts", "must be at least 1")
		}
		if _, err := upgrade.Window.UntilOpen(time.Time{}); err != nil {
			f.add("spec.upgrade.window", "%v", err)
		}
	}
	if s.HistoryLimit() < 1 {
		f.add("spec.revisionHistoryLimit", "must be at least 1")
	}
	for name, override := range s.Components {
		field := "spec.components." + name
		f.release(field, override.ReleaseName, override.Namespace)
		f.crdUpgrade(field, override.UpgradeCRDs)
		f.oneOf(field+".wait", string(override.Wait), string(WaitBeforeHooks), string(WaitAfterHooks), string(WaitNever))
		for _, pointer := range override.NullPaths {
			if !strings.HasPrefix(pointer, "/") {
				f.add(field+".nullPaths", "%q is not a JSON Pointer such as /limits/cpu", pointer)
			}
		}
		for pointer, numberType := range override.NumberTypes {
			if !strings.HasPrefix(pointer, "/") {
				f.add(field+".numberTypes", "%q is not a JSON Pointer such as /service/port", pointer)
			}
			f.oneOf(field+".numberTypes", string(numberType), string(NumberInt64), string(NumberFloat64))
		}
		for i, patch := range override.Patches {
			f.selector(fmt.Sprintf("%s.patches[%d].target", field, i), patch.Target)
		}
		for i, exception := range override.IgnoreDrift {
			f.selector(fmt.Sprintf("%s.ignoreDrift[%d].target", field, i), exception.Target)
			for _, pointer := range exception.Paths {
				if !strings.HasPrefix(pointer, "/") {
					f.add(field+".ignoreDrift", "%q is not a JSON Pointer such as /spec/replicas", pointer)
				}
			}
		}
		for _, ref := range override.ValuesFrom {
			if ref.Name == "" || ref.Kind != "Secret" && ref.Kind != "ConfigMap" {
				f.add(field+".valuesFrom", "needs a name, and the kind Secret or ConfigMap")
			}
		}
	}
	slices.SortFunc(f, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(f...)
}

// Validate reports everything that would keep a Repository with this spec from being stored.
func (s *RepositorySpec) Validate() error {
	var f faults
	if s.URL == "" {
		f.add("spec.url", "must be set")
	}
	for _, host := range s.PlainHTTPRegistries {
		if !registryPattern.MatchString(host) {
			f.add("spec.plainHTTPRegistries", "%q is not a host or host:port", host)
		}
	}
	if s.Trust != nil {
		f.oneOf("spec.trust.format", s.Trust.Format, TrustFormatTUF)
		if len(s.Trust.RootKeys) == 0 {
			f.add("spec.trust.rootKeys", "needs at least one key")
		}
		if s.Trust.RootThreshold < 0 {
			f.add("spec.trust.rootThreshold", "must be at least 1")
		}
	}
	return errors.Join(f...)
}

// Validate reports everything that would keep a source with this spec from being stored or installed.
func (s *PackageSourceSpec) Validate() error {
	var f faults
	if s.Version != "" {
		if _, err := ParseVersion(s.Version); err != nil {
			f.add("spec.version", "%v", err)
		}
	}
	if s.Build < 0 {
		f.add("spec.build", "must not be negative")
	}
	if ref := s.SourceRef; ref != nil {
		switch {
		case !slices.Contains([]string{SourceGitRepository, SourceOCIRepository, SourceOCIArtifact}, ref.Kind):
			f.add("spec.sourceRef.kind", "%q is not one of GitRepository, OCIRepository, OCIArtifact", ref.Kind)
		case ref.Kind == SourceOCIArtifact && ref.URL == "":
			f.add("spec.sourceRef", "OCIArtifact needs url")
		case ref.Kind != SourceOCIArtifact && (ref.Name == "" || ref.Namespace == ""):
			f.add("spec.sourceRef", "%s needs name and namespace", ref.Kind)
		}
	}
	for i := range s.Variants {
		variant := &s.Variants[i]
		field := "spec.variants[" + variant.Name + "]"
		if variant.Name == "" {
			f.add(field, "needs a name")
		} else if s.Variant(variant.Name) != variant {
			f.add(field, "is defined twice")
		}
		f.variant(field, variant, s.SourceRef != nil)
	}
	return errors.Join(f...)
}

func (f *faults) variant(field string, variant *Variant, hasTree bool) {
	for i, r := range variant.Requires {
		field := fmt.Sprintf("%s.requires[%d]", field, i)
		switch {
		case (r.Package == "") == (r.Capability == ""):
			f.add(field, "set either package or capability")
		case r.Package == "" && (r.Variant != "" || len(r.Components) > 0):
			f.add(field, "variant and components need package")
		}
		f.constraint(field+".version", r.Version)
	}
	for i := range variant.Components {
		component := &variant.Components[i]
		field := field + ".components[" + component.Name + "]"
		if component.Name == "" {
			f.add(field, "needs a name")
		} else if variant.Component(component.Name) != component {
			f.add(field, "is defined twice")
		}
		f.chart(field, component, variant, hasTree)
		f.install(field+".install", component, variant)
	}
	if _, err := variant.OrderedComponents(); err != nil {
		f.add(field, "%v", err)
	}
}

func (f *faults) chart(field string, component *Component, variant *Variant, hasTree bool) {
	switch {
	case (component.Path == "") == (component.Chart == nil):
		f.add(field, "set either path or chart")
	case component.Path != "" && !hasTree:
		f.add(field, "path needs spec.sourceRef")
	case component.Path == "" && len(component.Libraries)+len(component.ValuesFiles) > 0:
		f.add(field, "libraries and valuesFiles need path")
	}
	for _, name := range component.Libraries {
		if variant.Library(name) == nil {
			f.add(field+".libraries", "the variant has no library %q", name)
		}
	}
	chart := component.Chart
	if chart == nil {
		return
	}
	if !chartRepositoryPattern.MatchString(chart.Repository) {
		f.add(field+".chart.repository", "%q must start with https://, http:// or oci://", chart.Repository)
	}
	if chart.Name == "" || chart.Version == "" {
		f.add(field+".chart", "needs name and version")
	} else if _, err := semver.NewVersion(chart.Version); err != nil {
		f.add(field+".chart.version", "%q is not one exact version", chart.Version)
	}
	if chart.Digest != "" && !digestPattern.MatchString(chart.Digest) {
		f.add(field+".chart.digest", "must be sha256: and 64 lowercase hex digits")
	}
}

func (f *faults) install(field string, component *Component, variant *Variant) {
	install := component.Install
	if install == nil {
		return
	}
	if install.Namespace == "" {
		f.add(field+".namespace", "must be set")
	}
	f.release(field, component.ReleaseName(), install.Namespace)
	f.crdUpgrade(field, install.UpgradeCRDs)
	f.oneOf(field+".waitStrategy", install.WaitStrategy, "poller", "legacy")
	f.oneOf(field+".phase", install.Phase, PhasePreUpgrade)
	for _, name := range install.DependsOn {
		if variant.Component(name) == nil {
			f.add(field+".dependsOn", "the variant has no component %q", name)
		}
	}
	for _, e := range install.HealthCheckExprs {
		if e.APIVersion == "" || e.Kind == "" || e.Current == "" {
			f.add(field+".healthCheckExprs", "each needs apiVersion, kind and current")
		}
	}
	for _, r := range install.ReadyWhen {
		if r.APIVersion == "" || r.Kind == "" || r.Name == "" || r.Condition == "" {
			f.add(field+".readyWhen", "each needs apiVersion, kind, name and condition")
		}
	}
}
