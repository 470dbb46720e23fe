package artifact

import (
	"context"
	"errors"
	"io/fs"
	"time"
)

const (
	// mirrorPatience is short, because the operator asks while all packages wait.
	mirrorPatience = 3 * time.Second
	// mirrorRest is how long a mirror that gave no answer is not asked.
	mirrorRest = time.Minute
)

// MirrorLacksChart reports whether the mirror says that it does not have a chart.
func (c *Client) MirrorLacksChart(ctx context.Context, chart ChartRef) bool {
	ref, err := chart.reference(c.options.Mirror)
	return err == nil && c.mirrorLacks(ctx, ref)
}

// MirrorLacksTree is MirrorLacksChart for a package tree.
func (c *Client) MirrorLacksTree(ctx context.Context, location string) bool {
	ref, err := ParseOCI(location)
	return err == nil && c.mirrorLacks(ctx, c.Locate(ref))
}

func (c *Client) mirrorLacks(ctx context.Context, ref Reference) bool {
	if _, has := c.shared.mirrored.Load(ref); has || time.Now().Unix() < c.shared.mirrorRestsUntil.Load() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, mirrorPatience)
	defer cancel()
	_, err := c.Resolve(ctx, ref)
	if err == nil {
		c.shared.mirrored.Store(ref, true)
	} else if ctx.Err() != nil {
		c.shared.mirrorRestsUntil.Store(time.Now().Add(mirrorRest).Unix())
	}
	return errors.Is(err, fs.ErrNotExist)
}
