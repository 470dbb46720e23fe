package artifact

import (
	"context"
	"regexp"
	"slices"
)

// maxRefs is the size of the list of refs that is read from a Git server.
const maxRefs = 64 << 20

var gitTag = regexp.MustCompile(`(?m) refs/tags/([^\s\x00^]+)`)

// GitTags lists the tags of a Git repository that is served over HTTP.
func (c *Client) GitTags(ctx context.Context, repository string) (tags []string, err error) {
	refs, err := c.Download(ctx, repository+".git/info/refs?service=git-upload-pack", "", maxRefs)
	for _, match := range gitTag.FindAllSubmatch(refs, -1) {
		tags = append(tags, string(match[1]))
	}
	return slices.Compact(tags), err
}
