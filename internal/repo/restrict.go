package repo

import (
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// Shadowed is the error of a bundle that brings a package from a lower repository than the first that has it.
func Shadowed(name, from, higher string) error {
	return hint.With(fmt.Errorf("the bundle takes %s from the repository %s, but the higher repository %s has a package of that name", name, from, higher),
		"give the --trust flags in the order of priority that the bundle was made with; if they are, the bundle was tampered with")
}

// Restrict leaves in the catalog only the given spec digests, by package. It is for a bundle, which
// has a whole index but the content of a few versions. No one else may be using the catalog.
func (c *Catalog) Restrict(only map[string][]string) error {
	c.only, c.withheld = only, map[string]*listing{}
	c.contents.Packages = slices.DeleteFunc(c.contents.Packages, func(l listing) bool {
		if len(only[l.Name]) == 0 {
			c.withheld[l.Name] = &l
		}
		return c.withheld[l.Name] != nil
	})
	c.contents.Providers = map[string][]string{}
	for i := range c.contents.Packages {
		l := &c.contents.Packages[i]
		candidates, err := c.Candidates(l.Name, "")
		if err != nil {
			return err
		}
		for _, candidate := range slices.Backward(candidates) {
			l.Version, l.Build, l.Provides = candidate.Version, candidate.Build, candidate.Provides
			for _, capability := range candidate.Provides {
				c.contents.Providers[capability] = slices.Compact(append(c.contents.Providers[capability], l.Name))
			}
		}
	}
	return nil
}
