package artifact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/semver/v3"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/kubepkg/kubepkg/internal/bigyaml"
	"github.com/kubepkg/kubepkg/internal/hint"
)

const (
	// helmIndexLife is how long a Helm repository's index serves before its server is asked again.
	helmIndexLife = 2 * time.Minute
	// helmIndexRest is how long an index is believed when it lacks a chart.
	helmIndexRest = 5 * time.Second
)

// helmIndexKey has the login, since a server may show each user another index.
type helmIndexKey struct {
	location string
	login    auth.Credential
}

// helmIndex is the text of a Helm repository's index, shared by the charts of one run.
type helmIndex struct {
	mu      sync.Mutex
	text    []byte
	fetched time.Time
	forget  *time.Timer
}

// withHelmIndex gives read the text of a Helm repository's index, and returns the index's URL. If read fails
// on a text that is not quite new, it gets a fresh one.
func (c *Client) withHelmIndex(ctx context.Context, repository string, read func(text []byte) error) (*url.URL, error) {
	base, err := url.Parse(repository)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("a chart repository starts with https://, http:// or oci://")
	}
	indexURL := base.JoinPath(IndexName)
	known, _ := c.shared.indexes.LoadOrStore(helmIndexKey{indexURL.String(), c.accessCredential(ctx, indexURL)}, &helmIndex{})
	index := known.(*helmIndex)
	index.mu.Lock()
	defer index.mu.Unlock()
	if index.text != nil {
		if err := read(index.text); err == nil || time.Since(index.fetched) <= helmIndexRest {
			return indexURL, err
		}
	}
	if err := index.refresh(ctx, c, indexURL.String()); err != nil {
		return nil, err
	}
	return indexURL, read(index.text)
}

// locateChart returns the URL of a chart in a Helm repository.
func (c *Client) locateChart(ctx context.Context, chart ChartRef) (string, error) {
	var link string
	base, err := c.withHelmIndex(ctx, chart.Repository, func(text []byte) (err error) {
		link, err = findChart(text, chart)
		return err
	})
	if err != nil {
		return "", err
	}
	target, err := base.Parse(link)
	switch {
	case err != nil || !slices.Contains([]string{"http", "https", "oci"}, target.Scheme):
		return "", fmt.Errorf("the repository gives the unusable link %q", Redact(link))
	case base.Scheme == "https" && target.Scheme == "http" && chart.Digest == "":
		return "", hint.With(errors.New("the https repository links to it over http, and no digest pins it"), "set the chart's digest")
	case origin(target) == origin(base) && target.User == nil:
		target.User = base.User
		if target.RawQuery == "" {
			target.RawQuery = base.RawQuery
		}
	}
	return target.String(), nil
}

func (h *helmIndex) refresh(ctx context.Context, c *Client, location string) error {
	file, err := c.Get(ctx, location, MaxHelmIndexSize, h.text != nil)
	if err != nil {
		return err
	}
	if h.text, err = file.Read(); err != nil {
		return err
	}
	h.fetched = time.Now()
	if h.forget != nil {
		h.forget.Stop()
	}
	h.forget = time.AfterFunc(helmIndexLife, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.text = nil
	})
	return nil
}

// eachChart visits the entries of each chart in an index, without decoding them.
func eachChart(text []byte, visit func(name string, entries bigyaml.Piece) error) error {
	err := bigyaml.Walk(text, func(root bigyaml.Piece) error {
		members, err := root.Members()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(members, func(m bigyaml.Member) bool { return m.Key == "entries" })
		if i < 0 {
			return errors.New("it has no entries")
		}
		if members, err = members[i].Value.Members(); err != nil {
			return err
		}
		for _, member := range members {
			if err := visit(member.Key, member.Value); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s is not the index of a Helm repository: %w", IndexName, err)
	}
	return nil
}

// helmEntry is one version of a chart in an index.
type helmEntry struct {
	// Version may be written as a number.
	Version     json.RawMessage `json:"version"`
	URLs        []string        `json:"urls"`
	Description json.RawMessage `json:"description"`
}

func (e helmEntry) version() string { return strings.Trim(string(e.Version), `"`) }

// decodeEntries leaves out those that cannot be fetched, and stops after one for which enough is true.
func decodeEntries(entries bigyaml.Piece, enough func(helmEntry) bool) (decoded []helmEntry, err error) {
	items, err := entries.Items()
	for _, item := range items {
		var entry helmEntry
		if err := item.Decode(&entry); err != nil {
			return nil, err
		}
		if len(entry.URLs) > 0 {
			if decoded = append(decoded, entry); enough(entry) {
				break
			}
		}
	}
	return decoded, err
}

// entriesOf decodes only the entries of the one chart.
func entriesOf(text []byte, chart string, enough func(helmEntry) bool) (found []helmEntry, err error) {
	names := map[string]bool{}
	err = eachChart(text, func(name string, entries bigyaml.Piece) (err error) {
		if names[name] = true; name == chart {
			found, err = decodeEntries(entries, enough)
		}
		return err
	})
	if err == nil && len(found) == 0 {
		return nil, hint.With(ErrNoSuchChart, "%s", hint.DidYouMean(chart, slices.Sorted(maps.Keys(names))))
	}
	return found, err
}

// findChart takes the first of the entries that are most like the version that is asked for.
func findChart(text []byte, chart ChartRef) (link string, err error) {
	entries, err := entriesOf(text, chart.Name, func(entry helmEntry) bool { return entry.version() == chart.Version })
	var others []string
	best := otherVersion
	for _, entry := range entries {
		if like := likenessOf(entry.version(), chart.Version); like > best {
			link, best = entry.URLs[0], like
		}
		others = append(others, entry.version())
	}
	if err != nil || link != "" {
		return link, err
	}
	return "", hint.With(ErrNoSuchVersion, "it has %s", strings.Join(others[:min(len(others), 8)], ", "))
}

// likeness is how well the version of an index's entry stands for the one that is asked for.
type likeness int

const (
	otherVersion likeness = iota
	// someBuild is 1.0.0+a for 1.0.0.
	someBuild
	// otherSpelling is v1.10 for 1.10.0.
	otherSpelling
	sameSpelling
)

// likenessOf compares as Helm does, except that want is never a range, and a build that it names must match.
func likenessOf(version, want string) likeness {
	if version == want {
		return sameSpelling
	}
	if strings.TrimPrefix(version, "v") == strings.TrimPrefix(want, "v") {
		return otherSpelling
	}
	have, errHave := semver.NewVersion(version)
	asked, errAsked := semver.NewVersion(want)
	switch {
	case errHave != nil || errAsked != nil || !have.Equal(asked):
		return otherVersion
	case have.Metadata() == asked.Metadata():
		return otherSpelling
	case asked.Metadata() == "":
		return someBuild
	}
	return otherVersion
}
