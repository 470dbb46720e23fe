package build

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/inspect"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
)

// Survey is what a package's charts render with their default values.
type Survey struct {
	// Objects are those of all variants.
	Objects inspect.Objects
	// undeclared is the access that they grant beyond the package's permissions.
	undeclared []string
	// granted is all the access that they grant.
	granted api.Permissions
}

type chartLoader func(*api.Variant, *api.Component) (*chart.Chart, error)

// survey renders every component. Its warnings start with where.
func (b *Builder) survey(ctx context.Context, where string, spec *api.PackageSourceSpec, load chartLoader) (Survey, error) {
	var s Survey
	for v := range spec.Variants {
		variant := &spec.Variants[v]
		byNamespace := map[string]inspect.Objects{}
		for c := range variant.Components {
			component := &variant.Components[c]
			loaded, err := load(variant, component)
			if err != nil {
				return s, err
			}
			objects, err := b.render(ctx, where, loaded, component)
			if err != nil {
				return s, inComponent(component, err)
			}
			if install := component.Install; install != nil {
				s.Objects = append(s.Objects, objects...)
				byNamespace[install.Namespace] = append(byNamespace[install.Namespace], objects...)
				if granted := objects.Permissions(install.Namespace); granted != nil {
					s.granted.Rules, s.granted.ClusterWide = append(s.granted.Rules, granted.Rules...), s.granted.ClusterWide || granted.ClusterWide
				}
			}
		}
		undeclared, err := inspect.Undeclared(ctx, byNamespace, spec.Permissions)
		if err != nil {
			return s, err
		}
		s.undeclared = append(s.undeclared, undeclared...)
	}
	slices.Sort(s.undeclared)
	s.undeclared = slices.Compact(s.undeclared)
	return s, nil
}

func inComponent(component *api.Component, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("component %s: %w", component.Name, err)
}

func (b *Builder) render(ctx context.Context, where string, loaded *chart.Chart, component *api.Component) (inspect.Objects, error) {
	if err := checkDependencies(loaded); err != nil || component.Install == nil {
		return nil, err
	}
	if _, err := health.Compile(component.Install); err != nil {
		return nil, err
	}
	objects, err := inspect.Render(ctx, loaded, component, b.Values)
	if _, ok := errors.AsType[*inspect.ValuesError](err); ok {
		b.Warn(fmt.Sprintf("%s: component %s does not render with its default values, so its images and needs are unknown; --values gives it others: %v", where, component.Name, err))
		return objects, nil
	}
	return objects, err
}

// stale says where a spec's CRDs and permissions lag behind its charts.
func (s Survey) stale(spec *api.PackageSourceSpec) (lines []string) {
	if crds := slices.DeleteFunc(s.Objects.CRDs(), func(name string) bool { return slices.Contains(spec.CRDs, name) }); len(crds) > 0 {
		lines = append(lines, "crds does not list "+strings.Join(crds, ", "))
	}
	if len(s.undeclared) > 0 {
		lines = append(lines, "permissions does not cover "+strings.Join(s.undeclared, "; "))
	}
	return lines
}

// LacksEntries reports whether a spec leaves out a CRD, or an image although it pins others.
func (s Survey) LacksEntries(spec *api.PackageSourceSpec) bool {
	pins := images.PinsOf(spec.Images)
	return slices.ContainsFunc(s.Objects.CRDs(), func(name string) bool { return !slices.Contains(spec.CRDs, name) }) ||
		len(spec.Images) > 0 && slices.ContainsFunc(images.Of(s.Objects), func(image string) bool { return !pins.Has(image) })
}

// staleImages says where a spec's images lag behind its charts.
func (s Survey) staleImages(spec *api.PackageSourceSpec) (lines []string) {
	rendered := images.Of(s.Objects)
	if old := images.Superseded(spec.Images, rendered); len(old) > 0 {
		lines = append(lines, fmt.Sprintf("images still has %s, though the charts render another version", strings.Join(old, ", ")))
	}
	if missing := slices.DeleteFunc(rendered, images.PinsOf(spec.Images).Has); len(missing) > 0 {
		lines = append(lines, "images does not pin "+strings.Join(missing, ", "))
	}
	return lines
}

// CheckSource fetches and renders the charts of a PackageSource, and warns of what it does not declare.
// If they are out of reach it warns and returns false, so that sources can still be validated offline.
func (b *Builder) CheckSource(ctx context.Context, where string, spec *api.PackageSourceSpec) (checked bool, err error) {
	s, err := b.survey(ctx, where, spec, func(variant *api.Variant, component *api.Component) (*chart.Chart, error) {
		if component.Chart == nil && spec.SourceRef.Kind != api.SourceOCIArtifact {
			return nil, errOnlyFlux
		}
		return content.Chart(ctx, b.Client, spec, variant, component)
	})
	if outOfReach(err) && ctx.Err() == nil {
		b.Warn(fmt.Sprintf("%s is not checked against its charts: %v", where, err))
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("%s: %w", where, err)
	}
	lines := s.stale(spec)
	if len(spec.Images) > 0 {
		lines = append(lines, s.staleImages(spec)...)
	}
	for _, line := range lines {
		b.Warn(where + ": spec." + line)
	}
	return true, nil
}

var errOnlyFlux = errors.New("only Flux can fetch its sourceRef")

func outOfReach(err error) bool {
	_, offline := errors.AsType[*net.OpError](err)
	return offline || errors.Is(err, artifact.ErrNoTLS) || errors.Is(err, errOnlyFlux)
}

// CheckTree composes the chart of each component that has a path, as an install would.
func CheckTree(ctx context.Context, client *artifact.Client, spec *api.PackageSourceSpec) error {
	for _, variant := range spec.Variants {
		for _, component := range variant.Components {
			if component.Chart != nil {
				continue
			}
			if _, err := content.Chart(ctx, client, spec, &variant, &component); err != nil {
				return err
			}
		}
	}
	return nil
}
