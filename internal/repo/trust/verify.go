// Package trust decides whether a repository's index may be believed: by pinned keys, by a chain of
// roots, or by standard TUF. It also makes the signatures and roots that it checks. It does no I/O.
package trust

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
)

// Limits on what a repository may serve.
const (
	MaxIndexSize    = 256 << 20
	MaxMetadataSize = 512 << 10
	// MaxListingSize is for TUF's snapshot and targets, which may list many files besides the index.
	MaxListingSize = 4 << 20
	MaxRoots       = 1024
)

// Fetcher reads a repository's files.
type Fetcher interface {
	// Fetch returns the file as it is served now. The name is a slash-separated path from the index's
	// directory. It stops with an error past limit bytes. A missing file's error wraps fs.ErrNotExist.
	Fetch(ctx context.Context, name string, limit int64) (File, error)
}

// File is fetched content. It is read only when needed, so a cached index can stay on disk.
type File struct {
	// Digest is "sha256:" and the hex hash of the content, computed by this machine, never a server's word.
	Digest string
	Size   int64
	Read   func() ([]byte, error)
}

// FileOf wraps content that is in memory.
func FileOf(data []byte) File {
	return File{Digest: api.Digest(data), Size: int64(len(data)), Read: func() ([]byte, error) { return data, nil }}
}

// Request is one repository to verify.
type Request struct {
	Fetcher Fetcher
	// Index is the index's file name, such as "index.yaml".
	Index  string
	Policy Policy
	Last   Accepted
	Now    time.Time
	// Dates reads the index's dates. It is called only on an index whose signatures hold.
	Dates func(index File, delegations Delegations) (Dates, error)
	// Proof is an earlier Result.Proof. While index, signatures and keys are the same, it spares
	// reading the index to check its signatures. Every other rule still runs.
	Proof string
	// Pauses are the waits before fetching again files that disagree as they do halfway through
	// publishing. Use PublishPauses for a server, and none for files that cannot change.
	Pauses []time.Duration
	// ViaCaches says that each file may come through a cache of its own age, as from a web server.
	ViaCaches bool
	// LastSignature is the digest of the signature file that was accepted last, if that is known.
	LastSignature string
}

// PublishPauses give an upload that is under way the time to finish.
var PublishPauses = []time.Duration{250 * time.Millisecond, time.Second}

// Result is a verified index.
type Result struct {
	Mode  Mode
	Index File
	// Accepted is the memory for next time. It is set even beside an error, and is worth storing
	// then too: a newer root, and so a revocation, holds although the index under it was refused.
	Accepted Accepted
	// Files are all that a copy of the repository needs, by name.
	Files    map[string]File
	Expiries []Expiry
	// Delegations say which entries need signatures of their own.
	Delegations Delegations
	Proof       string
}

// Expires returns the first of the expiry dates, or the zero time if nothing expires.
func (r Result) Expires() time.Time {
	var first time.Time
	for _, expiry := range r.Expiries {
		if first.IsZero() || expiry.At.Before(first) {
			first = expiry.At
		}
	}
	return first
}

// Verify fetches an index with all that vouches for it. A repository that is not to be trusted
// gives a *Refusal; errors of the Fetcher and of Request.Dates are passed on.
func Verify(ctx context.Context, req Request) (Result, error) {
	pinned, err := req.Policy.pinned()
	if err != nil {
		return Result{Accepted: req.Last}, err
	}
	mode := req.Policy.Mode()
	for attempt := 0; ; attempt++ {
		v := verifier{Request: req, pinned: pinned, result: Result{Mode: mode, Accepted: req.Last.under(mode), Files: map[string]File{}}}
		if err = v.run(ctx); err == nil {
			return v.result, nil
		}
		if v.result.Accepted != req.Last.under(mode) {
			req.Last = v.result.Accepted
		}
		if attempt == len(req.Pauses) || !mayBeHalfPublished(err) {
			return Result{Mode: mode, Accepted: req.Last}, err
		}
		select {
		case <-ctx.Done():
			return Result{Mode: mode, Accepted: req.Last}, errors.Join(err, ctx.Err())
		case <-time.After(req.Pauses[attempt]):
		}
	}
}

