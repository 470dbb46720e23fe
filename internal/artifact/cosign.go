package artifact

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubepkg/kubepkg/internal/hint"
)

const (
	cosignSignatureAnnotation = "dev.cosignproject.cosign/signature"
	sigstoreBundleType        = "application/vnd.dev.sigstore.bundle"
)

// CosignSignature is a signature that lies beside a manifest. Nothing of it has been verified.
type CosignSignature struct {
	// PayloadType is set for a DSSE envelope, as cosign 3 writes. Without it, the payload itself is signed.
	PayloadType        string
	Payload, Signature []byte
}

// CosignSignatures returns the digest of the manifest that holds a pinned chart, and the signatures beside that.
func (c *Client) CosignSignatures(ctx context.Context, chart ChartRef) (manifest string, signatures []CosignSignature, err error) {
	location, ref, err := c.findArchive(ctx, chart, c.options.Mirror)
	if err != nil {
		return "", nil, err
	}
	if location != "" {
		return "", nil, hint.With(errors.New("cosign signs only what is in a registry"), "for a Helm repository, use --keyring")
	}
	pin, layer, err := c.pin(ctx, ref, chartLayers)
	if err != nil {
		return "", nil, err
	}
	if layer != chart.Digest {
		return "", nil, &MismatchError{Want: chart.Digest, Got: layer}
	}
	tagged, err := c.taggedSignatures(ctx, pin.Reference)
	if err != nil {
		return "", nil, err
	}
	referring, err := c.referringSignatures(ctx, pin.Reference)
	if len(tagged) > 0 {
		// Many registries refuse to be asked for referrers, and cosign 2 does not need them.
		err = nil
	}
	return pin.Digest, append(tagged, referring...), err
}

func (c *Client) taggedSignatures(ctx context.Context, signed Reference) (signatures []CosignSignature, err error) {
	ref := Reference{Registry: signed.Registry, Path: signed.Path, Tag: strings.Replace(signed.Digest, ":", "-", 1) + ".sig"}
	manifest, _, err := c.manifest(ctx, ref)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, layer := range manifest.Layers {
		signature, err := base64.StdEncoding.DecodeString(layer.Annotations[cosignSignatureAnnotation])
		if err != nil || len(signature) == 0 {
			continue
		}
		payload, err := c.layer(ctx, ref, layer)
		if err != nil {
			return nil, err
		}
		signatures = append(signatures, CosignSignature{Payload: payload, Signature: signature})
	}
	return signatures, nil
}

func (c *Client) referringSignatures(ctx context.Context, signed Reference) (signatures []CosignSignature, err error) {
	repository := c.Repository(signed)
	subject, err := repository.Resolve(ctx, signed.Digest)
	if err != nil {
		return nil, err
	}
	err = repository.Referrers(ctx, subject, "", func(referrers []ocispec.Descriptor) error {
		for _, referrer := range referrers {
			found, err := c.bundledSignatures(ctx, Reference{Registry: signed.Registry, Path: signed.Path, Digest: referrer.Digest.String()})
			if err != nil {
				return err
			}
			signatures = append(signatures, found...)
		}
		return nil
	})
	return signatures, err
}

func (c *Client) bundledSignatures(ctx context.Context, ref Reference) (signatures []CosignSignature, err error) {
	manifest, _, err := c.manifest(ctx, ref)
	if err != nil {
		return nil, err
	}
	for _, layer := range manifest.Layers {
		if !strings.HasPrefix(layer.MediaType, sigstoreBundleType) {
			continue
		}
		data, err := c.layer(ctx, ref, layer)
		if err != nil {
			return nil, err
		}
		var bundle struct {
			Envelope struct {
				PayloadType string `json:"payloadType"`
				Payload     []byte `json:"payload"`
				Signatures  []struct {
					Sig []byte `json:"sig"`
				} `json:"signatures"`
			} `json:"dsseEnvelope"`
		}
		if json.Unmarshal(data, &bundle) != nil {
			continue // Anyone who may push can put a damaged one there, which must not hide the others.
		}
		for _, signature := range bundle.Envelope.Signatures {
			signatures = append(signatures, CosignSignature{PayloadType: bundle.Envelope.PayloadType, Payload: bundle.Envelope.Payload, Signature: signature.Sig})
		}
	}
	return signatures, nil
}
