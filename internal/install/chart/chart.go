// Package chart holds a verified chart, from an archive or composed from a package tree.
package chart

// Chart is a chart's content. It never changes, so releases can share it.
type Chart struct {
	// Digest is the chartDigest of a revision.
	Digest string
}
