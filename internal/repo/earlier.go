package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/repo/tufrepo"
)

// Earlier is an index whose entries a publisher is about to sign again, with what can vouch for it.
// How it is verified follows from what the publisher holds, never from what a server offers.
type Earlier struct {
	Location string
	Client   *artifact.Client
	// Dir is the publisher's own copy of the repository. Its roots, if it has any, are trusted.
	Dir string
	// NamedKeys were named as the earlier index's signers, and SigningKeys sign the next one.
	NamedKeys, SigningKeys []trust.PublicKey
	AllowUnsigned          bool
	Warn                   func(string)
}

// mode is "" if nothing can vouch for the index. rooted is the mode of the roots in Dir, or "".
func (e Earlier) mode(rooted trust.Mode) trust.Mode {
	_, local := artifact.LocalPath(e.Location)
	switch {
	case len(e.NamedKeys) > 0:
		return trust.ModeKeys
	case local:
		return trust.ModeUnsigned
	case rooted != "":
		return rooted
	case len(e.SigningKeys) > 0:
		return trust.ModeKeys
	case e.AllowUnsigned:
		return trust.ModeUnsigned
	}
	return ""
}

// Read returns the verified index, or nil if none has been published.
func (e Earlier) Read(ctx context.Context) (*Index, error) {
	own, err := readOwnRoots(e.Dir)
	if err != nil {
		return nil, err
	}
	mode := e.mode(own.policy.Mode())
	if mode == trust.ModeTUF {
		e.Location = tufIndex(e.Location)
	}
	site, name, err := e.Client.Site(e.Location)
	if err != nil {
		return nil, err
	}
	if mode == trust.ModeTUF && (own.last.TargetsVersion > 0 || mayHave(ctx, site, trust.TUFTimestampName)) {
		return e.byRoots(ctx, own, site, name)
	}
	text, err := readFresh(ctx, site, name, trust.MaxIndexSize)
	if errors.Is(err, fs.ErrNotExist) {
		e.Warn(fmt.Sprintf("there is no index at %s to merge, so this one starts empty", artifact.Redact(e.Location)))
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	switch mode {
	case trust.ModeUnsigned:
		return ReadIndex(text)
	case trust.ModeKeys:
		return e.byKeys(ctx, site, name, text)
	case trust.ModeChain, trust.ModeTUF:
		return e.byRoots(ctx, own, site, name)
	}
	return nil, hint.With(errors.New("there is no key or root to verify it with, so its entries may not be yours"),
		"write the index into the directory that holds the repository's roots (-o), or name the key that signed it with --merge-key; if the repository is not signed at all, pass --allow-unsigned")
}

func (e Earlier) byKeys(ctx context.Context, site artifact.Site, name string, text []byte) (*Index, error) {
	signature, err := readFresh(ctx, site, name+trust.SignatureSuffix, trust.MaxMetadataSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !trust.IndexSignedBy(text, signature, slices.Concat(e.NamedKeys, e.SigningKeys)) {
		return nil, hint.With(errors.New("none of the keys has signed it, so its entries may not be yours"),
			"name the key that signed it with --merge-key, or check a copy yourself and merge that file")
	}
	return ReadIndex(text)
}

// byRoots verifies as a client does. It lets expiry pass, since a new index is how that is mended.
func (e Earlier) byRoots(ctx context.Context, own ownRoots, site artifact.Site, name string) (index *Index, err error) {
	request := trust.Request{
		Fetcher: newSiteFetcher(rootsFirst{own: artifact.FSSite{FS: os.DirFS(e.Dir)}, server: site}),
		Index:   name, Policy: own.policy, Last: own.last, Now: time.Now(),
		Dates: func(file trust.File, _ trust.Delegations) (trust.Dates, error) {
			text, err := file.Read()
			if err == nil {
				index, err = ReadIndex(text)
			}
			if err != nil {
				return trust.Dates{}, err
			}
			return index.Dates, nil
		},
	}
	request.Policy.AllowExpired = math.MaxInt64
	result, err := trust.Verify(ctx, request)
	if refusal, ok := errors.AsType[*trust.Refusal](err); ok {
		// The refusal is not wrapped, since its hint is for a client.
		return nil, hint.With(fmt.Errorf("it does not verify against the roots in %s: %s", e.Dir, refusal.Error()),
			"upload %s if the server is behind it; or name the key of its .sig file with --merge-key; or check a copy yourself and merge that file", e.Dir)
	} else if err != nil {
		return nil, err
	}
	if expires := result.Expires(); expires.Before(request.Now) && !expires.IsZero() {
		e.Warn(fmt.Sprintf("the index to merge expired on %s; check that it is the last one that you published", expires.UTC().Format(time.RFC3339)))
	}
	return index, nil
}

// ownRoots is the trust that a publisher's directory gives. It is zero for a directory without roots.
type ownRoots struct {
	policy trust.Policy
	last   trust.Accepted
}

func readOwnRoots(dir string) (ownRoots, error) {
	pinned, targets, err := (&tufrepo.Repository{Dir: dir}).Published()
	if err != nil {
		return ownRoots{}, err
	}
	if len(pinned.Keys) > 0 {
		return ownRoots{policy: pinning(pinned, true), last: trust.Accepted{TUF: true, TargetsVersion: targets}}, nil
	}
	path := filepath.Join(dir, trust.RootName(1))
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ownRoots{}, nil
	} else if err != nil {
		return ownRoots{}, err
	}
	root, err := trust.ParseRoot(data)
	if err != nil {
		return ownRoots{}, fmt.Errorf("%s: %w", path, err)
	}
	return ownRoots{policy: pinning(root.Signed.Signers(trust.RoleRoot), false)}, nil
}

func pinning(root trust.Signers, tuf bool) trust.Policy {
	policy := trust.Policy{RootThreshold: root.Threshold, TUF: tuf}
	for _, key := range root.Keys {
		policy.RootKeys = append(policy.RootKeys, string(key.PEM()))
	}
	return policy
}

// rootsFirst takes each root from the publisher's directory if it is there, so a server cannot hide a revocation.
type rootsFirst struct{ own, server artifact.Site }

func (s rootsFirst) Get(ctx context.Context, name string, limit int64, _ bool) (artifact.File, error) {
	if trust.IsRoot(name) {
		if file, err := s.own.Get(ctx, name, limit, true); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return s.server.Get(ctx, name, limit, true)
}

// mayHave is false only if the server says that it has no such file.
func mayHave(ctx context.Context, site artifact.Site, name string) bool {
	_, err := site.Get(ctx, name, trust.MaxMetadataSize, true)
	return !errors.Is(err, fs.ErrNotExist)
}

func readFresh(ctx context.Context, site artifact.Site, name string, limit int64) ([]byte, error) {
	file, err := site.Get(ctx, name, limit, true)
	if err != nil {
		return nil, err
	}
	return file.Read()
}
