package trust

import (
	"errors"
	"fmt"
)

// Reason names the attack, or the mistake that looks like one, behind a Refusal.
type Reason string

// The reasons for which a repository is refused.
const (
	Unsigned     Reason = "unsigned"
	WrongKey     Reason = "wrong key"
	BadSignature Reason = "bad signature"
	TooFewKeys   Reason = "too few keys"
	RevokedKey   Reason = "revoked key"
	Tampered     Reason = "tampering"
	Rollback     Reason = "rollback"
	Expired      Reason = "expired"
	FastForward  Reason = "fast-forward"
	MixAndMatch  Reason = "mix-and-match"
	ForkedRoot   Reason = "forked root"
	Downgrade    Reason = "downgrade"
	EndlessData  Reason = "endless data"
	Malformed    Reason = "invalid metadata"
)

// Refusal says that a repository's files were fetched and are not to be trusted.
type Refusal struct {
	Reason Reason
	Detail string
	skewed bool
}

func refuse(reason Reason, format string, args ...any) error {
	return &Refusal{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

func refusedFor(err error) Reason {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Reason
	}
	return ""
}

func (r *Refusal) Error() string { return string(r.Reason) + ": " + r.Detail }

// Hint is the next step for the person who met the refusal.
func (r *Refusal) Hint() string {
	if r.skewed {
		return "try again in a few minutes; if this stays, tell the publisher, who should purge the CDN after each upload"
	}
	switch r.Reason {
	case Unsigned:
		return "the publisher signs with `kubepkg repo index --sign-key`; for a local test, use --allow-unsigned in place of the keys"
	case WrongKey, BadSignature:
		return "check with the publisher that you have the right key; if you do, this server does not serve what was signed"
	case TooFewKeys:
		return "the other key holders must add their signatures, with `kubepkg trust sign` or `kubepkg tuf sign`"
	case RevokedKey:
		return "the publisher must sign again with the keys that the newest root names"
	case Tampered, MixAndMatch, EndlessData:
		return "this server does not serve what was signed: try another mirror, and tell the publisher"
	case Rollback:
		return "this copy of the repository is out of date, so get a newer one; a publisher withdraws a release with `kubepkg repo yank`, and never by serving an older index"
	case Expired:
		return "ask the publisher for a fresh copy, and check this machine's clock; --allow-expired DURATION accepts it for that long past its date"
	case FastForward:
		return "check this machine's clock; if it is right, the publisher must sign an index with a true date"
	case ForkedRoot:
		return "root keys may be stolen, so ask the publisher; if the repository really started over, `kubepkg repo remove` it and add it again"
	case Downgrade:
		return "check the URL and the mode of trust (--public-key, --root-key, or --root-key with --tuf); a weaker mode is never tried"
	}
	return "tell the repository's publisher"
}
