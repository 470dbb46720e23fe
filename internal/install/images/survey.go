package images

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// Survey is what a cluster's packages say about images.
type Survey struct {
	Pins Pins
	// Tenants names, by namespace, the packages that have a component there.
	Tenants map[string][]string
	// Unlisted has the namespaces with a package that lists no images, so that nothing is known of its pods.
	Unlisted map[string]bool
}

// TakeSurvey counts the pins of every PackageSource, and those of what still runs while a newer source is not applied.
func TakeSurvey(cluster *state.State, mirror string) *Survey {
	s := &Survey{Tenants: map[string][]string{}, Unlisted: map[string]bool{}}
	var pins []Pin
	for _, record := range cluster.Records() {
		sources, unlisted := []*api.PackageSource{record.Running(), record.Source}, false
		if good := record.LastGood(); good != nil {
			sources = append(sources, record.SourceOf(good))
		}
		var listed []string
		for _, source := range sources {
			if source != nil && !slices.Equal(source.Spec.Images, listed) {
				listed = source.Spec.Images
				pins = append(pins, ParsePins(record.Name, listed)...)
			}
			// A revision of kubepkg 1.3 does not say what its source listed.
			unlisted = unlisted || source != nil && len(source.Spec.Variants) > 0 && len(source.Spec.Images) == 0
		}
		for _, namespace := range record.CurrentNamespaces() {
			s.Tenants[namespace], s.Unlisted[namespace] = append(s.Tenants[namespace], record.Name), s.Unlisted[namespace] || unlisted
		}
	}
	s.Pins = NewPins(pins, mirror)
	return s
}

// Choose finds the pin for a pod in a namespace. If packages pin its tag differently, those in that namespace decide.
func (s *Survey) Choose(ref artifact.Reference, namespace string) (*Pin, error) {
	pins := s.Pins.Find(ref)
	if len(pins) == 0 {
		return nil, fmt.Errorf("no package pins the image %s", ref)
	}
	if own := slices.DeleteFunc(slices.Clone(pins), func(pin Pin) bool { return !slices.Contains(s.Tenants[namespace], pin.Package) }); len(own) > 0 {
		pins = own
	}
	if !slices.ContainsFunc(pins, func(pin Pin) bool { return pin.Digest != pins[0].Digest }) {
		return &pins[0], nil
	}
	var packages []string
	for _, pin := range pins {
		packages = append(packages, pin.Package)
	}
	return nil, fmt.Errorf("the packages %s pin the image %s to different digests, so the pod must name one", strings.Join(packages, ", "), ref)
}
