package platform

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/platform/file"
)

const (
	// carrierName is that of the package through which a bundle's index pins the platform's own files and its images. It is never installed.
	carrierName   = "platform.kubepkg.dev"
	carrierFile   = "platform.json"
	carrierFormat = 1
)

// Carried is a platform as a bundle holds it.
type Carried struct {
	Format      int    `json:"format"`
	Environment string `json:"environment"`
	File        []byte `json:"file"`
	Lock        []byte `json:"lock"`
	// Files are those that the platform file names, but for local content, by their paths as it writes them.
	Files map[string][]byte `json:"files"`
}

// Source makes the package that carries the platform, and that pins some images.
func (c Carried) Source(set *sources.Set, images []string) (*api.PackageSource, error) {
	c.Format = carrierFormat
	text, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	archive, err := artifact.Pack(artifact.Files{carrierFile: text}, "")
	set.AddLocal(archive.Data)
	source := SourceOf(carrierName, metav1.NamespaceDefault, api.Chart{
		Repository: api.StoredRepository, Name: carrierName, Version: chart.ManifestsVersion, Digest: api.Digest(archive.Data),
	}, nil)
	source.Spec.Images = images
	return source, err
}

// ReadCarried returns the platform in a bundle.
func ReadCarried(ctx context.Context, set *sources.Set) (*Carried, error) {
	source, tgz, err := bundled(ctx, set, carrierName)
	if err != nil {
		return nil, err
	} else if source == nil {
		return nil, hint.With(fmt.Errorf("there is no %s here, and the bundle does not contain one", file.Name), "name a file with -f, or a package with `kubepkg install NAME --bundle FILE`")
	}
	files, err := artifact.Unpack(tgz)
	carried := &Carried{}
	if err == nil {
		err = json.Unmarshal(files[carrierFile], carried)
	}
	if err == nil && carried.Format != carrierFormat {
		err = hint.With(fmt.Errorf("the bundle's platform has the format %d, which this kubepkg cannot read", carried.Format), "upgrade kubepkg")
	}
	return carried, err
}

// bundled returns the bundle's package of one chart with that chart's archive, or nil if it has none of the name.
func bundled(ctx context.Context, set *sources.Set, name string) (*api.PackageSource, []byte, error) {
	offer, err := set.Versions(ctx, name, "")
	if err != nil || len(offer.Candidates) == 0 {
		return nil, nil, err
	}
	source, err := set.Source(ctx, offer.Candidates[0])
	if err != nil {
		return nil, nil, err
	}
	components := source.Spec.Variants[0].Components
	if len(components) != 1 || components[0].Chart == nil {
		return nil, nil, nil
	}
	client, err := set.Fetcher(ctx, source)
	if err != nil {
		return nil, nil, err
	}
	tgz, _, err := client.Chart(ctx, artifact.ChartRef(*components[0].Chart))
	return source, tgz, err
}

// fromBundle returns nil for a folder that the bundle does not have, which may be at hand.
func (p *Platform) fromBundle(ctx context.Context, e *file.Entry) (*pinned, error) {
	const again = "make the bundle again from this platform file and its lock, for this environment"
	source, tgz, err := bundled(ctx, p.sources, e.Object.Name)
	if err != nil || source == nil && e.Path != "" {
		return nil, err
	} else if source == nil {
		return nil, hint.With(fmt.Errorf("the bundle does not have %s", e.Object.Name), again)
	}
	loaded, err := chart.FromArchive(tgz)
	if err != nil {
		return nil, err
	}
	version := &pinned{
		chart: *source.Spec.Variants[0].Components[0].Chart, version: packageVersion(loaded.Version()), origin: artifact.Redact(e.Chart),
		trust: api.ChartTrust{Bundled: !source.IsUnsigned()}, description: loaded.Description(), home: loaded.Home(), encrypted: loaded.Encrypted(),
	}
	if pin := p.pinOf(e); pin != nil && pin.Digest != loaded.Digest {
		return nil, hint.With(fmt.Errorf("the bundle has it with the digest %s, and the lock has %s", loaded.Digest, pin.Digest), again)
	}
	if loaded.IsManifests() {
		version.version = ""
	}
	if p.sources.AddLocal(tgz); !version.chart.IsStored() {
		version.origin = version.chart.Repository
	}
	return version, nil
}
