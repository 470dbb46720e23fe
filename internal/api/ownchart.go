package api

import (
	"encoding/json"
	"fmt"
	"strings"
)

// StoredRepository is the repository of a chart whose archive is stored in the cluster.
const StoredRepository = "cluster://" + SystemNamespace

// ChartTrustFormat is the format of a ChartTrust.
const ChartTrustFormat = 1

// ChartTrust says on what grounds a user's own chart was taken, and so on what grounds its next version is.
//
// +kubebuilder:object:generate=false
type ChartTrust struct {
	Format int `json:"format"`
	// Unsigned are the origins that the user has agreed to take unsigned charts from.
	Unsigned []string `json:"unsigned,omitempty"`
	// PGPKey has signed the chart's provenance file, and CosignKey its manifest in a registry. Both are public keys.
	PGPKey    []byte `json:"pgpKey,omitempty"`
	CosignKey string `json:"cosignKey,omitempty"`
	// Dependencies has the digests of those that were fetched for a local chart, each under its address and version.
	Dependencies map[string]string `json:"dependencies,omitempty"`
	// Bundled says that the signed index of a bundle has pinned the chart.
	Bundled bool `json:"bundled,omitempty"`
}

// OwnChart returns the one chart of a source that was made of a chart which a user named, and nil for any other. s may be nil.
func (s *PackageSource) OwnChart() *Chart {
	if s == nil || s.HandWritten() || s.Annotations[AnnotationOwnChart] == "" || len(s.Spec.Variants) != 1 {
		return nil
	}
	if components := s.Spec.Variants[0].Components; len(components) == 1 && components[0].Install != nil {
		return components[0].Chart
	}
	return nil
}

// ChartTrust reads the annotation of an own chart. It is false for one that is damaged, or of a later format.
func (s *PackageSource) ChartTrust() (trust ChartTrust, readable bool) {
	if json.Unmarshal([]byte(s.Annotations[AnnotationOwnChart]), &trust) != nil || trust.Format != ChartTrustFormat {
		return ChartTrust{}, false
	}
	return trust, true
}

// ChartLocation is how a command line names an own chart, without its version.
func (s *PackageSource) ChartLocation() string {
	if chart := s.OwnChart(); chart != nil && !chart.IsStored() {
		return chart.Repository + "/" + chart.Name
	}
	return s.Annotations[AnnotationOrigin]
}

// IsUnsigned reports whether no signature covers the source.
func (s *PackageSource) IsUnsigned() bool {
	return s.HandWritten() || s.Annotations[AnnotationUnsigned] != ""
}

// IsStored reports whether the chart's archive is stored in the cluster. c may be nil.
func (c *Chart) IsStored() bool { return c != nil && strings.HasPrefix(c.Repository, "cluster://") }

// StoredValues refers to the Secret that holds what a package's encrypted file decrypts to. The digest is that of the file's MAC.
func StoredValues(pkg, digest, group string) ValuesReference {
	return ValuesReference{Kind: "Secret", Namespace: SystemNamespace, Name: fmt.Sprintf("values.%s.%.40s.%s", pkg, strings.TrimPrefix(digest, "sha256:"), group)}
}

// StoredDigest is the start of the digest that StoredValues was given for a package, or "" for any other reference.
func (r ValuesReference) StoredDigest(pkg string) string {
	rest, isStored := strings.CutPrefix(r.Name, "values."+pkg+".")
	if digest, _, _ := strings.Cut(rest, "."); isStored && r.Namespace == SystemNamespace && len(digest) == 40 {
		return digest
	}
	return ""
}
