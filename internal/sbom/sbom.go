// Package sbom describes packages, with their charts and images, in CycloneDX 1.6.
package sbom

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/uuid"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
)

// Package is one package as it is, or would be, installed.
type Package struct {
	Source  *api.PackageSource
	Variant string
	// Needs names the packages that meet its requirements.
	Needs []string
	// Passed are the values that its requirers pass, by component.
	Passed map[string]json.RawMessage
	// Wanted marks a package that is there in its own right.
	Wanted bool
	// Step marks a version that an upgrade only passes through.
	Step bool
}

// document gathers components and their dependencies, each once.
type document struct {
	components []cdx.Component
	// needs has an entry for each component whose dependencies are known.
	needs map[string][]string
	// opaque are the charts and images, which are not looked into.
	opaque map[cdx.BOMReference]bool
}

func (d *document) addPackage(c cdx.Component) {
	if _, known := d.needs[c.BOMRef]; !known {
		d.components, d.needs[c.BOMRef] = append(d.components, c), nil
	}
}

// add gives a chart or an image no entry in needs, since an empty one would say that it depends on nothing.
func (d *document) add(parent string, c cdx.Component) {
	if ref := cdx.BOMReference(c.BOMRef); !d.opaque[ref] {
		d.components, d.opaque[ref] = append(d.components, c), true
	}
	d.needs[parent] = append(d.needs[parent], c.BOMRef)
}

// Marshal returns the document as JSON. The same arguments give the same bytes.
func Marshal(name string, packages []Package, timestamp time.Time) ([]byte, error) {
	const top = "platform"
	d := &document{needs: map[string][]string{top: nil}, opaque: map[cdx.BOMReference]bool{}}
	refs := map[string]string{}
	for _, p := range packages {
		if !p.Step {
			refs[p.Source.Name] = packageComponent(p).BOMRef
		}
	}
	for _, p := range packages {
		ref := packageComponent(p).BOMRef
		if d.addPackage(packageComponent(p)); p.Wanted || p.Step {
			d.needs[top] = append(d.needs[top], ref)
		}
		for _, need := range p.Needs {
			if refs[need] != "" {
				d.needs[ref] = append(d.needs[ref], refs[need])
			}
		}
		d.addContent(ref, p)
	}
	slices.SortFunc(d.components, func(a, b cdx.Component) int { return cmp.Compare(a.BOMRef, b.BOMRef) })
	var dependencies []cdx.Dependency
	for ref, needs := range d.needs {
		dependency := cdx.Dependency{Ref: ref}
		if len(needs) > 0 {
			slices.Sort(needs)
			dependency.Dependencies = new(slices.Compact(needs))
		}
		dependencies = append(dependencies, dependency)
	}
	slices.SortFunc(dependencies, func(a, b cdx.Dependency) int { return cmp.Compare(a.Ref, b.Ref) })
	bom := cdx.NewBOM()
	bom.Components, bom.Dependencies = new(append([]cdx.Component{}, d.components...)), &dependencies
	if len(d.opaque) > 0 {
		bom.Compositions = &[]cdx.Composition{{Aggregate: cdx.CompositionAggregateUnknown, Dependencies: new(slices.Sorted(maps.Keys(d.opaque)))}}
	}
	bom.Metadata = &cdx.Metadata{
		Timestamp: timestamp.UTC().Format(time.RFC3339),
		Tools:     &cdx.ToolsChoice{Components: &[]cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "kubepkg"}}},
		Component: &cdx.Component{BOMRef: top, Type: cdx.ComponentTypePlatform, Name: name},
	}
	content, err := encode(bom)
	if err != nil {
		return nil, err
	}
	bom.SerialNumber = uuid.NewHash(sha256.New(), uuid.NameSpaceURL, content, 5).URN()
	return encode(bom)
}

func encode(bom *cdx.BOM) ([]byte, error) {
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).SetEscapeHTML(false).EncodeVersion(bom, cdx.SpecVersion1_6)
	return out.Bytes(), err
}

func (d *document) addContent(ref string, p Package) {
	spec := &p.Source.Spec
	if variant := spec.Variant(p.Variant); variant != nil {
		for _, c := range variant.Components {
			switch {
			case c.Install == nil:
			case c.Chart != nil:
				purl := packageURL("helm", c.Chart.Name, c.Chart.Version, "checksum", c.Chart.Digest, "repository_url", artifact.Redact(c.Chart.Repository))
				d.add(ref, cdx.Component{BOMRef: purl, PackageURL: purl, Type: cdx.ComponentTypeLibrary, Name: c.Chart.Name, Version: c.Chart.Version, Hashes: hashes(c.Chart.Digest)})
			case spec.SourceRef != nil:
				if tree, err := artifact.ParseOCI(spec.SourceRef.URL); err == nil {
					d.add(ref, ociComponent(cdx.ComponentTypeLibrary, tree))
				}
			}
		}
	}
	for _, image := range spec.Images {
		if parsed, err := artifact.ParseImage(image); err == nil {
			d.add(ref, ociComponent(cdx.ComponentTypeContainer, parsed))
		}
	}
}

func packageComponent(p Package) cdx.Component {
	source := p.Source
	purl := packageURL("generic", source.Name, source.Spec.Version)
	c := cdx.Component{
		BOMRef: purl, PackageURL: purl, Type: cdx.ComponentTypeApplication, Name: source.Name, Version: source.Spec.Version,
		Description: source.Annotations[api.AnnotationDescription], Hashes: hashes(source.Annotations[api.AnnotationSpecDigest]),
	}
	properties := slices.DeleteFunc([]cdx.Property{
		{Name: "kubepkg:build", Value: strconv.Itoa(int(source.Spec.Build))},
		{Name: "kubepkg:variant", Value: cmp.Or(p.Variant, api.DefaultVariant)},
		{Name: "kubepkg:repository", Value: source.Labels[api.LabelRepository]},
	}, func(p cdx.Property) bool { return p.Value == "" })
	c.Properties = &properties
	if home, err := url.Parse(source.Annotations[api.AnnotationHome]); err == nil && home.Host != "" {
		c.ExternalReferences = &[]cdx.ExternalReference{{Type: cdx.ERTypeWebsite, URL: home.String()}}
	}
	return c
}

func ociComponent(kind cdx.ComponentType, ref artifact.Reference) cdx.Component {
	purl := packageURL("oci", path.Base(ref.Path), ref.Digest, "repository_url", ref.Name(), "tag", ref.Tag)
	return cdx.Component{BOMRef: purl, PackageURL: purl, Type: kind, Name: ref.Name(), Version: cmp.Or(ref.Tag, ref.Digest), Hashes: hashes(ref.Digest)}
}

func hashes(digest string) *[]cdx.Hash {
	if !artifact.IsDigest(digest) {
		return nil
	}
	return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: strings.TrimPrefix(digest, "sha256:")}}
}

// packageURL takes qualifiers as keys and values in turn, sorted by key, and leaves out the empty ones.
func packageURL(kind, name, version string, qualifiers ...string) string {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	purl := fmt.Sprintf("pkg:%s/%s", kind, escape(name))
	if version != "" {
		purl += "@" + escape(version)
	}
	separator := "?"
	for pair := range slices.Chunk(qualifiers, 2) {
		if pair[1] != "" {
			purl, separator = purl+separator+pair[0]+"="+escape(pair[1]), "&"
		}
	}
	return purl
}
