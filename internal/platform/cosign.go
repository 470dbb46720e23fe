package platform

import (
	"bytes"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/kubepkg/kubepkg/internal/artifact"
)

// signPredicate is what `cosign sign` attests. Any other statement of the same key, such as a scan's result, is no signature.
const signPredicate = "https://sigstore.dev/cosign/sign/v1"

func cosignVerifier(key string) (signature.Verifier, error) {
	public, err := cryptoutils.UnmarshalPEMToPublicKey([]byte(key))
	if err != nil {
		return nil, err
	}
	return signature.LoadVerifier(public, crypto.SHA256)
}

// verifyCosign wants one signature by the key over the manifest. It asks no transparency log, so it works behind an air gap.
func verifyCosign(key, manifest string, signatures []artifact.CosignSignature) error {
	verifier, err := cosignVerifier(key)
	if err != nil {
		return err
	}
	if len(signatures) == 0 {
		return errors.New("the registry has no cosign signature for it")
	}
	for _, found := range signatures {
		message := found.Payload
		if found.PayloadType != "" {
			message = dsse.PAE(found.PayloadType, found.Payload)
		}
		if verifier.VerifySignature(bytes.NewReader(found.Signature), bytes.NewReader(message)) == nil && signs(found.Payload, manifest) {
			return nil
		}
	}
	return fmt.Errorf("the key has made none of the signatures that the registry has for %s", manifest)
}

// signs reads the payload of cosign 2, and the statement of cosign 3.
func signs(payload []byte, manifest string) bool {
	var signed struct {
		Critical struct {
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			} `json:"image"`
		} `json:"critical"`
		PredicateType string `json:"predicateType"`
		Subject       []struct {
			Digest map[string]string `json:"digest"`
		} `json:"subject"`
	}
	if json.Unmarshal(payload, &signed) != nil {
		return false
	}
	for _, subject := range signed.Subject {
		if signed.PredicateType == signPredicate && "sha256:"+subject.Digest["sha256"] == manifest {
			return true
		}
	}
	return signed.Critical.Image.Digest == manifest
}