func mayBeHalfPublished(err error) bool {
	switch refusedFor(err) {
	case Unsigned, BadSignature, Tampered, WrongKey, RevokedKey, TooFewKeys, MixAndMatch, Malformed:
		return true
	}
	return false
}

// verifier is one attempt at a Request.
type verifier struct {
	Request
	pinned Signers
	result Result
}

func (v *verifier) run(ctx context.Context) (err error) {
	switch v.result.Mode {
	case ModeUnsigned:
		v.result.Index, err = v.fetch(ctx, v.Index, MaxIndexSize)
	case ModeKeys:
		err = v.byKeys(ctx)
	case ModeChain:
		err = v.byChain(ctx)
	case ModeTUF:
		err = v.byTUF(ctx)
	}
	if err != nil {
		return err
	}
	dates, err := v.Dates(v.result.Index, v.result.Delegations)
	if err != nil {
		return err
	}
	if err := v.checkDates(dates); err != nil {
		return err
	}
	v.result.Accepted.IndexDigest, v.result.Accepted.Generated = v.result.Index.Digest, dates.Generated
	return nil
}

func (v *verifier) fetch(ctx context.Context, name string, limit int64) (File, error) {
	file, err := v.Fetcher.Fetch(ctx, name, limit)
	if err != nil {
		return File{}, err
	}
	if file.Size > limit {
		return File{}, refuse(EndlessData, "%s is over its limit of %d bytes", name, limit)
	}
	v.result.Files[name] = file
	return file, nil
}

func (v *verifier) readMetadata(ctx context.Context, name string) ([]byte, error) {
	file, err := v.fetch(ctx, name, MaxMetadataSize)
	if err != nil {
		return nil, err
	}
	return file.Read()
}

func (v *verifier) byKeys(ctx context.Context) error {
	return v.signedIndex(ctx, v.pinned, func(index []byte, signatures []Signature) error {
		refusal := v.pinned.verify(v.Index, "the trusted keys", index, signatures)
		if refusal == nil {
			return nil
		}
		// In this mode key ids are only labels: a good signature under a wrong one counts.
		for _, sig := range signatures {
			if sig.KeyID != "" && v.pinned.count(index, []Signature{{Sig: sig.Sig}}) > 0 {
				return nil
			}
		}
		return refusal
	})
}

// signedIndex fetches the index and its .sig file and, unless the request proves that it was done
// before for these signers, has check verify them.
func (v *verifier) signedIndex(ctx context.Context, signers Signers, check func([]byte, []Signature) error) error {
	index, err := v.fetch(ctx, v.Index, MaxIndexSize)
	if err != nil {
		return err
	}
	sigName := v.Index + SignatureSuffix
	sigFile, err := v.readMetadata(ctx, sigName)
	if errors.Is(err, fs.ErrNotExist) {
		return refuse(Unsigned, "%s has no signature (%s is missing), and a downgrade to an unsigned index is not allowed", v.Index, sigName)
	} else if err != nil {
		return err
	}
	signatures, err := ParseSignatures(sigFile)
	if err != nil {
		return refuse(BadSignature, "%s: %v", sigName, err)
	}
	proof := api.Digest(fmt.Appendln(nil, "proof/v1", v.result.Mode, index.Digest, api.Digest(sigFile), signers.Threshold, distinct(signers.Keys)))
	if proof != v.Proof {
		data, err := index.Read()
		if err != nil {
			return err
		}
		if err := check(data, signatures); err != nil {
			return v.explainMismatch(err, index, sigName, api.Digest(sigFile) == v.LastSignature)
		}
	}
	v.result.Index, v.result.Proof = index, proof
	return nil
}
