package images

import (
	"cmp"
	"slices"

	"github.com/kubepkg/kubepkg/internal/artifact"
)

// Pin is an image that a package lists with its digest.
type Pin struct {
	artifact.Reference
	Package string
}

// ParsePins leaves out the images that have no digest.
func ParsePins(pkg string, listed []string) (pins []Pin) {
	for _, image := range listed {
		if ref, err := artifact.ParseImage(image); err == nil && ref.Digest != "" {
			pins = append(pins, Pin{Reference: ref, Package: pkg})
		}
	}
	return pins
}

// Pins finds pins by the names that pods give them.
type Pins map[pinKey][]Pin

type pinKey struct{ registry, path, selector string }

// NewPins also knows each pin by its name in a mirror, unless that is "". If a package pins one tag twice, its first pin counts.
func NewPins(pins []Pin, mirror string) Pins {
	all := Pins{}
	for _, pin := range pins {
		if all.add(pin.Reference, pin); mirror != "" {
			all.add(pin.InMirror(mirror), pin)
		}
	}
	return all
}

// PinsOf is NewPins for one list of images.
func PinsOf(listed []string) Pins { return NewPins(ParsePins("", listed), "") }

func (p Pins) add(as artifact.Reference, pin Pin) {
	for _, selector := range []string{pin.Tag, pin.Digest} {
		key := pinKey{as.Registry, as.Path, selector}
		if selector != "" && !slices.ContainsFunc(p[key], func(other Pin) bool { return other.Package == pin.Package }) {
			p[key] = append(p[key], pin)
		}
	}
}

// Find lists the pins of what a pod that names an image would run: by its digest if it has one, and else by its tag.
func (p Pins) Find(ref artifact.Reference) []Pin {
	return p[pinKey{ref.Registry, ref.Path, ref.Selector()}]
}

// Has is Find for an image as it is written.
func (p Pins) Has(image string) bool {
	ref, err := artifact.ParseImage(image)
	return err == nil && len(p.Find(ref)) > 0
}

// Superseded picks the listed images whose repository is in use, but only under other tags or digests.
func Superseded(listed, used []string) []string {
	byName := map[string][]artifact.Reference{}
	for _, image := range used {
		if ref, err := artifact.ParseImage(image); err == nil {
			byName[ref.Name()] = append(byName[ref.Name()], ref)
		}
	}
	return slices.DeleteFunc(slices.Clone(listed), func(image string) bool {
		have, err := artifact.ParseImage(image)
		versions := byName[have.Name()]
		return err != nil || len(versions) == 0 || slices.ContainsFunc(versions, func(want artifact.Reference) bool {
			if have.Digest != "" && want.Digest != "" {
				return have.Digest == want.Digest
			}
			return tagOf(have) == tagOf(want)
		})
	})
}

// tagOf is "latest" for an image with neither tag nor digest.
func tagOf(image artifact.Reference) string { return cmp.Or(image.Tag, image.Selector()) }
