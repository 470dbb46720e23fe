package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"regexp"
)

var digestPattern = regexp.MustCompile(`^sha256:[a-f0-9]{64}$`)

// Digest is "sha256:" and the hex hash of data.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// IsDigest reports whether text has the form that Digest gives.
func IsDigest(text string) bool { return digestPattern.MatchString(text) }

func digestOf(sum hash.Hash) string { return "sha256:" + hex.EncodeToString(sum.Sum(nil)) }

// MismatchError is content that is not what its digest pins.
type MismatchError struct{ Want, Got string }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("digest mismatch: %s is pinned, but the content has %s", e.Want, e.Got)
}

// Hint is the next step.
func (e *MismatchError) Hint() string {
	return "the content was changed after it was pinned, so it is not used; tell its publisher"
}

// TooLargeError is content past its limit.
type TooLargeError struct{ Limit int64 }

func (e *TooLargeError) Error() string {
	if e.Limit >= 1<<20 {
		return fmt.Sprintf("it is larger than the limit of %d MiB", e.Limit>>20)
	}
	return fmt.Sprintf("it is larger than the limit of %d bytes", e.Limit)
}

// copyLimited copies all of from, and fails if that is more than limit.
func copyLimited(to io.Writer, from io.Reader, limit int64) (int64, error) {
	size, err := io.Copy(to, io.LimitReader(from, limit+1))
	if size > limit {
		return size, &TooLargeError{Limit: limit}
	}
	return size, err
}
