package platform

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
	"github.com/kubepkg/kubepkg/internal/install/intent"
)

// Trust is what a command line gives for taking a chart that no signed index pins.
type Trust struct {
	Keys Keys
	// AllowUnsigned is consent to every origin that the run fetches from.
	AllowUnsigned bool
	// Ask, if set, asks a person for consent to an origin.
	Ask func(ctx context.Context, origin string) (bool, error)
}

// Keys are public keys, each of which must have signed a chart.
type Keys struct {
	// Keyring has OpenPGP keys, one of which must have signed the provenance file.
	Keyring []byte
	Cosign  string
}

func (k Keys) any() bool { return len(k.Keyring)+len(k.Cosign) > 0 }

// Check refuses a file that holds no key. Its errors call the two files as they are given.
func (k Keys) Check(keyring, cosignKey string) error {
	if found, err := chart.ParseKeyring(k.Keyring); k.Keyring != nil && len(found) == 0 {
		return hint.With(errors.Join(fmt.Errorf("%s holds no OpenPGP key", keyring), err), "write one with `gpg --export KEY > FILE`")
	}
	if _, err := cosignVerifier(k.Cosign); k.Cosign != "" && err != nil {
		return hint.With(fmt.Errorf("%s holds no public key: %w", cosignKey, err), "give the publisher's cosign.pub")
	}
	return nil
}

func keysOf(trust api.ChartTrust) Keys { return Keys{Keyring: trust.PGPKey, Cosign: trust.CosignKey} }

// candidate is an archive that is not trusted yet, with the ways to its signatures.
type candidate struct {
	what string
	// origin is "" for what is on this machine.
	origin     string
	fetch      func() ([]byte, error)
	provenance func(tgz []byte) ([]byte, error)
	// cosign is nil outside a registry.
	cosign func(tgz []byte) (manifest string, signatures []artifact.CosignSignature, err error)
}

// admit fetches an archive on the first of these grounds that there is: the keys that are given, those that signed the
// package's last version, consent that was given, the keys of another package from the origin, and consent that is asked for.
func (c *Charts) admit(ctx context.Context, o *own, found candidate) ([]byte, api.ChartTrust, error) {
	if given := o.trust.Keys; given.any() {
		return found.verified(given)
	}
	if o.installed != nil && keysOf(o.installed.trust).any() {
		tgz, trust, err := found.verified(keysOf(o.installed.trust))
		if _, refused := errors.AsType[*signatureError](err); !refused {
			return tgz, trust, err
		}
		if !o.named || !o.trust.AllowUnsigned {
			return nil, trust, hint.With(err, "%s was installed with that key; give the publisher's new one, or name the chart with --allow-unsigned", o.name)
		}
	} else if !c.hasConsent(o, found.origin) {
		for _, keys := range c.keysUsedAt(found.origin) {
			if tgz, trust, err := found.verified(keys); err == nil {
				return tgz, trust, nil
			}
		}
	}
	if err := c.consent(ctx, o, found.origin, found.what, ", or verify the chart with --keyring or --cosign-key"); err != nil {
		return nil, api.ChartTrust{}, err
	}
	tgz, err := found.fetch()
	if found.origin == "" {
		return tgz, api.ChartTrust{}, err
	}
	return tgz, api.ChartTrust{Unsigned: []string{found.origin}}, err
}

// consent returns nil if unsigned content may be taken from an origin, and asks if it must. otherwise ends the hint of a refusal.
func (c *Charts) consent(ctx context.Context, o *own, origin, what, otherwise string) error {
	if c.requireSigned {
		return intent.RefuseUnsigned(what)
	}
	if c.hasConsent(o, origin) {
		return nil
	}
	if agreed, err := c.ask(ctx, origin); agreed || err != nil {
		return err
	}
	refusal := fmt.Errorf("%s is unsigned, and you have not agreed to take charts from %s", what, origin)
	if o.declared {
		return hint.With(refusal, "set `allowUnsigned: true`, a keyring or a cosignKey on the package or on its repository")
	}
	return hint.With(refusal, "agree with --allow-unsigned, which the cluster remembers for this origin%s", otherwise)
}

// ask puts the question once for an origin, however many of its charts are being fetched.
func (c *Charts) ask(ctx context.Context, origin string) (_ bool, err error) {
	c.asking.Lock()
	defer c.asking.Unlock()
	if _, answered := c.agreed[origin]; !answered && c.options.Trust.Ask != nil {
		c.agreed[origin], err = c.options.Trust.Ask(ctx, origin)
	}
	return c.agreed[origin], err
}

// hasConsent counts what was agreed for any package that is still installed.
func (c *Charts) hasConsent(o *own, origin string) bool {
	c.asking.Lock()
	agreed := c.agreed[origin]
	c.asking.Unlock()
	if origin == "" || o.trust.AllowUnsigned || agreed {
		return !c.requireSigned
	}
	return !c.requireSigned && slices.ContainsFunc(c.installed(), func(runs pinned) bool { return slices.Contains(runs.trust.Unsigned, origin) })
}

func (c *Charts) keysUsedAt(origin string) (used []Keys) {
	for _, runs := range c.installed() {
		keys := keysOf(runs.trust)
		if runs.origin == origin && keys.any() && !slices.ContainsFunc(used, func(other Keys) bool { return api.EqualJSON(other, keys) }) {
			used = append(used, keys)
		}
	}
	return used
}

func (c *Charts) installed() (all []pinned) {
	if c.state == nil {
		return nil
	}
	for _, record := range c.state.Installed() {
		if runs := c.ownOf(record).installed; runs != nil {
			all = append(all, *runs)
		}
	}
	return all
}

// signatureError says that an archive was fetched, and that a key has not signed it.
type signatureError struct {
	what  string
	cause error
}

func (e *signatureError) Error() string {
	return fmt.Sprintf("the signature of %s does not verify: %v", e.what, e.cause)
}
func (e *signatureError) Unwrap() error { return e.cause }
func (e *signatureError) Hint() string {
	return "check with its publisher that it is signed, and with which key"
}

func (c candidate) verified(keys Keys) (tgz []byte, trust api.ChartTrust, err error) {
	if tgz, err = c.fetch(); err != nil {
		return nil, trust, err
	}
	if len(keys.Keyring) > 0 {
		trust.PGPKey, err = c.signerIn(keys.Keyring, tgz)
	}
	if trust.CosignKey = keys.Cosign; keys.Cosign != "" && err == nil {
		err = c.checkCosign(keys.Cosign, tgz)
	}
	if err != nil {
		return nil, api.ChartTrust{}, &signatureError{c.what, err}
	}
	return tgz, trust, nil
}

func (c candidate) signerIn(keyring, tgz []byte) ([]byte, error) {
	keys, err := chart.ParseKeyring(keyring)
	if err != nil {
		return nil, err
	}
	signed, err := c.provenance(tgz)
	if err != nil {
		return nil, fmt.Errorf("its provenance file cannot be read: %v", err)
	}
	return chart.VerifyProvenance(keys, tgz, signed)
}

func (c candidate) checkCosign(key string, tgz []byte) error {
	if c.cosign == nil {
		return hint.With(errors.New("cosign signs only what is in a registry"), "for an archive, use --keyring")
	}
	manifest, signatures, err := c.cosign(tgz)
	if err != nil {
		return err
	}
	return verifyCosign(key, manifest, signatures)
}
