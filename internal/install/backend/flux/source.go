package flux

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	watcherv1 "github.com/fluxcd/source-watcher/api/v2/v1beta1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/backend/flux/compose"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// location is what the registry and the cluster say about where a component's chart is.
type location struct {
	// pin is set for a chart or a package tree in a registry.
	pin *artifact.Pin
	// missing means that the Flux source which the package names does not exist yet.
	missing bool
	access  access
}

// locate does all the reading that composing needs.
func (f *flux) locate(ctx context.Context, input *content.Input) (location, error) {
	where, err := f.find(ctx, input)
	switch chart := input.Component.Chart; {
	case err != nil:
	case where.pin != nil:
		where.access = f.accessTo(ctx, input, &url.URL{Scheme: "oci", Host: where.pin.Registry})
	case chart != nil:
		if server, err := url.Parse(chart.Repository); err == nil {
			where.access = f.accessTo(ctx, input, server.JoinPath(artifact.IndexName))
		}
	}
	return where, err
}

func (f *flux) find(ctx context.Context, input *content.Input) (location, error) {
	component, tree := &input.Component, input.SourceRef
	switch {
	case component.Chart.IsStored():
		return location{}, hint.With(errors.New("the flux backend cannot install local content, since Flux fetches every chart itself"),
			"publish the chart with `helm push`, and install it by its oci:// address")
	case component.Chart != nil:
		chart := artifact.ChartRef(*component.Chart)
		chart.Digest = input.Chart.Digest
		pin, err := input.Fetcher.PinChart(ctx, chart)
		return location{pin: pin}, err
	case len(component.Libraries) > 0:
		return location{}, hint.With(fmt.Errorf("the flux backend cannot copy libraries (%s) into a chart", strings.Join(component.Libraries, ", ")),
			"put them under the chart's charts/, or use --backend helm")
	case tree.Kind == api.SourceOCIArtifact:
		pin, err := input.Fetcher.PinTree(ctx, tree.URL)
		return location{pin: pin}, err
	}
	// The answer only adds to a warning, so a source that cannot be read is no error.
	live, err := f.cluster.Get(ctx, object.Named(sourcev1.GroupVersion.WithKind(tree.Kind), tree.Namespace, tree.Name))
	return location{missing: err == nil && live == nil}, nil
}

// addSource tells Flux where the chart is.
func (c *composer) addSource(where location) error {
	component, tree := &c.input.Component, c.input.SourceRef
	c.warnings = append(c.warnings, where.access.warnings...)
	switch {
	case component.Chart != nil && where.pin != nil:
		name, err := addNamedSource(c, pinnedRepository(where, sourcev1.OCILayerCopy))
		c.helmRelease.ChartRef = compose.ChartInOCIRepository(name)
		return err
	case component.Chart != nil:
		return c.addHelmRepository(artifact.ChartRef(*component.Chart), where.access.Access)
	case tree.Kind == api.SourceOCIArtifact:
		name, err := addNamedSource(c, pinnedRepository(where, sourcev1.OCILayerExtract))
		if err != nil {
			return err
		}
		return c.addGenerator(compose.ArtifactGenerator("", name, tree.Path, component))
	}
	var note string
	if where.missing {
		note = "; that source does not exist yet"
	}
	c.warnf("component %s follows the %s %s/%s, so its chart is neither pinned nor checked%s", component.Name, tree.Kind, tree.Namespace, tree.Name, note)
	if tree.Kind == api.SourceGitRepository {
		c.helmRelease.Chart = compose.ChartInGit(tree, component)
		return nil
	}
	return c.addGenerator(compose.ArtifactGenerator(tree.Namespace, tree.Name, tree.Path, component))
}

func pinnedRepository(where location, operation string) *sourcev1.OCIRepositorySpec {
	pin, reach := where.pin, where.access.Access
	reach.PlainHTTP = pin.PlainHTTP
	layer := sourcev1.OCILayerSelector{MediaType: pin.LayerType, Operation: operation}
	return compose.OCIRepository("oci://"+pin.Name(), sourcev1.OCIRepositoryRef{Digest: pin.Digest}, layer, reach)
}

func (c *composer) addHelmRepository(chart artifact.ChartRef, reach compose.Access) error {
	if address, err := url.Parse(chart.Repository); err != nil || address.User != nil {
		return hint.With(errors.New("the flux backend will not write a Helm repository's credentials into a HelmRepository"), "use --mirror, or --backend helm")
	}
	c.warnf("Flux cannot pin a chart from an HTTP repository, so it installs whatever is served as %s", chart)
	name, err := addNamedSource(c, compose.HelmRepository(chart, reach))
	c.helmRelease.Chart = compose.ChartInHelmRepository(name, chart)
	return err
}

// addNamedSource adds a source that is named after its spec.
func addNamedSource[S compose.Spec](c *composer, spec *S) (name string, err error) {
	fields, err := compose.Fields(spec)
	if err != nil {
		return "", err
	}
	name = c.nameFor(fields)
	return name, addObject(c, c.metadata(name), spec)
}

// addGenerator names the generator and its output after its source and what it copies.
func (c *composer) addGenerator(spec *watcherv1.ArtifactGeneratorSpec) error {
	source, sourceErr := compose.Fields(&spec.Sources[0])
	output, outputErr := compose.Fields(&spec.OutputArtifacts[0])
	if err := errors.Join(sourceErr, outputErr); err != nil {
		return err
	}
	name := c.nameFor([]any{source, output["copy"]})
	spec.OutputArtifacts[0].Name = name
	c.helmRelease.ChartRef = compose.ChartInGeneratedArtifact(name)
	return addObject(c, c.metadata(name), spec)
}
