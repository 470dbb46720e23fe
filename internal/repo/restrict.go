package repo

import "slices"

// Restrict leaves in the catalog only the given spec digests, by package. It is for a bundle, which
// has a whole index but the content of a few versions. No one else may be using the catalog.
func (c *Catalog) Restrict(only map[string][]string) error {
	c.only = only
	c.contents.Packages = slices.DeleteFunc(c.contents.Packages, func(l listing) bool { return len(only[l.Name]) == 0 })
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
